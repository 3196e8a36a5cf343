"""Files as an earlier release wrote them, on simulated data. They are never written again."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import zoo
from zoo.trending.saved import load_ledger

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
    events = pl.DataFrame({"user": ["u1", "u2"], "item": "#new", "time": "2024-03-20"})
    resumed, before = zoo.trends(events, resume=tmp_path), load_ledger(folder)[1]
    assert resumed.winners.head(len(before.winners)).equals(before.winners)
    assert resumed.latest["winners"]["stv"][0]["item"] == "#new"
    assert resumed.latest["voters"] > 20
