"""A dislike is no vote."""

import numpy as np
import polars as pl
import pytest

import zoo
from tests.trending.logs import log, people, winners
from zoo import registry
from zoo.elections import FactorProfile, OwnVotes

RULES = list(registry.installed("rules"))


def rated(*rows):
    """Rows of (users, items, hours, rating)."""
    return pl.concat(log(row[:3]).with_columns(value=float(row[3])) for row in rows)


@pytest.mark.parametrize("model", [None, "neighbours", "nmf"])
@pytest.mark.parametrize(("low", "high"), [(1, 5), (-1, 1), (0, 1), (4, 9)])
def test_sixty_dislikes_lose_to_forty_likes(model, low, high):
    events = rated(
        (people("a", 60), "x", 1, low),
        (people("b", 40), "y", 1, high),
        (people("c", 5), "x", 1, high),
    )
    result = zoo.trends(events, k=1, model=model, rules=RULES)
    assert result.winners["item"].to_list() == ["y"] * len(RULES)


def test_a_later_dislike_takes_a_vote_back_and_is_remembered():
    events = rated(
        (people("a", 9), "x", 1, 5),
        (people("a", 9), "x", 2, 1),
        ("bcd", "x", 25, 5),
        ("efgh", "y", 25, 4),
    )
    result = zoo.trends(events, k=1, window="2d", rules=["fair", "weighted", "stv"])
    assert result.winners["item"].to_list() == ["y"] * 3


@pytest.mark.parametrize("small", [0, 2**20])
def test_a_dislike_leaves_the_ballot(monkeypatch, small):
    monkeypatch.setattr("zoo.elections.factors.SMALL_ENTRIES", small)
    rng = np.random.default_rng(0)
    voters, items = rng.normal(size=(50, 3)), rng.normal(size=(9, 3))
    ratings = rng.choice([0, 1, 5], (50, 9), p=[0.7, 0.2, 0.1])
    own = OwnVotes.of_ratings(50, *ratings.nonzero(), ratings[ratings > 0].astype(float))
    profile = FactorProfile(voters, items, own=own)
    (_, sorted_out, _), top = next(profile.rankings()), profile.top(9)
    places = next(profile.positions(range(9)))[1]
    for row, ballot in enumerate(top):
        kept = ballot[ballot >= 0]
        assert sorted(kept) == np.flatnonzero(ratings[row] != 1).tolist()
        assert kept.tolist() == sorted_out[row][sorted_out[row] >= 0].tolist()
        assert (places[row][ratings[row] == 1] == profile.lengths[row]).all()
        assert profile.lengths[row] == len(kept)


def test_values_that_are_no_ratings_and_a_scale_that_changes(capsys):
    seconds = rated(("abc", "x", 1, 2), ("de", "x", 1, 600))
    assert winners(zoo.trends(seconds)) == [["x"]]
    assert "read as amounts" in capsys.readouterr().err
    assert not winners(zoo.trends(seconds, neutral=300))
    stars = zoo.trends(rated(("abc", "x", 1, 5), ("d", "x", 1, 2)))
    with pytest.raises(zoo.ZooError, match="with --neutral"):
        stars.update(rated(("e", "x", 2, 9)))


@pytest.mark.parametrize("name", ["brexit", "electoral_reform", "taxes", "uber"])
def test_no_rule_s_first_winner_is_rejected_in_a_real_consultation(real_data, name):
    votes, items = (
        real_data / f"activity/polis/{name}_{end}" for end in ("votes.parquet", "items.csv")
    )
    result = zoo.trends(votes, items=items, every="all")
    net = pl.read_parquet(votes).group_by(pl.col("item").cast(pl.String)).agg(pl.sum("value"))
    first = result.winners.filter(rank=1).join(net, "item")
    assert (len(result.cycles), len(first)) == (1, 6)
    assert (first["value"] > 0).all()
    assert first["title"].null_count() == 0


def test_movielens_with_titles(real_data, cli):
    folder = real_data / "activity/ml-latest-small"
    columns = ["--user=userId", "--item=movieId", "--value=rating"]
    cli(
        "trends",
        folder / "ratings.csv",
        "--items",
        folder / "movies.csv",
        "--every=all",
        *columns,
        "--out=run",
    )
    won = pl.read_csv("run/winners.csv")
    means = pl.read_csv(folder / "ratings.csv").group_by(item="movieId").agg(pl.mean("rating"))
    assert won.join(means, "item")["rating"].min() > 3.5
    assert "Shawshank Redemption, The (1994)" in won.filter(rule="fair")["title"]
