"""A live run: misdated events, moderation, and repeating it."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zoo
from tests.trending.logs import DAY, log, people, winners


@pytest.mark.parametrize(("days", "accounts"), [(1, 1), (3, 3), (270, 1), (270, 8), (27_400, 1)])
def test_events_dated_ahead_lose_no_others(town, capsys, days, accounts):
    events = town.events.sort("time")
    batches = [events[start : start + 300] for start in range(0, len(events), 300)]
    ahead = (batches[1]["time"].max() - DAY) / timedelta(hours=1) + 24 * days
    stray = log((people("stray", accounts), ["#stray"], ahead))
    live = zoo.trends(batches[0], rules=["fair"]).update(pl.concat([batches[1], stray]))
    assert f"Set aside {accounts} events" in capsys.readouterr().err
    for batch in batches[2:]:
        live = live.update(batch)
        assert live.metrics["events_late"] == 0
    assert_frame_equal(live.winners, zoo.trends(pl.concat([events, stray]), rules=["fair"]).winners)
    assert live.cycles["events"].sum() + live.metrics["events_ahead"] == len(events) + accounts


def test_no_crowd_can_move_a_log_beyond_today():
    now = (datetime.now(UTC) - DAY) / timedelta(hours=1)
    result = zoo.trends(log(("abc", "x", now), (people("u", 99), "y", now + 24 * 30)))
    assert (result.metrics["events_ahead"], winners(result)) == (99, [["x"]])
    with pytest.raises(zoo.ZooError, match="Every event is over a year ahead"):
        zoo.trends(log(("abc", "x", now + 24 * 400)))


@pytest.fixture
def pushed():
    """Two days on which twelve accounts push a tag, and another day that is still open."""
    usual = [(people(item, 20), [f"#{item}"], 24 * day) for item in "xy" for day in range(3)]
    return log(
        *usual, *((people("bot", 12), ["#spam", "#x"], 24 * day + day + 1) for day in range(3))
    ).with_columns(pl.col("time") + pl.duration(seconds=pl.row_index()))


def listed(latest):
    cycles = (latest, latest["last_closed"])
    return [{w["item"] for rule in cycle["winners"].values() for w in rule} for cycle in cycles]


@pytest.mark.parametrize(
    ("flag", "lines"),
    [("--block", "SPAM\n\n"), ("--block-users", "user\n@" + "\n".join(people("bot", 12)))],
)
def test_a_block_acts_at_once_and_stays(cli, pushed, flag, lines):
    assert listed(zoo.trends(pushed, out="run").latest) == [{"#x", "#y", "#spam"}] * 2
    Path("blocked.txt").write_text(lines)
    cli("trends", "--resume=run", flag, "blocked.txt")
    assert listed(json.loads(Path("run/latest.json").read_text())) == [{"#x", "#y"}] * 2
    later = log((people("bot", 12), ["#spam"], 24 * 3), (people("x", 9), ["#x"], 24 * 3))
    assert "#spam" not in set().union(*listed(zoo.trends(later, resume="run").latest))


@pytest.mark.parametrize("model", ["neighbours", "svd:value=count"])
def test_a_blocked_account_s_earlier_events_stop_steering(pushed, model):
    def support(result):
        return result.winners.filter(cycle=result.cycles["cycle"][-1]).select(
            "rule", "item", "own", "inferred"
        )

    options = {"model": model, "k": 1, "rules": ["fair:credit=0", "stv"]}
    late = zoo.trends(pushed, **options).update(block_users=people("bot", 12))
    never = zoo.trends(pushed.filter(~pl.col("user").str.starts_with("bot")), **options)
    assert_frame_equal(support(late), support(never))
    assert late.latest["voters"] == 40


def test_repeat_replays_every_input(cli, town):
    for number, start in enumerate(range(0, 1800, 600)):
        town.events[start : start + 600].write_csv(f"{number}.csv")
    cli("trends", "0.csv", "--rules", "fair", "stv", "--out=run")
    Path("blocked.txt").write_text(pl.read_csv("run/winners.csv")["item"][0])
    cli("trends", "1.csv", "--resume=run", "--block=blocked.txt")
    cli("trends", "2.csv", "--resume=run", "--until=2024-04-01")
    cli("repeat", "run", "--out=again")
    for name in ("reasons.csv", "latest.json", "updates.jsonl"):
        assert Path("again", name).read_text() == Path("run", name).read_text()
    shutil.copy("2.csv", "1.csv")
    assert "1.csv has changed" in cli("repeat", "run", "--out=third", fails=True)


def test_resume_notices_a_replaced_topic_model(town, retrieved, tmp_path):
    topic = shutil.copytree(retrieved.folder, tmp_path / "topic")
    first = zoo.trends(town.posts[:900], topic=topic, rules=["fair"], out=tmp_path / "run")
    first = first.update(town.posts[900:1000])
    zoo.retrieve(town.posts[:200], run=retrieved.folder, top=3, out=topic, overwrite=True)
    with pytest.raises(zoo.ZooError, match="has been replaced"):
        first.update(town.posts[1000:])
