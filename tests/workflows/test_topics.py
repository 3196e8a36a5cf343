"""Several topics in one run."""

from pathlib import Path

import polars as pl
import pytest

import zoo
from tests.helpers import FROZEN, zoo_process
from zoo.relevance.keywords import read_topics
from zoo.runs import read_run

LISTS = {
    "Housing": ["rent control", "tenant", "homeless"],
    "sport/games": ["football", "fishing", "stock car"],
}
TABLE = pl.DataFrame(
    [(topic, word) for topic, words in LISTS.items() for word in words],
    ["Topic", "Keyword"],
    orient="row",
)
pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.xdist_group("topics")]


@pytest.fixture(scope="module")
def both(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("topics")
    return zoo.retrieve(files / "posts.csv", TABLE, encoder=FROZEN, out=out)


def table_of(result, name):
    return pl.read_csv(result.folder / "tables" / f"{name}.csv")


def test_topics_are_read_from_a_column_or_a_dictionary():
    Path("k.csv").write_text("keyword;topic\nrent*;Housing\nbus, tram;roads\nflat; housing\n")
    Path("k.dic").write_text("%\n01\thousing\n2\troads\n%\nrent*\t01\nflat\t1\t2\n")
    Path("k.yml").write_text("housing:\n  cost: [rent*]\nroads: [bus]\n")
    found = [
        {t.lower(): w for t, w in read_topics(f"k.{x}").items()} for x in ("csv", "dic", "yml")
    ]
    assert [{topic: [w.strip() for w in words] for topic, words in f.items()} for f in found] == [
        {"housing": ["rent*", "flat"], "roads": ["bus", "tram"]},
        {"housing": ["rent*", '"flat"'], "roads": ['"flat"']},
        {"housing": ["rent*"], "roads": ['"bus"']},
    ]
    Path("k.csv").write_text("topic,keyword\nhousing,rent\n,flat\n")
    with pytest.raises(zoo.ZooError, match="row 2: the keyword 'flat' has no topic"):
        read_topics("k.csv")


def test_opposite_leans_do_not_cancel(town):
    lists = LISTS | {"absent": ["zebra"]}
    together = zoo.audit(town.posts, lists)
    for topic, words in LISTS.items():
        alone = zoo.audit(town.posts, words)
        assert (together.topics[topic].list, together.topics[topic].keywords) == (
            alone.list,
            alone.keywords,
        )
    assert [part.list.leaning for part in together.topics.values()][:2] == ["blue", "red"]
    assert together.list.leaning == "mixed"
    assert "no lean" not in together.report.finding


def test_each_topic_gets_the_selection_that_it_would_alone(both, files):
    sheet = pl.read_csv(both.folder / "selected.csv")
    for topic in LISTS:
        alone = zoo.retrieve(files / "posts.csv", TABLE, topics=[topic.upper()], encoder=FROZEN)
        assert both.selected.filter(topic=topic).drop("topic").equals(alone.selected)
        assert sheet.filter(topic=topic)["id"].equals(alone.selected["id"])
    assert sheet.columns[0] == "topic"
    assert not any("precision/n" in name for name in both.metrics)  # whose gold would it be?


def test_the_tables_agree_with_the_selected_posts(both, town):
    ids = [set(both.selected.filter(topic=topic)["id"]) for topic in LISTS]
    assert table_of(both, "overlap")["posts on both"].item() == len(ids[0] & ids[1])
    posts = town.posts.with_columns(on=pl.col("id").is_in(ids[0]), day=pl.col("time").dt.date())
    by_group = table_of(both, "topics_by_group").row(0, named=True)
    assert by_group["red: share of its posts"] == pytest.approx(
        posts.filter(group="red")["on"].mean()
    )
    expected = posts.group_by("day", "group").agg(pl.mean("on")).sort("day", "group")
    over_time = table_of(both, "topics_over_time").filter(topic="Housing")
    assert over_time["share"].to_list() == pytest.approx(expected["on"].to_list())
    assert (both.folder / "figures/over_time_sport_games.pdf").exists()


def test_the_run_is_repeated_and_applied_to_other_posts(both, town):
    assert zoo.repeat(both.folder, out="again").selected.equals(both.selected)
    applied = zoo.retrieve(town.posts.to_pandas(), run=both.folder).selected
    assert list(zip(applied["topic"], applied["id"])) == both.selected["topic", "id"].rows()


def test_what_takes_one_topic_says_so(both, files, cli):
    TABLE.write_csv("k.csv")
    posts = files / "posts.csv"
    for command, remedy in (
        (["sample", both.folder], "topics/housing"),
        (["trends", posts, "--topic", both.folder], "topics/housing"),
        (["fit", "-c", "ngram", "--data.posts", posts, "--data.keywords", "k.csv"], "Keep one"),
        (["retrieve", posts, "--keywords", "k.csv", "--about", "x", "--out", "o"], "--topics"),
        (["audit", posts, "--keywords", "k.csv", "--topics", "housin"], "Did you mean housing"),
    ):
        assert remedy in cli(*command, fails=True)


def test_a_failed_topic_spares_the_rest_and_an_interrupted_run_resumes(town, monkeypatch, capsys):
    lists = {"housing": LISTS["Housing"], "absent": ["zebra"]}
    with monkeypatch.context() as patch:
        patch.setattr("zoo.workflows._several_topics.topics_report", None)
        with pytest.raises(TypeError):
            zoo.retrieve(town.posts, lists, encoder=FROZEN, out="run")
    capsys.readouterr()
    result = zoo.retrieve(town.posts, lists, encoder=FROZEN, out="run")
    assert "Topic 1" not in capsys.readouterr().err
    assert (result.failed, set(result.selected["topic"])) == (("absent",), {"housing"})
    with pytest.raises(zoo.ZooError, match="No topic could be learned"):
        zoo.retrieve(town.posts, {"a": ["zebra"], "b": ["gnu"]}, encoder=FROZEN, out="none")
    assert not Path("none").exists()


@pytest.mark.slow
def test_two_devices_find_the_same(both, files, tmp_path):
    TABLE.write_csv("k.csv")
    options = ["--keywords", "k.csv", "--encoder", FROZEN, "--devices", 2, "--out", "two"]
    zoo_process("retrieve", files / "posts.csv", *options, cwd=tmp_path)
    for name in (f"topics/{topic}/selected" for topic in LISTS):
        assert read_run("two")[1][name] == both.metrics[name]
