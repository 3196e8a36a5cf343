import csv
import inspect
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import zoo
from tests.helpers import TINY
from zoo.cli.parser import COMMANDS, command_of
from zoo.runs.folder import read_run

BLT = '3 1\n4 1 2 0\n3 2 0\n2 3 2 1 0\n0\n"Ann"\n"Bob"\n"Cy"\n"Title"\n'


@pytest.fixture
def here(cli, files):
    for file in files.iterdir():
        Path(file.name).symlink_to(file)
    Path("a.blt").write_text(BLT)
    Path("c.yaml").write_text("{command: trends, events: events.csv, k: many}")
    Path("s.yaml").write_text("{base: {command: elect, ballots: a.blt}, tables: [{title: t}]}")
    Path("empty.csv").write_text("text\n")
    Path("nothing.txt").write_text("zebra\n")
    Path("plain.csv").write_text("user,time,text\na,2024-01-01,hello\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit missing.csv --keywords keywords.txt", "missing.csv does not exist"),
        ("audit posts.csv --keywords missing.txt", "missing.txt does not exist"),
        ("audit events.csv --keywords keywords.txt", "no column 'text'"),
        ("audit posts.csv --keywords keywords.txt --group party", "no column 'party'"),
        ("audit plain.csv --keywords keywords.txt", "--group"),
        ("audit posts.csv --keywords nothing.txt", "No keyword in nothing.txt matches"),
        ("retrieve empty.csv --keywords keywords.txt --out o", "no rows"),
        (
            "retrieve posts.csv --keywords nothing.txt --encoder ngram --out o",
            "No keyword in nothing.txt",
        ),
        ("retrieve posts.csv --keywords keywords.txt --encoder bret --out o", "Did you mean bert"),
        ("retrieve posts.csv --run users.csv --out o", "no finished relevance model"),
        ("retrieve posts.csv --out o", "--keywords"),
        ("retrieve posts.csv --keywords keywords.txt --encoder ngram --out .", "other files"),
        ("fit --config nope", "neither a file nor a shipped config"),
        ("fit --model.encoderr bert", "encoderr"),
        ("fit --data.posts posts.csv --model.encoder ngram --out o", "--data.keywords"),
        ("fit --data.batch_size many", "batch_size"),
        ("test", "--run DIR"),
        ("elect a.blt --rule stvv", "Did you mean stv"),
        ("elect a.blt --rule stv:transfer=whole", "Did you mean transfers"),
        ("elect a.blt --rule pav:depth=0", "greater than 0"),
        ("elect a.blt -k 0", "-k between"),
        ("elect a.blt -k 100000000", "-k between"),
        ("trends plain.csv --out o", "--item"),
        ("trends events.csv --every often", "15m"),
        ("trends events.csv --window 36h", "whole number of cycles"),
        ("trends events.csv --timezone Mars", "not a time zone"),
        ("trends events.csv --model svd", "--value"),
        ("trends events.csv --model content", "--text"),
        ("trends events.csv --resume o", "state.zip"),
        ("compare users.csv", "not a finished run"),
        ("repeat c.yaml --out o", "k cannot be 'many'"),
        ("study s.yaml --out o", "title, rows, columns and metrics"),
        ("retrieve posts.csv --keywords keywords.txt --devices=-1 --out o", "devices"),
        ("audit posts.csv --keywords .", ".: Is a directory. Check the path."),
        ("plugins nope", "No plugin is named"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(cli, here, command, message):
    said = cli(*command.split(), fails=True)
    assert message in said
    assert re.match(r"(Read .*\n)?zoo: ", said)
    assert not Path("o").exists()


@pytest.mark.parametrize(
    "command",
    [
        "plugins",
        "elect a.blt",
        "audit posts.csv --keywords keywords.txt",
        "trends events.csv --out o",
    ],
)
def test_light_commands_are_quiet_and_import_no_torch(here, command):
    check = (
        "import sys; from zoo.cli.main import main; assert not main(); "
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", check, *command.split()], capture_output=True, text=True
    )
    assert (done.returncode, re.sub(r"Read .*\n|Written to o\n", "", done.stderr)) == (0, "")


def test_the_output_contract(cli, here):
    elected = cli("elect", "a.blt", "--out", "elected")
    assert [(w["number"], w["name"]) for w in elected["winners"]] == [(2, "Bob")]
    assert elected["rounds"][1]["transfers"] == {"2": 2, "3": -2}
    assert Path("elected/count.csv").read_text().splitlines()[3] == "1,3,Cy,2.0,eliminated"
    cli("trends", "events.csv", "-k", 2, "--rules", "stv", "pav", "--out", "trends")
    with Path("trends/winners.csv").open() as file:
        header, first, *_ = csv.reader(file)
    assert (header, first[:3]) == (
        ["cycle", "rule", "rank", "item"],
        ["2024-03-04T00:00:00+00:00", "stv", "1"],
    )
    assert {reason["rule"] for reason in cli("why", "trends", first[3].upper())["reasons"]} == {
        "stv",
        "pav",
    }
    cli(
        "retrieve",
        "posts.csv",
        "--keywords",
        "keywords.txt",
        "--encoder",
        TINY,
        "--sample",
        500,
        "--out",
        "found",
    )
    scores = pl.read_parquet("found/scores.parquet")
    assert (dict(scores.schema), len(scores)) == (
        {"id": pl.String, "score": pl.Float64, "selected": pl.Boolean, "encoded": pl.Boolean},
        500,
    )
    cli("audit", "posts.csv", "--keywords", "keywords.txt", "--out", "audit")
    for run in ("elected", "trends", "found", "audit"):
        assert Path(run, "report.html").exists()
        cli("repeat", f"{run}/config.yaml", "--out", f"{run}2")
        assert read_run(f"{run}2")[1] == read_run(run)[1]


def test_the_selected_posts_open_in_a_spreadsheet(cli, town, retrieved):
    posts = town.posts.with_columns(id=pl.format("00{}", pl.row_index()), text="=" + pl.col("text"))
    scores = zoo.retrieve(posts, run=retrieved.folder, out="run").scores
    with Path("run/selected.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = posts.filter(scores["selected"]).select("id", "group", "'" + pl.col("text"))
    assert [(row["id"], row["group"], row["text"]) for row in rows] == expected.rows()
    assert [float(row["score"]) for row in rows] == pytest.approx(
        scores.filter("selected")["score"].to_list(), abs=1e-6
    )


def test_elections_under_different_rules_compare_side_by_side(cli, here):
    found = {rule: zoo.elect("a.blt", rule=rule, out=rule) for rule in ("plurality", "stv")}
    compared = zoo.compare(*found)
    assert dict(compared.table["rule", "satisfaction"].rows()) == {
        rule: result.metrics[f"election/{rule}/satisfaction"] for rule, result in found.items()
    }
    assert compared.report.sections[1].table.rows() == [(1, "Ann", "Bob")]


def test_why_takes_the_runs_time_zone_and_a_bare_tag(cli):
    events = pl.DataFrame({"user": ["a", "b"], "item": "#Rain", "time": "2024-03-05 10:00"})
    zoo.trends(events, every="day", timezone="America/New_York", rules=["stv"], out="run")
    (reason,) = cli("why", "run", "RAIN", "--cycle", "2024-03-05")["reasons"]
    assert (reason["cycle"], reason["item"]) == ("2024-03-05T05:00:00+00:00", "#rain")


def test_a_tilde_is_home_and_a_folder_does_not_hide_a_recipe(cli, here, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("ngram").mkdir()
    seed = f"--seed={2**32 - 1}"
    cli("retrieve", "posts.csv", "--keywords=keywords.txt", "--recipe=ngram", seed, "--out=~/a")
    cli("sample", "~/a", "--seed=-1", "--out=~/sheet.csv")
    cli("trends", "posts.csv", "--topic=~/a", "--every=1w", f"--seed={2**70}", "--out=~/b")
    cli("trends", "posts.csv", "--resume=~/b")
    assert len(cli("compare", "~/a", "~/b")["runs"]) == 2
    assert {"a", "b", "sheet.csv"} <= {path.name for path in Path("home").iterdir()}
    assert not Path("~").exists()


def test_the_demo_shows_both_promises_and_ends_with_the_next_command(tmp_path):
    result = zoo.demo(demo := tmp_path / "demo")
    metrics, recall = result.metrics, "precision/recall_selected/red"
    assert metrics[recall] > 0.8 > 0.2 > metrics[f"keywords/{recall}"]
    for measure in ("reach/red", "accounts_for_three_seats"):
        assert metrics[f"election/fair/{measure}"] > metrics[f"election/distinct/{measure}"]
    assert "zoo retrieve posts.csv" in " ".join(str(result).splitlines()[-2:])
    assert "is simulated" in (demo / "report.html").read_text()
    assert ".unfinished" not in (demo / "topic/report.html").read_text()
    assert Path(read_run(demo / "trends")[0]["topic"]).exists()


def test_labels_on_a_sample_estimate_the_truth(cli, town, retrieved):
    cli("sample", retrieved.folder, "-n", 300)
    assert "exists already" in cli("sample", retrieved.folder, fails=True)
    sheet = pl.read_csv("sheet.csv")
    assert (sheet.columns, len(sheet), sheet["label"].null_count()) == (
        ["code", "label", "text"],
        300,
        300,
    )
    gold = sheet["text"].replace_strict(dict(town.posts.select("text", "gold").rows()))
    sheet.with_columns(label=gold.replace_strict({True: " Yes", False: "no"})).write_csv(
        "a.csv", separator=";"
    )
    sheet.with_columns(label=gold.cast(int))[:50].write_excel("b.xlsx")
    found = cli("estimate", retrieved.folder, "a.csv", "b.xlsx")["metrics"]
    for name in ("precision/selected", "precision/recall_selected"):
        assert found[f"{name}:low"] <= retrieved.metrics[name] <= found[f"{name}:high"]
    assert found["labellers/alpha"] == 1
    with pytest.raises(zoo.ZooError, match="row 1: the code 'p1'"):
        zoo.estimate(retrieved.folder, pl.DataFrame({"code": ["p1"], "label": ["yes"]}))


@pytest.mark.parametrize("command", ["", "retrieve", "trends", "plugins new"])
def test_help_imports_no_workflow(command):
    check = (
        "import atexit, sys; from zoo.cli.main import main; "
        "atexit.register(lambda: print({'numpy', 'polars', 'torch'} & sys.modules.keys())); main()"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", check, *command.split(), "--help"], text=True
    )
    assert said.startswith(f"usage: zoo {command}")
    assert said.endswith("set()\n")


def test_each_workflow_is_a_command_with_its_twins_options_and_defaults():
    assert {path.stem for path in Path(zoo.__file__).parent.glob("workflows/[a-z]*.py")} == {
        *COMMANDS
    }
    for name in COMMANDS:
        derived = {p.name: p.default for p in command_of(name, []).twin.parameters}
        for parameter in inspect.signature(getattr(zoo, name)).parameters.values():
            if parameter.default is not parameter.empty:
                assert derived[parameter.name] == parameter.default
    assert "(default: 0.99)" in " ".join(command_of("audit", []).parser.format_help().split())
