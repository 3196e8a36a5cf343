import gzip
import json
import re
import tempfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import pyzstd
import xlsxwriter

from zoo.errors import ZooError
from zoo.tables import events_of_posts, files, read_events, read_users, scan_posts

POSTS = pl.DataFrame(
    {
        "id": ["1311516759472640002", "007", "3", "4"],
        "text": ["NA", 'one, "two"\nthree; ü', "", "null"],
        "group": ["blue", "red", "blue", None],
    }
)
CSV = POSTS.write_csv()
SAVED_AS = {
    "clean.csv": CSV.encode(),
    "semicolons.csv": POSTS.write_csv(separator=";").encode(),
    "tabs.TSV": POSTS.write_csv(separator="\t").encode(),
    "windows.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "title.csv": ('Export of "posts", May\n\n' + CSV).encode(),
    "empty rows.csv": (CSV.replace("\n3,", "\n,,\n\n3,") + "\n,,\n").encode(),
    "headers.csv": CSV.replace("id,text,group", " ID ,Text,GROUP ").encode(),
    "groups.csv": CSV.replace('"",blue', '"", BLUE. ').replace("null,", "null,Unknown").encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.jsonl.zst": pyzstd.compress(POSTS.write_ndjson().encode()),
    "array.json": POSTS.write_json().encode(),
    "[odd] name.csv": CSV.encode(),
    "[odd] name.jsonl": POSTS.write_ndjson().encode(),
    "RC_2020-10.zst": pyzstd.compress(POSTS.write_ndjson().encode()),
    "joined.csv": (POSTS[:2].write_csv() + POSTS[2:].write_csv()).encode(),
    "sep.csv": ("sep=;\n" + POSTS.write_csv(separator=";")).encode(),
}


def read(source, **layout):
    return scan_posts(source, layout=layout).read().select(POSTS.columns)


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED_AS[name])
    assert read(tmp_path / name).equals(POSTS)


def test_parquet_xlsx_frames_folders_and_globs(tmp_path):
    POSTS.write_excel(tmp_path / "posts.xlsx", position="A3")
    (parts := tmp_path / "parts").mkdir()
    POSTS[:2].write_parquet(parts / "1.parquet")
    POSTS[2:].write_csv(parts / "2.csv")
    for source in (tmp_path / "posts.xlsx", parts, f"{parts}/*.*", POSTS, POSTS.to_pandas()):
        assert read(source).equals(POSTS), source


def test_the_sheet_that_holds_the_table_is_found(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Exported in May")
        book.add_worksheet("Blank")
        POSTS.write_excel(book, "Posts", position="B2")
    assert read(tmp_path / "book.xlsx").equals(POSTS)


def test_an_empty_post_keeps_its_place_in_a_single_column(tmp_path):
    pd.DataFrame({"text": ["a", "", None, "text"]}).to_csv(path := tmp_path / "a.csv", index=False)
    path.write_text(path.read_text().replace("a\n", "a\n\n"))
    assert read(path)["id", "text"].rows() == [("1", "a"), ("2", ""), ("3", ""), ("4", "text")]


def test_a_tsv_that_never_quotes(tmp_path):
    texts = ['"Hello" he said', '"never closed', 'six 6" tall', 'ends"']
    rows = "".join(f"{at}\t{text}\n" for at, text in enumerate(texts))
    (tmp_path / "raw.tsv").write_text("id\ttext\n" + rows)
    pl.DataFrame({"id": range(4), "text": texts}).write_csv(tmp_path / "q.tsv", separator="\t")
    for name in ("raw.tsv", "q.tsv"):
        assert read(tmp_path / name)["text"].to_list() == texts


def test_a_dumps_other_fields_may_be_anything(tmp_path):
    rows = [
        {"id": 2**64 + at, "Text": "a", "media": [[1], {"k": 1}, 2.5][at % 3]} for at in range(999)
    ]
    rows.append({"id": "t1_x", "Text": "b", "GROUP": "late"})
    (path := tmp_path / "dump.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read(path).rows() == [(str(r["id"]), r["Text"], r.get("GROUP")) for r in rows]


def test_a_fault_in_a_folder_names_its_file(tmp_path):
    (tmp_path / "1.csv").write_text("user,item,time\na,x,1602599400\na,x,NULL\n")
    (tmp_path / "2.csv").write_text("user,item,time\nb,x,2020-01-01\nb,x,soon\nb,x,1 May 2020\n")
    with pytest.raises(ZooError, match=r"2\.csv, data row 2: cannot read the time 'soon'"):
        read_events(tmp_path)
    (tmp_path / "2.csv").write_text("user,item,time\nb,x,y,2020-01-01\n")
    with pytest.raises(ZooError, match=r"2\.csv, line 2: there are more cells"):
        read_events(tmp_path)


@pytest.mark.parametrize("user", ["1.31152E+18", "1,31152E+18", 1311516759472640002.0])
def test_users_whose_ids_were_rounded_are_refused(user):
    with pytest.raises(ZooError, match=r"row 1: the user .* has rounded"):
        read_events(pl.DataFrame({"user": [user], "item": "i", "time": "2020-01-01"}))


def test_plain_copies_go_with_their_table(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (path := tmp_path / "posts.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    table = scan_posts(path)
    assert len(list(tmp_path.iterdir())) == 2
    del table
    assert list(tmp_path.iterdir()) == [path]


def test_numeric_ids_survive(tmp_path):
    (path := tmp_path / "posts.jsonl").write_text(
        '{"id": 1311516759472640002, "text": "a"}\n{"id": 7, "text": "b"}\n'
    )
    assert read(path)["id"].to_list() == ["1311516759472640002", "7"]
    assert read(pd.DataFrame({"id": [12, None], "text": ["a", 5]}))["id"].to_list() == ["12", None]


def test_nested_dumps_and_deleted_users(tmp_path):
    rows = [
        {"author": {"handle": who}, "record": {"text": "#Hi", "createdAt": 1601510400}}
        for who in ("ann", "[deleted]")
    ]
    (path := tmp_path / "dump.jsonl").write_text("\n".join(map(json.dumps, rows)))
    layout = {"user": "author.handle", "text": "record.text", "time": "record.createdat"}
    assert events_of_posts(read_events(path, layout)).select("user", "item").rows() == [
        ("ann", "#hi")
    ]


@pytest.mark.parametrize(
    ("layout", "record"),
    [
        (
            {"text": "body", "item": "subreddit"},
            {"body": "hi", "author": "7", "created_utc": "1602599400", "subreddit": "#hi"},
        ),
        (
            {"time": "record.createdAt"},
            {
                "author": {"did": "7"},
                "record": {"text": "#Hi", "createdAt": "2020-10-13T14:30:00.000Z", "langs": ["en"]},
            },
        ),
        (
            {"text": "full_text", "user": "user.id_str", "time": "created_at"},
            {
                "full_text": "#Hi",
                "user": {"id_str": "7"},
                "created_at": "Tue Oct 13 14:30:00 +0000 2020",
                "entities": {"urls": []},
            },
        ),
    ],
)
def test_dumps_with_and_without_options(tmp_path, layout, record):
    (path := tmp_path / "dump.gz").write_bytes(gzip.compress(json.dumps(record).encode()))
    events = events_of_posts(read_events(path, layout)).select("user", "item", "time")
    assert events.rows() == [("7", "#hi", datetime(2020, 10, 13, 14, 30, tzinfo=UTC))]


def times(*values, **layout):
    return read_events(pl.DataFrame({"time": values, "user": "u", "item": "i"}), layout)[
        "time"
    ].to_list()


@pytest.mark.parametrize(
    "spelled",
    [
        "2020-10-13T14:30:00Z",
        "2020-10-13T16:30:00.000+02:00",
        "2020-10-13 14:30",
        "2020-10-13 14:30:00 UTC",
        "2020/10/13 14:30:00",
        "1602599400",
        "202010131430",
        20201013143000,
        1602599400000,
        1602599400.0,
        "Tue Oct 13 14:30:00 +0000 2020",
        "13/10/2020 14:30",
        "10/13/20 2:30 PM",
        "13.10.2020 14:30:00",
        "13 Oct 2020 14:30",
        datetime(2020, 10, 13, 14, 30),
        datetime(2020, 10, 13, 14, 30, tzinfo=UTC),
    ],
)
def test_times(spelled):
    assert times(spelled) == [datetime(2020, 10, 13, 14, 30, tzinfo=UTC)]


def test_every_spelling_in_one_column_and_strays_among_numbers():
    mixed = ["NULL", "13/10/20 14:30", "2020-10-13T14:30Z", "1602599400", "13.10.2020 14:30", "\\N"]
    assert times(*mixed * 300) == [datetime(2020, 10, 13, 14, 30, tzinfo=UTC)] * 1200
    assert times("20200403", timezone="Europe/Oslo") == [datetime(2020, 4, 2, 22, tzinfo=UTC)]
    with pytest.raises(ZooError, match="row 2: cannot read the time '0'"):
        times(20200403, 0, 20200404)
    with pytest.raises(ZooError, match="--time-format excel"):
        times(43924, 0, 43925)


@pytest.mark.parametrize("spelled", ["03.04.2020 14:30:00", "3/4/20, 2:30 PM", "03-04-2020"])
def test_the_offered_time_formats_work(spelled):
    with pytest.raises(ZooError) as refusal:
        times(spelled)
    offered = re.findall(r"--time-format '(.*?)'", str(refusal.value))
    assert [times(spelled, time_format=one)[0].month for one in offered] == [4, 3]


def test_ambiguous_dates_need_the_option():
    with pytest.raises(ZooError, match=r"row 1: '03/04/2020'.*--time-format"):
        times("03/04/2020", "05/04/2020")
    april = datetime(2020, 4, 3, tzinfo=UTC)
    assert (
        times("03/04/2020", time_format="%d/%m/%Y")
        == [april]
        == times("03/04/2020", "25/04/2020")[:1]
    )
    assert times("2020-04-03 02:00", timezone="Europe/Oslo") == [april] == times("20200403")
    with pytest.raises(ZooError, match="--time-format excel"):
        times(43924.0)
    assert times(43924.0, time_format="excel") == [april] == times(1585872000, time_format="%s")
    with pytest.raises(ZooError, match="row 2: cannot read the time 'soon'"):
        times("2020-04-03", "soon")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(tmp_path, encoding):
    (path := tmp_path / "posts.csv").write_bytes(CSV.encode(encoding))
    with pytest.raises(ZooError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding).equals(POSTS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"id,text\n", "no rows"),
        ("a.csv", b"id,body\n1,x\n", "no column 'text'.*id, body.*--text"),
        ("a.csv", b"text,Text\n1,x\n", "more than one column"),
        ("a.csv", b'id,text\n1,"x\n""y"""\n2,y,z\n', "line 4: there are more cells"),
        ("a.csv", b'Title\nid,text\n1,6" tall\n2,y\n', "line 3: a quote is stray"),
        ("a.csv", b'id,text\n1,x\n2,"cut', "line 3: a quote is stray or never closed"),
        ("a.json", b'[{"text": "a"},\n{"text": ', "line 2"),
        ("a.jsonl", b'{"text": ["a"]}', "text column holds lists"),
        ("a.jsonl", b"", "one JSON object on each line"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:30], "cut short"),
        ("a.parquet", b"not parquet", "cannot be read"),
        ("a.xlsx", b"not a zip", "Save it again"),
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "line 2: this is not a whole JSON"),
        ("a.docx", b"x", "save it as"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ZooError, match=rf"{name}.*{message}"):
        read(tmp_path / name)


def test_a_compression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_ALLOWED_BYTES", 1000)
    (path := tmp_path / "bomb.csv.zst").write_bytes(pyzstd.compress(b"text\n" + b"a\n" * 10**7))
    with pytest.raises(ZooError, match="unpacks to over"):
        read(path)


def test_users_supply_the_groups():
    users = pl.DataFrame({"User": ["a", "b", "b"], "Party": ["Left", "Right", "right "]})
    posts = pl.DataFrame({"text": ["x", "y", "z"], "user": ["b", "c", "a"]})
    assert scan_posts(posts, users, {"group": "party"}).read()[
        "group"
    ].str.to_lowercase().to_list() == ["right", None, "left"]
    with pytest.raises(ZooError, match="differing rows for the user 'a'"):
        read_users(pl.DataFrame({"user": ["a", "a"], "group": ["x", "y"]}))


def test_hashtags():
    text = "#One #ONE x#no #12 #2A http://a.b/#frag &#39; #cut… 住宅#家 #宅 (#e\u0301_1)"
    found = events_of_posts(pl.DataFrame({"text": [text]}))["item"]
    assert found.to_list() == ["#one", "#2a", "#宅", "#é_1"]


@pytest.mark.parametrize("items", [[7, 8, 100], [f"a long item {n}" for n in range(30)]])
def test_numpy_arrays_of_items_are_lists(tmp_path, items):
    """NumPy prints no commas and wraps long lines, and pandas holds Parquet's lists as arrays."""
    frame = pl.DataFrame({"user": ["ann"], "time": ["2024-01-01"], "item": [items]}).to_pandas()
    frame.to_csv(tmp_path / "log.csv", index=False)
    for source in (frame, tmp_path / "log.csv"):
        assert read_events(source)["item"].to_list() == [str(item) for item in items]


@pytest.mark.parametrize("items", [("x", "y"), list(np.array(["x", "y"])), np.arange(1500)])
def test_any_sequence_of_items_in_a_pandas_cell_is_a_list(items):
    frame = pd.DataFrame({"user": ["ann", "bo"], "time": "2024-01-01", "item": [items, "z"]})
    assert read_events(frame)["item"].to_list() == [*map(str, items), "z"]
