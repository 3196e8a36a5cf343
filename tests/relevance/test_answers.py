"""Answers, exclusions and judges, through `zoo.retrieve` on the simulated town."""

import polars as pl
import pytest

import zoo
from tests.helpers import TINY
from zoo.relevance.keywords import read_exclusions


@pytest.fixture
def posts(town):
    distinct = town.posts.unique("text", maintain_order=True)[:1500]
    return distinct.with_columns(pl.col("id").cast(pl.String))


@pytest.fixture
def retrieve(posts, town, tmp_path):
    def retrieve(out="run", keywords=town.keywords, table=posts, **options):
        unlabelled = table.select("id", "text", "group")
        return zoo.retrieve(unlabelled, keywords, encoder=TINY, out=tmp_path / out, **options)

    return retrieve


class Oracle:
    def __init__(self, posts, fails_after=None):
        self.gold = dict(posts.select("id", "gold").rows())
        self.asked, self.fails_after = [], fails_after

    def __call__(self, posts):
        if self.fails_after is not None and len(self.asked) >= self.fails_after:
            raise KeyboardInterrupt
        self.asked += posts["id"].to_list()
        return [self.gold[id_] for id_ in posts["id"]]


def selected(result):
    return set(result.scores.filter("selected")["id"])


@pytest.mark.parametrize("key", ["id", "text"])
def test_an_answered_post_gets_exactly_its_answer(retrieve, posts, key):
    ranked = posts.with_columns(retrieve("plain").scores["score"]).sort("score")
    contrary = pl.concat([ranked.head(3), ranked.tail(3)])
    labels = contrary.select(key, label=pl.Series(["yes"] * 3 + ["no"] * 3))
    for out, options in {"run": {}, "top": {"top": 50}}.items():
        chosen = selected(retrieve(out, labels=labels, **options))
        assert [id_ in chosen for id_ in contrary["id"]] == [True] * 3 + [False] * 3
    assert len(chosen) == 50


def test_labels_about_no_post_are_refused(retrieve):
    with pytest.raises(zoo.ZooError, match="None of the 1 labels"):
        retrieve(labels=pl.DataFrame({"id": ["nobody"], "label": ["yes"]}))


def test_no_post_is_asked_about_twice_and_answers_outlive_the_keywords(retrieve, posts, town):
    oracle = Oracle(posts)
    first = retrieve(judge=oracle, ask=30)
    assert len(first.answers) == len(set(oracle.asked)) == 30
    assert set(posts.filter(pl.col("id").is_in(oracle.asked))["group"]) >= {"blue", "red"}
    second = retrieve(keywords=town.keywords[:2], judge=oracle, ask=10, overwrite=True)
    assert len(oracle.asked) == len(set(oracle.asked)) == 40
    assert {id_: id_ in selected(second) for id_ in oracle.asked} == {
        id_: oracle.gold[id_] for id_ in oracle.asked
    }


def test_an_interrupted_run_keeps_its_answers_and_asks_only_the_rest(retrieve, posts, tmp_path):
    oracle = Oracle(posts, fails_after=10)
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        retrieve(judge=oracle, ask=30)
    assert len(pl.read_csv(tmp_path / "run/answers.csv")) == 10
    oracle.fails_after = None
    assert len(retrieve(judge=oracle, ask=30).answers) == 30
    assert len(oracle.asked) == len(set(oracle.asked)) == 30


def test_answers_about_another_topic_are_not_used(retrieve, posts):
    retrieve(about="housing", judge=Oracle(posts), ask=5)
    with pytest.raises(zoo.ZooError, match="holds answers about 'housing'"):
        retrieve(about="football", overwrite=True)


def test_a_sheet_of_questions_comes_back_as_labels(retrieve, posts, tmp_path):
    retrieve("first")
    zoo.sample(tmp_path / "first", 12, questions=True, posts=posts, out=tmp_path / "q.csv")
    sheet = pl.read_csv(tmp_path / "q.csv", infer_schema=False)
    sheet.with_columns(label=pl.Series(Oracle(posts)(sheet))).write_csv(tmp_path / "q.csv")
    assert set(retrieve(labels=tmp_path / "q.csv").answers["id"]) == set(sheet["id"])
    again = zoo.sample(tmp_path / "run", 12, questions=True, posts=posts, out=tmp_path / "r.csv")
    assert len(sheet) == len(set(again.sheet["id"]) - set(sheet["id"])) == 12


def test_two_runs_on_one_sheet_without_the_answers_trained_on(retrieve, posts, town, tmp_path):
    gold = dict(posts.select("text", "gold").rows())
    first, second = retrieve("first"), retrieve("second", judge=Oracle(posts), ask=20)
    sheet = zoo.sample(first.folder, len(posts), posts=posts, out=tmp_path / "s.csv").sheet
    sheet = sheet.with_columns(label=pl.col("text").replace_strict(gold))
    found = zoo.estimate(first.folder, second.folder, sheet, posts=posts).metrics

    pattern = r"(?i)\b(" + "|".join(town.keywords) + ")"
    sets = {"": first.scores["selected"], "run2/": second.scores["selected"]}
    sets["keywords/"] = posts["text"].str.contains(pattern)
    assert found["labelled"] == len(posts) - 20
    for start, members in sets.items():
        rest = posts.with_columns(member=members).join(second.answers, on="id", how="anti")
        red = rest.filter("gold", group="red")["member"].mean()
        assert found[f"{start}precision/recall_selected/red"] == pytest.approx(red)
        precision = rest.filter("member")["gold"].mean()
        assert found[f"{start}precision/selected"] == pytest.approx(precision)

    taught = retrieve("taught", labels=sheet[:1490].select("text", "label"))
    with pytest.raises(zoo.ZooError, match="was trained on"):
        zoo.estimate(first.folder, taught.folder, sheet[:400], posts=posts)


def test_the_verdict_counts_the_posts_and_names_idle_keywords(retrieve, town):
    result = retrieve(keywords=[*town.keywords, "zzyzx"])
    verdict = " ".join(str(result).split())
    assert verdict.startswith(f"{len(selected(result)):,} of 1,500 posts are selected")
    assert "match nothing: zzyzx." in verdict
    assert "where the keywords are" in verdict


@pytest.mark.parametrize("rows", ["", "1,\n2,\n"])
def test_a_table_of_exclusions_without_a_text_is_refused(tmp_path, rows):
    (tmp_path / "not.csv").write_text("id,text\n" + rows)
    with pytest.raises(zoo.ZooError, match="has 0 keywords"):
        read_exclusions(tmp_path / "not.csv", None)
