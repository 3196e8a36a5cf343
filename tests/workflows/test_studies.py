import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

import zoo
from zoo.reports.comparison import Finished, comparison_report, comparison_table, pareto_front
from zoo.runs import read_run


def test_a_study_survives_a_failing_cell_and_skips_finished_ones(files, tmp_path, capsys):
    base = {
        "command": "trends",
        "events": str(files / "events.csv"),
        "rules": ["stv"],
        "sample": 60,
        "k": 1,
    }
    plan = {"base": base, "grid": {"model": ["neighbours", "nope"], "seed": [0, 1]}}
    (tmp_path / "plan.yaml").write_text(yaml.safe_dump(plan))
    first = zoo.study(tmp_path / "plan.yaml", out=tmp_path / "out")
    assert first.failed == ("nope 0", "nope 1")
    assert first.table["run", "seeds"].rows() == [("model=neighbours", 2)]
    assert zoo.compare(tmp_path / "out").table.equals(first.table)
    assert r"$\pm$" in (tmp_path / "out/comparison.tex").read_text()
    assert first.table["election/stv/satisfaction:sd"][0] > 0
    assert "No preference is named" in (tmp_path / "out/report.html").read_text()
    capsys.readouterr()
    again = zoo.study(
        tmp_path / "plan.yaml", out=tmp_path / "out", overrides=["model=[neighbours]"]
    )
    assert again.table.equals(first.table)
    assert "Cell" not in capsys.readouterr().err


def test_compare_shows_what_differs(cli, files, town):
    for name, options in (("a", {"seed": 0}), ("b", {"seed": 1}), ("c", {"k": 3})):
        zoo.trends(files / "events.csv", rules=["stv"], sample=60, out=f"runs/{name}", **options)
    compared = cli("compare", "runs", "--out", "table")
    assert [(row["run"], row["k"], row["seeds"]) for row in compared["runs"]] == [
        ("a", "10", 2),
        ("c", "3", 1),
    ]
    assert "different data" not in compared["finding"]
    scores = [read_run(f"runs/{name}")[1]["election/stv/satisfaction"] for name in "ab"]
    assert pl.read_csv("table/comparison.csv")["election/stv/satisfaction:sd"][0] == pytest.approx(
        np.std(scores, ddof=1)
    )
    assert "±" in Path("table/comparison.md").read_text()
    zoo.trends(town.events[:900], rules=["stv"], sample=60, out="other")
    assert "different data" in cli("compare", "runs/a", "other")["finding"]


def test_only_options_that_tell_runs_apart_are_columns():
    encoders = [
        {"name": "a", "dim": 1, "x": 0},
        {"name": "a", "dim": 2, "x": 0},
        {"name": "b", "y": 1},
    ]
    runs = [
        Finished(f"run{at}-{seed}", {"encoder": encoder, "seed": seed}, "", {})
        for at, encoder in enumerate(encoders)
        for seed in (0, 1)
    ]
    assert comparison_table(runs, None)[0].rows() == [
        ("run0", "a", "1", 2),
        ("run1", "a", "2", 2),
        ("run2", "b", None, 2),
    ]


@pytest.mark.parametrize(("other", "is_noise"), [(0.69, True), (0.5, False)])
def test_a_lead_within_the_spread_is_called_so(other, is_noise):
    runs = [
        Finished(f"{name}-{seed}", {"encoder": name}, "", {"precision/at_n": mean + seed / 10})
        for name, mean in (("a", 0.7), ("b", other))
        for seed in (0, 1)
    ]
    finding = comparison_report(runs, *comparison_table(runs, None)).finding
    assert "is 0.750, for a" in finding
    assert ("b is within the spread" in finding) == is_noise


def test_the_pareto_front():
    bias, precision = np.array([0.1, 0.2, 0.2, 0.3, 0.1]), np.array([0.5, 0.7, 0.6, 0.7, 0.5])
    assert pareto_front(bias, precision).tolist() == [True, True, False, False, True]


@pytest.mark.slow
def test_a_cell_runs_again_when_anything_it_names_changes(cli, files, install, retrieved, capsys):
    rule = Path(cli("plugins", "new", "rule", "mine")["folder"], "zoo_mine.py").rename(
        "zoo_mine.py"
    )
    install("mine", "[zoo.rules]\nmine = zoo_mine:MyMine\n")
    shutil.copytree(retrieved.folder / "model", "topic")
    Path("truth.csv").write_text("user,item,rank\nu1,#a,1\n")
    Path("platform.csv").write_text("time,item\n2024-03-04,#a\n")
    Path("unrelated.csv").write_text("a")
    base = {"command": "trends", "events": str(files / "posts.csv"), "rules": ["mine:places=2"]}
    base |= {"every": "1w", "truth": "truth.csv", "platform": "platform.csv", "topic": "topic"}
    Path("plan.yaml").write_text(yaml.safe_dump({"base": base}))

    def runs_after_a_change_to(path):
        with Path(path).open("a") as file:
            file.write("\n")
        capsys.readouterr()
        assert not zoo.study("plan.yaml", out="out").failed
        return "Cell 1" in capsys.readouterr().err

    changed = [
        "unrelated.csv",
        "unrelated.csv",
        rule,
        "truth.csv",
        "platform.csv",
        "topic/model.json",
    ]
    assert [*map(runs_after_a_change_to, changed)] == [True, False, True, True, True, True]
