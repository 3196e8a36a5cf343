"""The screen, against scoring every post."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import zoo
from tests.helpers import TINY, zoo_process
from zoo.relevance import screen
from zoo.relevance.forecast import forecast
from zoo.simulation import Platform

POSTS = 30_000


def planted(on_topic, group, word_of):
    """Posts of random words, and a model that knows which are on the topic."""
    words = np.random.default_rng(0).zipf(1.3, (POSTS, 12)) % 5000
    texts = [f"{' '.join(map(str, row))} {word_of(at)} post{at}" for at, row in enumerate(words)]
    truth = dict(zip(texts, np.where(on_topic, 0.9, 0.05)))
    scorer = SimpleNamespace(
        columns=lambda some: torch.empty(len(some), 0),
        correction=SimpleNamespace(answered=()),
        score_cleaned=lambda some: torch.tensor([truth[text] for text in some]),
    )
    posts = pl.DataFrame({"text": texts, "group": group}).with_row_index("row")
    return scorer, posts.with_columns(wanted=False)


def test_a_small_group_with_its_own_wording_is_searched_too():
    rng = np.random.default_rng(1)
    on_topic, group = rng.random(POSTS) < 0.03, (rng.random(POSTS) < 0.1).astype(int)
    scorer, posts = planted(on_topic, group, lambda at: f"w{group[at]}" if on_topic[at] else "")
    found = screen.screen(scorer, posts, 0.5)
    assert ((found.score >= 0.5) == on_topic).all()
    assert found.encoded.mean() < 0.15


def test_it_goes_on_where_the_words_tell_nothing():
    on_topic = np.random.default_rng(1).random(POSTS) < 0.02
    scorer, posts = planted(on_topic, np.zeros(POSTS, int), lambda at: "")
    assert (screen.screen(scorer, posts, 0.5).score[on_topic] >= 0.5).mean() > 0.98


def test_the_check_estimates_the_misses(monkeypatch):
    monkeypatch.setattr(screen, "_DRY", np.inf)
    monkeypatch.setattr(screen, "_MAX_MISSED", np.inf)
    on_topic = np.random.default_rng(1).random(POSTS) < 0.3
    scorer, posts = planted(on_topic, np.arange(POSTS) % 2, lambda at: "")
    runs = [screen.screen(scorer, posts, 0.5, seed) for seed in range(6)]
    estimated = np.mean([found.missed.sum() for found in runs])
    missed = np.mean([(on_topic & ~found.encoded).sum() for found in runs])
    assert estimated == pytest.approx(missed, rel=0.2)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    path = tmp_path_factory.mktemp("city") / "posts.parquet"
    Platform(size=5000, pushers=0).posts.drop("gold").write_parquet(path)
    return path


@pytest.fixture(scope="module")
def screened(city):
    return zoo.retrieve(city, Platform.keywords, encoder=TINY, out=city.parent / "run")


@pytest.fixture(scope="module")
def whole(city, screened):
    return zoo.retrieve(city, run=screened.folder, screen=False, out=city.parent / "whole")


@pytest.mark.xdist_group("city")
class TestOnASimulatedCity:
    def test_encoded_posts_have_their_scores_and_the_others_are_left_out(self, screened, whole):
        both = screened.scores.with_columns(exact=whole.scores["score"])
        encoded, passed = both.filter("encoded"), both.filter(~pl.col("encoded"))
        assert whole.scores["encoded"].all()
        assert len(encoded) == screened.metrics["screen/encoded"] < 0.6 * len(both)
        assert (encoded["score"] - encoded["exact"]).abs().max() < 1e-4
        assert passed["score"].max() < 0.5
        assert passed.select(pl.corr("score", "exact", method="spearman")).item() > 0.5
        assert encoded["selected"].sum() >= 0.98 * whole.scores["selected"].sum()
        assert "A screen chose" in screened.report.notes[-1]

    def test_top_reaches_below_the_cut_off(self, city, screened, whole, tmp_path):
        top = int(1.5 * whole.metrics["selected"])
        found = zoo.retrieve(city, run=screened.folder, top=top, out=tmp_path).scores
        assert found.filter("selected")["encoded"].all()
        least = whole.scores["score"].top_k(top).min()
        assert (whole.scores["score"].filter(found["selected"]) >= least - 1e-4).mean() > 0.98

    @pytest.mark.slow
    def test_two_devices_find_the_same(self, city, screened, tmp_path):
        words = tmp_path / "words.txt"
        words.write_text("\n".join(Platform.keywords))
        flags = [f"--keywords={words}", f"--encoder={TINY}", "--devices=2", "--out=two"]
        zoo_process("retrieve", city, *flags, cwd=tmp_path)
        two = pl.read_parquet(tmp_path / "two/scores.parquet")
        # Each has one thread, which rounds differently, and so ranks a few near ties otherwise.
        assert (two["selected"] != screened.scores["selected"]).sum() < 0.005 * two[
            "selected"
        ].sum()

    def test_it_resumes_with_the_same_result(self, city, screened, tmp_path, monkeypatch):
        parts, step = [], zoo.RelevanceModule.predict_step

        def failing_once(self, batch, batch_idx):
            parts.append(batch.number)
            if parts == [0, 1]:
                raise OSError("No space left on device")
            return step(self, batch)

        monkeypatch.setattr(screen, "_POSTS_AT_ONCE", len(screened.scores) - 1)
        expected = zoo.retrieve(city, run=screened.folder, out=tmp_path / "a").scores
        monkeypatch.setattr(zoo.RelevanceModule, "predict_step", failing_once)
        with pytest.raises(OSError):
            zoo.retrieve(city, run=screened.folder, out=tmp_path / "b")
        assert_frame_equal(
            zoo.retrieve(city, run=screened.folder, out=tmp_path / "b").scores, expected
        )
        assert parts == [0, 1, 1]

    def test_trends_elect_the_same(self, city, screened, whole, monkeypatch, capsys):
        monkeypatch.setattr(screen, "MIN_POSTS", 1000)
        options = {"topic": screened.folder, "every": "1w", "k": 3, "rules": ["plurality"]}
        quick, exact = (zoo.trends(city, screen=on, **options).winners for on in (True, False))
        assert capsys.readouterr().err.count("A screen chose") == 1
        assert quick["item"].equals(exact["item"])

    def test_the_forecast_allows_for_the_cache(self, city, screened, whole, monkeypatch, capsys):
        monkeypatch.setattr("zoo.relevance.forecast._pace", lambda *_: 1.0)
        corpus, cpu = zoo.PostsData(city).corpus, torch.device("cpu")
        assert f"Read {len(corpus):,} rows" in capsys.readouterr().err
        forecast(zoo.load(screened.folder), corpus, cpu, screen=False)
        assert not capsys.readouterr().err
        monkeypatch.setenv("ZOO_CACHE_GB", "0")
        for on in (True, False):
            forecast(zoo.load(screened.folder), corpus, cpu, screen=on)
        lines = capsys.readouterr().err.splitlines()
        quick, slow = (int(line.split("about ")[1].split()[0]) for line in lines)
        assert quick < slow / 2
        assert slow == pytest.approx(len(corpus) / 60, abs=1)
