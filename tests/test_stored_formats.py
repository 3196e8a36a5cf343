"""Files as an earlier release wrote them, on simulated data. They are never written again."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import zoo
from zoo.runs import read_run
from zoo.trending.saved import load_ledgers

STORED = sorted(Path(__file__).parent.glob("stored/format-*"))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_saved_model_gives_its_scores(folder, tmp_path):
    expected = pl.read_csv(folder / "scores.csv")
    found = zoo.retrieve(expected, run=folder / "model", out=tmp_path).scores
    assert found["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-5)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_trends_state_resumes(folder, tmp_path):
    for name in ("state.zip", "config.yaml"):
        shutil.copy(folder / name, tmp_path)
    (tmp_path / ".run").write_text("state.zip\nconfig.yaml")
    events = pl.DataFrame({"user": ["u1", "u2"], "item": "#new", "time": "2024-03-07"})
    resumed = zoo.trends(events, resume=tmp_path)
    before = load_ledgers(folder)[1][None]
    assert resumed.winners.head(len(before.winners)).equals(before.winners)
    assert resumed.latest["winners"]["stv"][0]["item"] == "#new"
    assert resumed.latest["voters"] > 20
    old = before.winners["item"][1]  # its earlier users still count towards the floor
    again = zoo.trends(events[:1].with_columns(item=pl.lit(old)), resume=tmp_path)
    assert {winner["item"] for winner in again.latest["winners"]["stv"]} == {"#new", old}


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    """Whole run folders, with the posts, ratings and label sheet that they were made from."""
    monkeypatch.chdir(shutil.copytree(request.param / "folders", tmp_path / "stored"))


def assert_same_metrics(found, run):
    """Intervals aside; the probe, which now sees the lexicon too; and the elections, in which a
    dislike is no vote and an item needs three accounts."""
    changed = ":(low|high)$|probe|^election|^overlap|contested"
    expected = read_run(run)[1]
    names = {name for name in found.keys() & expected.keys() if not re.search(changed, name)}
    assert names & {"precision/at_n", "preferences/rmse"}
    assert {name: found[name] for name in names} == pytest.approx(
        {name: expected[name] for name in names}, abs=1e-4
    )


@pytest.mark.parametrize("run", ["fit", "joint", "svd"])
def test_a_fit_and_its_checkpoint_give_their_metrics(stored, run):
    checkpoint = f"{run}/checkpoints/last.ckpt"
    assert_same_metrics(zoo.test(run=run).metrics, run)
    assert_same_metrics(zoo.test(f"{run}/config.yaml", ckpt_path=checkpoint).metrics, run)
    assert_same_metrics(zoo.repeat(run, out="again").metrics, run)
    longer = zoo.fit(
        f"{run}/config.yaml", ckpt_path=checkpoint, trainer={"max_epochs": 4}, out="on"
    )
    assert torch.load(longer.folder / "checkpoints/last.ckpt")["epoch"] == 3
    with pytest.raises(zoo.ZooError, match="has seen"):
        zoo.test(run=run, data={"val_share": 0.5})


@pytest.mark.parametrize(("run", "module"), [("fit", "RelevanceModule"), ("joint", "JointModule")])
def test_a_model_and_its_checkpoint_give_their_scores(stored, run, module):
    expected, texts = (
        pl.read_parquet(f"{run}_scores.parquet"),
        pl.read_parquet("posts.parquet")["text"],
    )
    assert_frame_equal(
        zoo.predict(run=run, out="again").scores.drop("encoded"), expected, abs_tol=1e-5
    )
    loaded = getattr(zoo, module).load_from_checkpoint(f"{run}/checkpoints/last.ckpt")
    for model in (loaded, zoo.load(run), zoo.load("again")):
        assert model(texts).tolist() == pytest.approx(expected["score"].to_list(), abs=1e-5)


def test_a_retrieval_its_sheet_and_factors_give_their_results(stored):
    expected = json.loads(Path("expected.json").read_text())
    again = zoo.repeat("retrieve", out="again")
    assert_frame_equal(
        again.scores.drop("encoded"), pl.read_parquet("retrieve/scores.parquet"), abs_tol=1e-4
    )
    assert_same_metrics(again.metrics, "retrieve")
    estimated, then = zoo.estimate("retrieve", "sheet.csv").metrics, expected["estimate"]
    for name in (name for name in then if ":" not in name):
        if name.startswith("topic/share/"):  # it now draws on the groups' known sizes
            assert then[f"{name}:low"] <= estimated[name] <= then[f"{name}:high"]
        else:
            assert estimated[name] == pytest.approx(then[name])
    assert [winner.name for winner in zoo.elect("svd/factors.npz", 3).winners] == expected["elect"]
    assert len(zoo.compare("retrieve", "fit", "joint", "again").table) >= 3


def test_what_the_scaffolds_of_the_last_release_import_is_there():
    from zoo.hashing import Keys
    from zoo.relevance import HeadShape, Setting

    assert (Keys, Setting) == (zoo.support.Keys, HeadShape)
