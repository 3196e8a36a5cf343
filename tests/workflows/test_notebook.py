"""A researcher's path in Python: any kind of corpus in, and whole rows out."""

import csv
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import zoo
from tests.helpers import FROZEN

pytestmark = pytest.mark.usefixtures("cli")


@pytest.fixture(scope="module")
def model(town, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    return zoo.retrieve(town.posts, town.keywords, encoder=FROZEN, out=out).folder


@pytest.fixture(scope="module")
def chosen(town, model):
    """By the model alone, without the workflow."""
    return (zoo.load(model)(town.posts["text"]) >= 0.5).numpy()


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", [list, pl.Series, pd.Series])
def test_strings_are_a_corpus_and_no_folder_is_kept(town, model, chosen, kind, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    texts = town.posts["text"]
    result = zoo.retrieve(kind(texts.to_list()), run=model)
    assert list(result.selected.columns) == ["text", "score"]
    assert list(result.selected["text"]) == texts.filter(chosen).to_list()
    assert isinstance(result.scores, pd.DataFrame) == (kind is pd.Series)
    assert (result.folder, list(Path().glob("zoo-*"))) == (None, [])


def test_a_list_of_files_or_of_records_is_no_corpus(files):
    with pytest.raises(zoo.ZooError, match="folder or a glob"):
        zoo.retrieve([str(files / "posts.csv")], ["rent"])
    with pytest.raises(zoo.ZooError, match="Post 1 is a dict"):
        zoo.retrieve([{"text": "rent"}], ["rent"])


def test_a_missing_post_keeps_its_place(model):
    scores = zoo.retrieve(
        [None, float("nan"), pd.NA, "Tenants need rent control"], run=model
    ).scores
    assert scores["score"].sign().to_list() == [0, 0, 0, 1]


def test_pandas_gets_its_own_rows_back(town, model, chosen):
    posts = town.posts.to_pandas().assign(score=7, kind=pd.Categorical(["a"] * len(chosen)))
    posts.index = posts.index[::-1] * 2
    result = zoo.retrieve(posts, run=model, out="run")
    expected = posts[chosen].rename(columns={"score": "input_score"})
    pd.testing.assert_frame_equal(result.selected.drop(columns="score"), expected)
    assert (result.selected["score"] == result.scores["score"][expected.index]).all()
    sampled = zoo.retrieve(posts, run=model, sample=300).selected
    assert 0 < len(sampled) < len(expected)
    assert sampled["text"].equals(expected["text"][sampled.index])
    trends = zoo.trends(posts[:600], rules=["distinct"])
    tables = [result.answers, zoo.audit(posts, ["rent"]).table, trends.cycles]
    tables += [trends.update(until="2024-04-01").winners, zoo.sample("run", posts=posts).sheet]
    assert all(isinstance(table, pd.DataFrame) for table in tables)


def test_every_column_is_kept_whatever_its_type(town, model, chosen):
    extra = {"tags": pl.lit(["=a", "é"]), "wait": pl.lit(timedelta(hours=1)), "Score": 3}
    extra |= {"kind": pl.lit("=cmd").cast(pl.Categorical), "text": pl.lit("another")}
    posts = town.posts.rename({"text": "Body"}).with_columns(**extra)
    posts[:400].write_parquet("a.parquet"), posts[400:].write_parquet("b.parquet")
    selected = zoo.retrieve("*.parquet", run=model, text="body", out="run").selected
    assert selected.drop("score").equals(posts.filter(chosen).rename({"Score": "input_Score"}))
    rows = rows_of("run/selected.csv")
    assert (
        [row["Body"] for row in rows] == [row["text"] for row in rows] == selected["Body"].to_list()
    )
    assert list(rows[0])[:4] == ["id", "score", "group", "text"]
    kept = {name: rows[0][name] for name in ("tags", "kind", "input_text", "input_Score")}
    assert list(kept.values()) == ['["=a", "é"]', "'=cmd", "another", "3"]


def test_a_dumps_other_fields_are_kept(town, model, chosen):
    """Between the posts are blank lines and records that are no posts."""
    lines = []
    for number, text in enumerate(town.posts["text"]):
        post = {"id": number, "type": "message", "from_id": "u", "date": "2024-03-01", "text": text}
        lines += [json.dumps(post | {"likes": {"all": [number]}}), ""]
        lines.append(json.dumps(post | {"type": "service"}))
    Path("chat.jsonl").write_text("\n".join(lines))
    selected = zoo.retrieve("chat.jsonl", run=model).selected
    numbers = chosen.nonzero()[0]
    assert selected["id", "likes.all", "type"].rows() == [
        (f"{n}", f"[{n}]", "message") for n in numbers
    ]


def test_an_empty_selection_is_an_empty_table(model):
    result = zoo.retrieve(pl.DataFrame({"text": [""], "n": [1]}), run=model, out="run")
    assert result.selected.shape == (0, 3)
    assert Path("run/selected.csv").read_text("utf-8-sig") == "id,score,group,text,n\n"


def test_answers_outlive_an_interrupted_run_without_a_folder(town, capsys, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    calls = []

    def judge(posts):
        if calls:
            raise KeyboardInterrupt
        calls.append(len(posts))
        return [True] * len(posts)

    with pytest.raises((KeyboardInterrupt, SystemExit)):
        zoo.retrieve(town.posts, town.keywords, encoder=FROZEN, judge=judge, ask=40)
    kept = capsys.readouterr().err.partition("are kept in ")[2].partition(". Give")[0]
    assert len(rows_of(kept)) == calls[0]


def test_a_result_shows_as_tables(town):
    result = zoo.audit(town.posts, ["rent", "<script>", "homeless"])
    shown = result._repr_html_()
    assert "<table>" in shown
    assert "<script>" not in shown
    assert "<html" not in shown
    assert "(whole list)" in str(result)


def test_the_methods_paragraph_states_what_was_done(town, model, chosen):
    paragraph, references = (model / "methods.txt").read_text().split("\n\n")
    facts = [f"{len(chosen):,} posts", f"kept the {chosen.sum():,} posts", *town.keywords, "ngram"]
    assert all(fact in paragraph for fact in [*facts, f"polars {pl.__version__}"])
    assert "Inflating Topic Relevance" in references
    assert "in an earlier run" in zoo.retrieve(["Rents are up"], run=model).methods
