"""Invented files with the shape of real ones, each of which stands for a kind of misreading."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import pyzstd

import zoo
from zoo.relevance.keywords import Keywords
from zoo.runs import read_run
from zoo.support.text import cleaned, hashtags
from zoo.tables import events_of_posts, read_events, scan_posts

CASES = Path(__file__).parent / "cases"


def written(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "winner", "voters"),
    [
        ("cvr_undervote_elected", "Oak", None),
        ("cvr_undervote_repeated", "Oak", 3),
        ("cvr_candidate_ranked_twice", "Oak", 3),
        ("cvr_contest_name_in_headers", "Oak", 3),
        ("cvr_overvote_delimiter_elected", "Ash", 5),
        ("grid_ballots_google_forms", "Elm", 5),
        ("grid_ballots_row_taken_as_header", "Elm", 5),
        ("ballots_pandas_float_ids", "2", 9),
        ("ballots_rank_column_dropped", "Bob", 9),
        ("ballots_votes_column_ignored", "Ann", 505),
        ("ballots_total_row", "Ann", 9),
    ],
)
def test_ballots(name, winner, voters):
    result = zoo.elect(CASES / f"{name}.csv", 1)
    assert result.winners[0].name == winner
    assert voters in (None, result.election.voters)


@pytest.mark.parametrize(
    ("name", "winner", "candidates"),
    [
        ("2015_portland_mayor_cvr.xlsx", "Mavodones, Nicholas M. Jr.", 15),
        ("2017_minneapolis_mayor_cvr.xlsx", "Jacob Frey", 18),
        ("test_set_overvote_delimiter_cvr.xlsx", "A", 4),
        ("2024_alaska_dominion_expected_rctab_cvr.csv", None, 5),
        ("generic_csv_test_cvr.csv", None, 4),
    ],
)
def test_official_records(real_data, name, winner, candidates):
    result = zoo.elect(real_data / "ballots/cvr" / name, 1)
    assert winner in (None, result.winners[0].name)
    assert len(result.election.names) == candidates


SURVEYS = {
    "microsoft": "ID,Start time,Rank the trees\n"
    "1,x,Elm;Oak;Ash;\n2,x,Oak;Elm;Ash;\n3,x,Elm;Ash;Oak;\n",
    "qualtrics": "Progress,Q1_1,Q1_2,Q1_3\nProgress,Rank - Oak,Rank - Elm,Rank - Ash\n"
    + ",".join(['"{""ImportId"":""x""}"'] * 4)
    + "\n100,2,1,3\n100,1,2,3\n100,3,1,2\n",
    "google": "Rank 3 trees [Oak],Rank 3 trees [Elm],Rank 3 trees [Ash],Age\n"
    "2nd choice,1st choice,3rd choice,30\nFirst,Second,Third,31\n3rd,1st,2nd,32\n",
    "words": "First choice,Second choice,Third choice\nElm,Oak,Ash\nOak,Elm,Ash\nElm,Ash,Oak\n",
}


@pytest.mark.parametrize("tool", SURVEYS)
def test_one_poll_from_every_survey_tool(tmp_path, tool):
    election = zoo.elect(written(tmp_path, "a.csv", SURVEYS[tool]), 1, "borda").election
    assert dict(zip(election.names, election.count.rounds[0].tallies)) == {
        "Elm": 5,
        "Oak": 3,
        "Ash": 1,
    }


def test_the_policy_is_said_recorded_and_can_be_changed(tmp_path, capsys):
    text = "rank1,rank2,rank3,n\novervote,Oak,Oak,5\nundervote,Elm,NA,4\nUWI,Ash,,3\nAsh,,,1\n"
    path = written(tmp_path, "a.csv", text)

    def winner(**policy):
        return zoo.elect(path, 1, "plurality", **policy).winners[0].name

    zoo.elect(path, 1, overvote="stop", out=tmp_path / "run")
    assert "13 voters and 3 candidates" in capsys.readouterr().err
    read = read_run(tmp_path / "run")[0]["provenance"]["read"]
    assert (read["policy"]["overvote"], read["columns"]["weight"]) == ("stop", "n")
    zoo.elect(path, 1)
    assert (
        "8 undervotes, 5 overvotes, 4 skipped ranks, 3 write-ins, 5 repeats"
        in capsys.readouterr().err
    )
    assert winner() == "Oak"
    assert winner(overvote="stop", write_ins="count") == "Elm"
    assert winner(overvote="stop", skipped="stop") == winner(weight="none") == "Ash"
    assert zoo.repeat(tmp_path / "run", out=tmp_path / "again").election.voters == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((CASES / "ballots_without_header.csv").read_text(), "looks like a ballot"),
        ("rank1,rank2,rank4\na,b,c\n", "no column for rank 3"),
        ("rank1,then\na,b\nb,a\n", "'then' names candidates"),
        ("Mayor choice 1,Clerk choice 1\na,b\n", "--contest"),
        ("rank1,votes,count\na,1,2\n", "--weight"),
        ("rank1;count\na;1.000\n", "thousands"),
        ("Oak,Elm,Ash\n5,5,1\n4,4,4\n1,5,5\n", "may be scores"),
        ("Q [Oak],Q [Elm],Q [Ash]\n1,2.0e0,\uff13\n", "row 1: cannot read the q .ash"),
        ("Oak,Elm\n1,2\n2,1\n1,x\n", "row 3: cannot read"),
    ],
)
def test_ballots_that_could_be_misread_are_refused(tmp_path, text, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.elect(written(tmp_path, "a.csv", text), 1)


@pytest.mark.parametrize(
    ("name", "kind"), [("ranked.abif", "ABIF"), ("approval_budget.pb", "Pabulib")]
)
def test_other_formats_are_named(name, kind):
    with pytest.raises(zoo.ZooError, match=kind):
        zoo.elect(CASES / name)


@pytest.mark.parametrize("rule", ["stv", "scottish", "meek"])
@pytest.mark.parametrize("name", ["last_seat_tie_unmentioned", "one_ballot_three_seats"])
def test_a_lot_is_named_where_it_decided_a_seat_and_only_there(name, rule):
    winners = [
        {w.name for w in zoo.elect(CASES / f"{name}.blt", rule=rule, seed=s).winners}
        for s in range(12)
    ]
    result = zoo.elect(CASES / f"{name}.blt", rule=rule, seed=1)
    said = {winner.name for winner in result.winners if "A lot decided" in winner.reason}
    assert said == winners[1] - set.intersection(*winners)
    assert ("A lot decided" in result.report.finding) == bool(said)


def matched(keywords, posts="keyword_posts.csv", encoding=None):
    texts = (
        scan_posts(CASES / posts, layout={"encoding": encoding})
        .read()
        .select(cleaned(pl.col("text")))
    )
    return sorted(Keywords.read(keywords, encoding=encoding).find(texts["text"])["at"].unique() + 1)


def test_keyword_files():
    for name in ("keywords_trailing_star.txt", "keywords_liwc.dic", "keywords_quanteda.yml"):
        assert matched(CASES / name) == [1, 2, 3, 4]
    assert matched(CASES / "keywords_word_tab_score.txt") == [1, 2, 3, 4, 6]
    assert len(Keywords.read(CASES / "keywords_above_word_keyword_dropped.txt").words) == 3
    assert len(matched(CASES / "cp1252_keywords_in_utf8.txt", "cp1252_posts.csv", "cp1252")) == 4
    assert matched("immigration_all", "utf16_posts.txt", "utf-16")


def test_keyword_syntax(tmp_path):
    lines = "- evict*, 'rent cap'\n2. (tenant OR \"rent, or else\")\n\u2022 1,000 homes\n"
    words = Keywords.read(written(tmp_path, "k.txt", lines)).words
    assert words == ["evict", "rent cap", "tenant", '"rent, or else"', "1,000 homes"]
    for line in ("rent AND cap", "rent -car", "*rent", "wom*n"):
        with pytest.raises(zoo.ZooError, match=r"k\.txt, line 2"):
            Keywords.read(written(tmp_path, "k.txt", f"evict\n{line}\n"))


def test_case_folding():
    texts = pl.Series(["\u0130STANBUL", "STRASSE", "\u039f\u0394\u039f\u03a3"])
    assert Keywords(["istanbul", "stra\u00dfe", "\u03bf\u03b4\u03bf\u03c3"]).find(texts)[
        "at"
    ].to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("&amp;#x200B; #\ufe0f\u20e3 #1 a#b #c#d #e://f", []),
        ("awww.#cute \uff03wide \u2764\ufe0f#love", ["#cute", "#wide", "#love"]),
        (
            "#col\u00b7legi #\u05e6\u05d4\u05f4\u05dc",
            ["#col\u00b7legi", "#\u05e6\u05d4\u05f4\u05dc"],
        ),
    ],
)
def test_hashtags_follow_twitter_text(text, tags):
    assert pl.select(hashtags(pl.lit(text))).item().to_list() == tags


@pytest.mark.parametrize(
    "name",
    [
        "mastodon_html_content.json",
        "twitter_truncated_retweets.jsonl",
        "twarc_csv_escaped_newlines.csv",
        "twarc2_page.jsonl",
        "telegram_result.json",
    ],
)
def test_a_platforms_dump_needs_no_option(name):
    events = events_of_posts(read_events(CASES / name)).drop_nulls("item")
    assert (
        events.group_by("item").agg(pl.col("user").n_unique()).top_k(1, by="user")["item"][0]
        == "#rentcap"
    )


def test_posts():
    def posts(name):
        return scan_posts(CASES / name).read().with_columns(cleaned(pl.col("text")))

    assert len(matched(["class"], "mastodon_html_content.json")) == 1
    assert posts("html_entities_posts.csv")["text"].to_list()[:8] == [
        *(
            "it's the border",
            "it's x",
            "it's y",
            "it's z",
            "R&D",
            "inmigraci\u00f3n",
            "the wall",
            "R&D",
        )
    ]
    assert (len(posts("telegram_result.json")), len(posts("x_archive_tweets.js"))) == (4, 2)
    assert set(posts("qualtrics_posts.csv")["group"]) == {"red", "blue"}


WHEN = "2024-03-01T10:00:00Z"
POST = {"text": "#a", "createdAt": "1999-01-01T00:00:00Z"}
RETWEET = {"id": "1", "author_id": "u", "created_at": WHEN, "text": "RT @b: \u2026"}
COMMIT = {"collection": "app.bsky.feed.post", "operation": "create", "rkey": "1", "record": POST}
STREAMED = {"did": "u", "time_us": 1709287200000000, "kind": "commit"}
DUMPS = {
    "bluesky": [
        {
            "feed": [
                {"post": {"uri": "1", "author": {"did": "u"}, "record": POST, "indexedAt": WHEN}}
            ]
        }
    ],
    "jetstream": [
        STREAMED | {"commit": COMMIT | {"collection": "app.bsky.feed.like"}},
        STREAMED | {"commit": COMMIT},
    ],
    "reddit": [
        {"author": "u", "created_utc": 1709287200, "title": "x", "selftext": "", "subreddit": "#a"}
    ],
    "flattened": [
        RETWEET | {"referenced_tweets": [{"type": "retweeted", "id": "0", "text": "#a"}]}
    ],
    "page": [
        {
            "data": [RETWEET | {"referenced_tweets": [{"type": "retweeted", "id": "0"}]}],
            "includes": {"tweets": [{"id": "0", "text": "#a"}]},
        }
    ],
    "lists": [{"user": "u", "time": WHEN, "item": ["#a"]}, {"user": "u", "time": WHEN, "item": []}],
}


@pytest.mark.parametrize("name", DUMPS)
def test_one_event_from_every_platform(tmp_path, name):
    path = written(tmp_path, "dump.jsonl", "\n".join(map(json.dumps, DUMPS[name])))
    events = events_of_posts(read_events(path)).select("user", "item", "time")
    assert events.rows() == [("u", "#a", datetime(2024, 3, 1, 10, tzinfo=UTC))]


def test_rows_that_a_stray_quote_merged_are_pointed_out(capsys):
    zoo.audit(CASES / "stray_quotes_merge_rows.csv", ["deport"])
    assert "data row 1: this post holds what look like rows" in capsys.readouterr().err


def test_events(capsys):
    assert set(read_events(CASES / "events_list_cells.csv")["item"]) == {"a", "b"}
    assert "Left out: 3 rows without an item" in capsys.readouterr().err
    odd = pl.DataFrame({"user": ["1", "1.0", "NA"], "item": ["[Rec]", "NA", "x"], "time": WHEN})
    assert read_events(odd.vstack(odd[1].with_columns(item=pl.lit("2.0"))))[
        "user", "item"
    ].rows() == [("1", "[Rec]"), ("1", "2")]
    for layout in ({}, {"time_format": "%Y-%m-%d %H:%M:%S %Z"}):
        with pytest.raises(zoo.ZooError, match="short name"):
            read_events(CASES / "time_zone_name_dropped.csv", layout)
    with pytest.raises(zoo.ZooError, match="summer time"):
        read_events(CASES / "dst_gap_time.csv", {"timezone": "America/New_York"})
    with pytest.raises(zoo.ZooError, match="before 1973"):
        read_events(odd.with_columns(time=2020))
    columns = {"user": "voter-id", "item": "comment-id", "time": "timestamp", "value": "vote"}
    result = zoo.trends(CASES / "polis_disagree_counts_as_vote.csv", k=1, **columns)
    assert set(result.winners["item"]) == {"liked"}


def test_a_cut_off_dump_is_refused_but_not_one_broken_character(tmp_path, capsys):
    lines = "".join(f'{{"text": "post {number**3}"}}\n' for number in range(30_000)).encode()
    packed = pyzstd.compress(lines)
    with pytest.raises(zoo.ZooError, match="cut short"):
        scan_posts(written(tmp_path, "cut.zst", packed[: len(packed) // 2])).read()
    broken = written(tmp_path, "a.jsonl", lines.replace(b"post 27", b"post \xf0\x9f", 1))
    assert len(scan_posts(broken).read()) == 30_000
    assert "2 bytes are no text" in capsys.readouterr().err


def test_nothing_is_lost_from_a_run(cli):
    shutil.copy(CASES / "resorted_posts_before.csv", "posts.csv")
    zoo.retrieve("posts.csv", CASES / "resorted_keywords.txt", recipe="ngram", out="run")
    zoo.sample("run").sheet.with_columns(label=True).write_csv("filled.csv")
    for command in (
        ["estimate", "run", "filled.csv"],
        ["repeat", "run"],
        ["compare", "run"],
        ["retrieve", "posts.csv", "--run=run/model"],
    ):
        assert "would replace" in cli(*command, "--out=run", "--overwrite", fails=True)
    pl.read_csv("posts.csv").write_csv("posts.csv", separator=";")
    assert zoo.estimate("run", "filled.csv").metrics["labelled"]
    shutil.copy(CASES / "resorted_posts_after.csv", "posts.csv")
    for command in (["sample", "run", "--out=again.csv"], ["estimate", "run", "filled.csv"]):
        assert "sorted or changed" in cli(*command, fails=True)

    weights = Path("run/model/encoder/weights.safetensors")
    size = weights.stat().st_size
    weights.write_bytes(weights.read_bytes()[: size // 2].ljust(size, b"\0"))
    with pytest.raises(zoo.ZooError, match="damaged"):
        zoo.load("run")
    config = Path("run/config.yaml").read_text()
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    for damaged in (config[: len(config) // 2], "data: 3\n", "a: &a [*a]", bomb):
        Path("run/config.yaml").write_text(damaged)
        for command in (["sample", "run", "--out=again.csv"], ["compare", "run"]):
            assert "config.yaml" in cli(*command, fails=True)


def test_every_table_says_what_was_read(tmp_path, capsys):
    post = {"collection": "app.bsky.feed.post", "operation": "create", "record": {"text": "#a"}}
    commits = [post, post | {"collection": "app.bsky.feed.like"}, post | {"operation": "delete"}]
    records = ({"did": "d", "time_us": 1.7e15, "kind": "commit", "commit": c} for c in commits)
    (stream := tmp_path / "stream.jsonl").write_text("\n".join(map(json.dumps, records)))
    users = pl.DataFrame({"User": ["d", "NA"], "Party": ["red", "blue"]})
    zoo.trends(
        stream, users=users, group="party", items=pl.DataFrame({"item": ["#a"], "title": ["A"]})
    )
    said = capsys.readouterr().err
    assert "user; group from Party. Left out: 1 rows without a user." in said
    assert "Read 1 rows of the data frame: item; title." in said
    assert "Left out: 2 records that are no posts." in said


def test_only_twarc_csv_escapes_its_line_breaks(tmp_path):
    tweet = {"id": "1", "text": r"C:\new", "author_id": "2", "created_at": "2024-03-01T10:00:00Z"}
    (path := tmp_path / "tweets.jsonl").write_text(json.dumps(tweet))
    assert scan_posts(path).read()["text"].item() == r"C:\new"


def test_a_script_that_the_encoder_cannot_read_is_refused_with_the_remedy(cli):
    keywords = ["--keywords", CASES / "th_keywords.txt"]
    said = cli("retrieve", CASES / "th_posts.csv", *keywords, "--out", "o", fails=True)
    assert "--recipe multilingual" in said


def test_a_terminal_that_lacks_a_script_gets_escapes(tmp_path):
    ballots = written(tmp_path, "ballots.csv", "rank1,rank2\n\u0e01,b\n\u0e01,b\n")
    command = [sys.executable, "-m", "zoo", "elect", ballots, "-k", "1"]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"elect \u0e01" in said
