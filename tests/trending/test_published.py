"""The published list: whom it reaches, and what it takes to capture it."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import zoo
from benchmarks import capture, scoreboard
from tests.trending.logs import log, people, winners
from zoo_plugins.rules.backing import Backing


@pytest.mark.parametrize("seed", range(20))
def test_backing_is_halls_condition_on_every_set_of_seats(seed):
    rng = np.random.default_rng(seed)
    first, price = sorted(rng.integers(1, 8, 2).tolist())
    backing, seated = Backing(30, first, price), []
    for _ in range(10):
        backers = set(rng.choice(rng.integers(8, 30), rng.integers(1, 9), replace=False).tolist())
        affordable = all(
            len(backers.union(*others)) >= first + size * price
            for size in range(len(seated) + 1)
            for others in combinations(seated, size)
        )
        assert backing.admit(np.array([*backers])) == affordable
        seated += [backers] * affordable


def test_it_reaches_more_than_counting_on_the_real_log(real_data):
    events = scoreboard.hashtags()
    result = zoo.trends(events, rules=["fair", "distinct"], until=scoreboard.END)
    ours, theirs = (
        scoreboard.reach(events, result.winners.filter(rule=r)) for r in ("fair", "distinct")
    )
    assert theirs["reach"] == pytest.approx(0.551, abs=0.003)
    assert ours["reach"] > 0.565
    assert ours["red"] > 0.48
    assert ours["red, weekly"] > 0.8


def test_capture_on_the_real_log(real_data):
    day = capture.Day(capture.DAYS[3])
    fewest = day.fewest(capture.Attack(seeded=True))
    assert fewest["fair"] >= fewest["distinct"] > fewest["stv"]
    for attack in capture.ATTACKS.values():
        for tags in (3, 10):
            assert day.seats(attack, day.active // 6, people("#pushed", tags))["fair"] <= 2


def test_a_seat_stays_empty_rather_than_go_to_a_bloc_that_has_had_its_share(tmp_path):
    crowd = [(people(item, 100), item, 1) for item in "xyz"]
    bloc = [(people(f"bot{n}-", 7), [f"spam{n}"], 1) for n in range(7)]
    for attack in (bloc, [(people("bot", 49), people("spam", 7), 1)]):
        result = zoo.trends(log(*crowd, *attack), out=tmp_path, overwrite=True)
        assert len(winners(result, "distinct")[0]) == 10
        assert sorted(winners(result, "fair")[0][:3]) == ["x", "y", "z"]
        assert len(winners(result, "fair")[0]) <= 5
    loser = min({*people("spam", 7)} - {*winners(result, "fair")[0]})
    assert "had their share" in zoo.why(tmp_path, loser).reasons[0]["reason"]
    assert result.latest["published"] == result.winners["rule"][0] == "fair"


def test_a_group_that_is_passed_over_is_served_later():
    days = [
        row
        for day in range(6)
        for row in ((people("a", 60), "x", 24 * day), (people("b", 40), "y", 24 * day))
    ]
    seeded = log((people("c", 30), "y", -24), *days)  # y has had more accounts than x has in a day
    assert {"x", "y"} == {item for (item,) in winners(zoo.trends(seeded, k=1), "fair")[1:]}
    without = zoo.trends(seeded, k=1, rules=["fair:credit=0"])
    assert winners(without, "fair:credit=0")[1:] == [["x"]] * 6


def test_a_quiet_hour_leans_on_earlier_ones_and_one_account_takes_one_seat():
    busy = [(people(f"u{n}-", 30 - n), [f"tag{n}"], 1) for n in range(20)]
    lone = ("z", [f"tag{n}" for n in range(10, 20)] + people("new", 10), 2)
    result = zoo.trends(log(*busy, lone), every="1h", until="2024-03-04 03:00")
    before, after = map(set, winners(result, "fair"))
    assert len(after) == 10
    assert len(after - before) <= 1
    assert not result.winners["item"].str.starts_with("new").any()


def test_the_floor_counts_accounts_of_the_past_week_under_every_rule():
    def elected(days, **options):
        events = log(("ab", "x", 0), ("c", "x", 24 * days))
        return set(zoo.trends(events, until="2024-04-01", **options).winners["rule"])

    assert len(elected(6)) == len(elected(9, window="10d")) == len(elected(9, min_accounts=2)) == 6
    assert not elected(7)


def test_tags_of_one_story_share_a_seat():
    events = log(
        (people("a", 30), ["#court", "#nominee"], 1),
        (people("b", 20), ["#covid19"], 1),
        (people("c", 20), ["#covid_19"], 1),
        (people("d", 20), ["#hearing"], 1),
        (people("e", 20), ["#other"], 1),
    )
    items = pl.DataFrame({"item": ["#Court", "#nominee", "#hearing"], "story": "court"})
    assert len(winners(zoo.trends(events), "fair")[0]) == 4
    assert len(winners(zoo.trends(events, items=items), "fair")[0]) == 3


def test_rising_leaves_out_what_is_always_there():
    usual = [(people("a", 20), "x", 24 * day) for day in range(5)]
    events = log(*usual, (people("a", 6), "y", 24 * 4))
    for rule in ("fair", "distinct"):
        assert winners(zoo.trends(events, rising=True), rule) == [["x"], ["y"]]


def test_the_report_and_why_rest_on_what_people_did(tmp_path):
    users = pl.DataFrame({"user": [*"abcdefgh"], "group": ["blue"] * 5 + ["red"] * 3})
    events = log(("abcf", "x", 1), ("deg", "y", 1), ("h", "z", 1), ("abcdefgh", "w", 25))
    result = zoo.trends(events, users=users, k=1, out=tmp_path)
    assert result.metrics["election/fair/reach"] == 12 / 16
    assert result.metrics["election/fair/reach/red"] == 4 / 6
    assert "reached 75.0%" in result.report.finding
    assert "at least 5 accounts" in result.report.finding
    assert result.report.sections[0].table.rows() == [(1, "x", "x")]  # the closed cycle's
    fair = zoo.why(tmp_path, "x", "2024-03-04").reasons[0]
    assert (fair["own"], fair["inferred"], fair["groups"]) == (4, 0, {"blue": 3, "red": 1})


@pytest.mark.parametrize("source", ["events", "users"])
def test_each_segment_gets_the_list_that_it_would_alone(town, tmp_path, source):
    users = town.users.select("user", region=pl.col("group").str.to_uppercase())
    events = town.events.join(users, "user", maintain_order="left")
    given = {"events": events} if source == "events" else {"events": town.events, "users": users}
    options = {"rules": ["fair", "stv"], "k": 3}
    first = zoo.trends(
        **given | {"events": given["events"][:900]}, by="region", out=tmp_path, **options
    )
    result = first.update(given["events"][900:], until="2024-04-01")
    for name in ("BLUE", "RED"):
        alone = zoo.trends(events.filter(region=name), until="2024-04-01", **options)
        assert result.winners.filter(region=name).drop("region").equals(alone.winners)
        assert result.latest["segments"][name]["winners"] == alone.latest["winners"]
    assert pl.read_csv(tmp_path / "winners.csv").columns[-1] == "region"
    assert zoo.why(tmp_path, alone.winners["item"][-1], segment="red").reasons
    with pytest.raises(zoo.ZooError, match="have a column 'lang'"):
        zoo.trends(events, by="lang")


@pytest.mark.parametrize("model", ["neighbours", "svd"])
def test_trust_scales_how_far_an_account_steers_others(model):
    habits = [(people("u", 40), "ab", 0), (people("bot", 12), "ab", 0)]
    today = [(people("bot", 12), "x", 24), (people("u", 4), "y", 24)]
    events = log(*habits, *today)
    if model == "svd":
        events = events.with_columns(
            value=pl.col("item").replace_strict({"x": 5.0, "y": 4.8}, default=4.0)
        )

    def first(trust):
        users = pl.DataFrame({"user": people("bot", 12), "trust": trust})
        return winners(zoo.trends(events, users=users, model=model, k=1))[-1]

    assert (first(1.0), first(0.0)) == (["x"], ["y"])
    with pytest.raises(zoo.ZooError, match=r"user 'bot0'.*from 0 to 1"):
        first(4.0)
