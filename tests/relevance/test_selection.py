"""What the default recipe selects among real tweets, against labels that it never sees."""

import numpy as np
import polars as pl
import pytest

import zoo
from zoo.relevance.evaluation import log_odds

pytestmark = pytest.mark.xdist_group("tweets")  # so that the tweets are encoded once


@pytest.fixture(scope="module")
def tweets(real_data):
    table = pl.read_parquet(real_data / "text/tweet_topics.parquet")
    return table.with_columns(id=pl.row_index().cast(pl.String))


@pytest.fixture
def retrieve(real_data, tmp_path):
    def retrieve(posts, keywords, **options):
        if isinstance(keywords, str):
            keywords = real_data / f"keywords/tweets/{keywords}.txt"
        unlabelled = posts.select("id", "text", "group")
        result = zoo.retrieve(unlabelled, keywords, out=tmp_path, overwrite=True, **options)
        return posts.with_columns(result.scores["selected"])

    return retrieve


def f1_and_excess(posts, topic):
    selected, gold = posts["selected"].to_numpy(), posts[f"gold_{topic}"].to_numpy().astype(bool)
    red = (posts["group"] == "red").to_numpy().astype(int)
    everyone, chosen, true = (np.bincount(red, among, 2) for among in (None, selected, gold))
    excess = log_odds(chosen, everyone)[0] - log_odds(true, everyone)[0]
    return 2 * (selected & gold).sum() / (selected.sum() + gold.sum()), abs(excess)


def test_the_default_finds_the_other_side(tweets, retrieve):
    """The labeller one_round, which ignores groups, has an excess above 1 on both."""
    for topic in ("immigration", "energy"):
        f1, excess = f1_and_excess(retrieve(tweets, f"{topic}_blue"), topic)
        assert f1 > 0.58
        assert excess < 0.6


@pytest.mark.slow
def test_the_screen_keeps_each_groups_selection(tweets, retrieve, monkeypatch):
    unscreened = f1_and_excess(retrieve(tweets, "energy_red"), "energy")[0]
    monkeypatch.setattr("zoo.relevance.screen.MIN_POSTS", 1000)
    found, whole = (retrieve(tweets, "energy_red", screen=on) for on in (True, False))
    kept = whole.with_columns(kept=found["selected"]).filter("selected").group_by("group")
    assert kept.agg(pl.col("kept").mean())["kept"].min() >= 0.96
    assert f1_and_excess(found, "energy")[0] > unscreened - 0.03

    def judge(posts):
        return tweets["gold_energy"][posts["id"].cast(int)].cast(bool).to_list()

    taught = retrieve(tweets, "energy_red", judge=judge, ask=40)
    assert f1_and_excess(taught, "energy")[0] > unscreened


def test_a_vast_corpus_does_not_make_its_topic_seem_common(tweets, retrieve):
    """A sample of a tenth, joined by every match, would have 17% of its posts match."""
    found = retrieve(tweets, "health_blue", settings={"data": {"max_examples": 1200}})
    assert f1_and_excess(found, "health")[0] > 0.7


def test_noes_about_ordinary_posts_do_not_shrink_the_selection(tweets, retrieve):
    before = retrieve(tweets, "taxes_red")
    plain = before.filter(~pl.col("selected"), gold_taxes=False).head(200)
    after = retrieve(tweets, "taxes_red", labels=plain.select("id", label=False))
    assert after["selected"].sum() > 0.9 * before["selected"].sum()


def mixed(tweets, on_topic, off_topic):
    on, off = (tweets.filter(pl.col("gold_health") == value) for value in (True, False))
    return pl.concat([on[:on_topic], off[:off_topic]])


def test_a_corpus_that_is_half_on_the_topic(tweets, retrieve):
    assert f1_and_excess(retrieve(mixed(tweets, 600, 600), "health_blue"), "health")[0] > 0.8


def test_a_corpus_that_is_nearly_all_on_the_topic_is_refused(tweets, retrieve):
    with pytest.raises(zoo.ZooError, match="most of the corpus seems to be on the topic"):
        retrieve(mixed(tweets, 630, 70), "health_blue")


def test_a_repeated_post_counts_once(tweets, retrieve):
    posts = mixed(tweets, 140, 1260)
    match = posts.filter(pl.col("text").str.contains("(?i)affordable care act"))[0]
    copies = pl.concat([match] * 700).with_columns(id=pl.format("copy{}", pl.row_index()))
    alone, flooded = (retrieve(t, "health_blue") for t in (posts, pl.concat([posts, copies])))
    assert (alone["selected"] != flooded["selected"][:1400]).sum() <= 2


def test_three_matches_are_refused(tweets, retrieve):
    has_it = pl.col("text").str.contains("(?i)medicaid")
    posts = pl.concat([tweets.filter(has_it)[:3], tweets.filter(~has_it)[:500]])
    with pytest.raises(zoo.ZooError, match="Only 3 distinct posts match"):
        retrieve(posts, ["medicaid"])


@pytest.mark.parametrize(
    "words",
    ["knit stitch yarn needle pattern wool", "recipe oven bake flour", "chess king queen rook"],
)
def test_an_absent_topic_is_refused(tweets, retrieve, words):
    with pytest.raises(zoo.ZooError, match="seems to be absent"):
        retrieve(tweets, words.split())


def test_an_exclusion_removes_its_posts_and_spares_the_rest(tweets, retrieve):
    before = retrieve(tweets, "health_blue")
    after = retrieve(tweets, "health_blue", exclude=["abortion", "Roe v. Wade", "reproductive"])
    excluded = pl.col("selected") & pl.col("text").str.contains("(?i)abortion|roe v|reproductive")
    assert len(after.filter(excluded)) < len(before.filter(excluded)) / 4
    assert f1_and_excess(after, "health")[0] > f1_and_excess(before, "health")[0] - 0.02


def test_an_unreadable_script_is_refused(retrieve):
    texts = [
        f"{words} {number}"
        for words in ("ค่าเช่าบ้านแพงขึ้นทุกปี", "วันนี้อากาศดีมาก")
        for number in range(50)
    ]
    posts = pl.DataFrame({"id": range(100), "text": texts, "group": ["a", "b"] * 50})
    with pytest.raises(zoo.ZooError, match="--recipe multilingual"):
        retrieve(posts, ["ค่าเช่า"])
