import json
import re
import struct
from pathlib import Path

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import zoo
from tests.helpers import TINY
from zoo.runs.folder import is_finished

BLOCK, HEADER = 32_768, 7


def records(path):
    """An offline run is a header, then records in LevelDB's log framing."""
    data, at, payload = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        payload += data[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # whole, or the last piece
            yield Record.FromString(payload)
            payload = b""


def offline_runs():
    runs = []
    for path in sorted(Path("wandb").glob("offline-run-*/*.wandb")):
        found = list(records(path))
        run = next(record.run for record in found if record.HasField("run"))
        logged = {
            item.key or item.nested_key[0] for record in found for item in record.history.item
        }
        everything = b"".join(
            file.read_bytes()
            for file in path.parent.rglob("*")
            if file.is_file() and file.suffix != ".png"
        )
        runs.append((run, logged, everything))
    return runs


@pytest.fixture(autouse=True)
def fresh_wandb(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staged"))
    wandb.teardown()
    yield
    wandb.teardown()


def test_a_recipes_logger_gets_all_three_kinds_of_metric_and_nothing_private(cli, town):
    posts = town.posts.with_columns(
        user="secret-" + town.posts["user"], text="Confidential " + town.posts["text"]
    )
    logger = {
        "class_path": "lightning.pytorch.loggers.WandbLogger",
        "init_args": {"project": "p", "tags": ["t"]},
    }
    trainer = {"logger": logger, "max_epochs": 2, "log_every_n_steps": 1}
    zoo.fit(
        "joint",
        data={"posts": posts, "keywords": ["rent", "tenant"]},
        model={"encoder": TINY},
        trainer=trainer,
        out="a",
    )
    zoo.retrieve(posts, run="a", out="b", wandb="p")
    (run, logged, sent), (_, retrieval, also_sent) = sorted(
        offline_runs(), key=lambda found: found[0].display_name
    )
    assert (run.project, run.tags) == ("p", ["t"])
    assert logged >= {"precision/at_n", "bias/excess", "election/stv/satisfaction", "loss/group"}
    assert logged >= {"tables/winners_by_rule", "plots/overlap_between_rules"}
    assert "precision/at_n_low" in retrieval
    assert not any(re.search("[:= ]", name) for name in logged | retrieval)
    assert "tables/who_is_selected" in retrieval
    provenance = next(
        json.loads(item.value_json) for item in run.config.update if item.key == "provenance"
    )
    assert provenance["data"] and provenance["versions"]["zoo-example"]
    assert not any(word in sent + also_sent for word in (b"secret-", b"Confidential"))


def test_resuming_continues_the_run_and_a_study_shares_a_group(cli, town, files):
    zoo.trends(town.events[:800], out="live", wandb="p").update(town.events[800:], wandb="p")
    assert len({run.run_id for run, *_ in offline_runs()}) == 1
    Path("plan.yaml").write_text(
        f"base: {{command: audit, posts: {files}/posts.csv, keywords: [rent]}}\ngrid: "
        f"{{confidence: [0.9]}}"
    )
    cli("study", "plan.yaml", "--out", "mine", "--wandb", "p")
    grouped = {run.job_type: logged for run, logged, _ in offline_runs() if run.run_group == "mine"}
    assert set(grouped) == {"study", "audit"}
    assert "tables/keyword_lean" in grouped["audit"]


def test_without_a_key_it_goes_offline_and_a_failure_costs_nothing(
    town, monkeypatch, capsys, tmp_path
):
    modes = []

    def failing_init(mode, **_):
        modes.append(mode)
        raise RuntimeError("the service is down")

    zoo.trends(town.events[:300], out="a", wandb="p")
    assert "wandb sync" in capsys.readouterr().err
    monkeypatch.setattr(wandb, "init", failing_init)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    for name in ("WANDB_MODE", "WANDB_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    zoo.fit("ngram", data={"sample": 300}, out="b", wandb="p")
    zoo.trends(town.events[:300], out="not asked")
    assert modes == ["offline"]
    assert is_finished(Path("b"))
    assert "the service is down" in capsys.readouterr().err


@pytest.mark.parametrize(("offline", "mode"), [(True, "offline"), (False, "online")])
def test_a_loggers_offline_holds_for_a_user_who_is_logged_in(monkeypatch, offline, mode):
    modes = []

    def unreachable_init(mode, **_):
        modes.append(mode)
        raise RuntimeError("no test may reach the service")

    monkeypatch.setattr(wandb, "init", unreachable_init)
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: True)
    monkeypatch.delenv("WANDB_MODE")
    logger = {"class_path": "WandbLogger", "init_args": {"offline": offline}}
    zoo.fit("ngram", data={"sample": 300}, trainer={"logger": logger, "max_epochs": 1})
    assert modes == [mode]
