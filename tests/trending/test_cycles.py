import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zoo
from tests.trending.logs import log, winners
from zoo.simulation import Platform
from zoo.simulation.wording import DISLIKED


def test_a_few_loud_accounts_win_only_the_raw_count():
    town = Platform(days=8)
    result = zoo.trends(town.events, users=town.users, truth=town.true_rankings(30))
    assert set(result.winners.filter(item=DISLIKED)["rule"]) == {"weighted"}
    assert result.metrics["preferences/kendall_tau"] > 0.15
    assert (result.cycles["voters"] > 1.5 * result.cycles["active"])[-1]
    stv = result.winners.filter("reached_quota", rule="stv").join(result.cycles, on="cycle")
    assert (stv["own"] + stv["inferred"] + stv["transferred"] >= stv["voters"] // 11 + 0.999).all()
    assert (stv["own"] <= stv["users"]).all()


@pytest.mark.parametrize(
    "options", [{}, {"window": "3d", "nominate": "jump", "candidates": 30, "sample": 200}]
)
def test_order_live_updates_and_the_future_change_nothing(town, tmp_path, options):
    events = town.events
    whole = zoo.trends(events, users=town.users, **options)
    shuffled = zoo.trends(
        events.sample(fraction=1, shuffle=True, seed=0), users=town.users, **options
    )
    first = zoo.trends(events[:700], users=town.users, out=tmp_path, **options)
    assert first.cycles["provisional"].to_list()[-2:] == [False, True]
    closed = pl.col("cycle") < first.cycles["cycle"][-1]
    assert_frame_equal(first.winners.filter(closed), whole.winners.filter(closed))

    second = first.update(events[:1500])  # the first 700 again, by mistake
    assert second.metrics["events_late"] + second.metrics["events_repeated"] == 700
    in_memory = zoo.trends(events[:900], users=town.users, **options).update(events[900:])
    for same in (shuffled, zoo.trends(events[1500:], resume=tmp_path), in_memory):
        assert_frame_equal(same.winners, whole.winners)
        assert same.metrics == pytest.approx(whole.metrics)
    assert json.loads((tmp_path / "latest.json").read_text()) == whole.latest


def test_until_closes_a_cycle_and_later_events_in_it_are_late():
    result = zoo.trends(log(("abc", "x", 1)), until="2024-03-05")
    assert result.cycles["provisional"].to_list() == [False]
    later = result.update(log(("cde", "y", 2)))
    assert (later.metrics["events_late"], winners(later)) == (3, [["x"]])


def test_a_live_run_takes_empty_updates_and_new_users(tmp_path):
    zoo.trends(log(("abd", "x", 1)), out=tmp_path / "run")
    (tmp_path / "none.csv").write_text("user,item,time\n")
    users = pl.DataFrame({"user": ["c"]})
    closed = zoo.trends(
        tmp_path / "none.csv", resume=tmp_path / "run", until="2024-03-05", users=users
    )
    assert closed.cycles.select("provisional", "abstentions").rows() == [(False, 1)]
    with pytest.raises(zoo.ZooError, match="Leave out --k"):
        zoo.trends(tmp_path / "none.csv", resume=tmp_path / "run", k=3)


def test_cycles_follow_the_wall_clock_across_summer_time():
    events = log(("ab", "x", 5 * 24 + 12), ("ab", "x", 6 * 24 + 12), ("ab", "x", 7 * 24 + 4.5))
    starts = zoo.trends(events, timezone="America/New_York").cycles["cycle"]
    assert [f"{start:%d %H}" for start in starts] == ["09 05", "10 05", "11 04"]
    assert zoo.trends(events, every="1w").cycles["cycle"].dt.weekday().to_list() == [1, 1]
    assert (
        zoo.trends(log(("ab", "x", 1.3)), every="15m").latest["cycle"]
        == "2024-03-04T01:15:00+00:00"
    )
    assert (
        zoo.trends(log(("ab", "x", 1.3)), every="1h", timezone="Asia/Kolkata")
        .latest["cycle"]
        .endswith("00:30:00+00:00")
    )


def test_gaps_and_uncontested_cycles():
    result = zoo.trends(
        log(("a", "x", -54 * 365 * 24), ("abc", "xyz", 1), ("abc", ["#X", "#x"], 100)),
        k=2,
        every="1h",
    )
    assert result.cycles["contested"].to_list() == [False, True, False]
    assert winners(result)[-1] == ["#x"]
    assert result.metrics["cycles_contested"] == 1
    assert len(zoo.trends(log(("ab", "x", 1), ("ab", "x", 200)), window="3d").cycles) == 4


def test_nomination(tmp_path):
    flood = [f"spam{n}" for n in range(500)]
    events = log(
        ("abcdef", "x", 1),
        ("abcde", "x", 25),
        ("ghi", "y", 25),
        ("s", "z", 25),
        ("tuvw", flood, 25),
    )
    assert set(winners(zoo.trends(events, candidates=2, out=tmp_path))[-1]) == {"x", "y"}
    assert winners(zoo.trends(events, candidates=1, nominate="jump"))[-1] == ["y"]
    assert "fewer than 3 accounts" in zoo.why(tmp_path, "z").reasons[0]["reason"]
    assert "Elected" in zoo.why(tmp_path, "x", "2024-03-04 12:00").reasons[0]["reason"]


def test_the_electorate_is_the_listed_and_the_recently_seen():
    events = log(("abc", "x", 1), ("de", "x", 24 * 5))
    users = pl.DataFrame({"user": ["e", "never"]})
    assert zoo.trends(events, users=users).cycles.select("voters", "abstentions").row(-1) == (5, 1)
    assert zoo.trends(events, horizon="2d").cycles["voters"][-1] == 2
    assert zoo.trends(events, sample=3).cycles["voters"][-1] == 3


def test_demographics_overlap_and_a_platforms_list():
    users = pl.DataFrame({"user": [*"abcdef"], "gender": [*"ffffmm"]})
    events = log(("abcd", "x", 1), ("def", "y", 1), ("aef", "z", 1))
    metrics = zoo.trends(
        events, k=1, users=users, rules=["weighted"], platform=log(("p", ["new"], 3))
    ).metrics
    assert metrics["election/weighted/demographic_bias/gender"] == pytest.approx(
        np.hypot(1 / 3, 1 / 3)
    )
    assert [metrics[f"election/weighted/under_represented/gender/{g}"] for g in "fm"] == [0, 1]
    assert metrics["overlap/weighted/platform"] == 0


def test_hidden_coverage_cannot_see_what_is_hidden(town):
    metrics = zoo.trends(town.events, users=town.users, rules=["stv"], hide=0.8, draws=2).metrics
    in_full = zoo.trends(town.events, rules=["approval:depth=1"]).winners
    events = town.events.with_columns(cycle=pl.col("time").dt.truncate("1d"))
    covered = events.join(in_full, on=["cycle", "item"]).n_unique(
        ["cycle", "user"]
    ) / events.n_unique(["cycle", "user"])
    assert 0.1 < metrics["election/distinct_users/coverage"] < covered
    gain = metrics["election/stv/coverage/red"] - metrics["election/distinct_users/coverage/red"]
    assert metrics["election/stv/coverage_gain/red"] == pytest.approx(gain)
    assert (
        metrics["election/stv/coverage_gain/red:low"]
        < gain
        < metrics["election/stv/coverage_gain/red:high"]
    )


def test_a_topic_keeps_out_a_tag_that_is_mostly_used_elsewhere(town, retrieved):
    on_topic = town.posts.filter(retrieved.scores["selected"]).head(30)
    elsewhere = town.posts.filter(~retrieved.scores["selected"]).head(400)
    tagged = pl.concat([on_topic, elsewhere]).with_columns(item=pl.lit("#covid19"))
    posts = pl.concat([town.posts.with_columns(town.events["item"]), tagged])
    result = zoo.trends(posts, topic=retrieved.folder, every="2w")
    assert "#covid19" in set(zoo.trends(posts, every="2w").winners["item"]) - set(
        result.winners["item"]
    )
    assert (result.winners.join(town.tags, on="item")["topic"] == "housing").mean() > 0.8
