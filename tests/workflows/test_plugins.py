import io
import tomllib
from pathlib import Path

import pytest

import zoo
from tests.helpers import TINY_BERT
from zoo import registry
from zoo.simulation import Platform
from zoo.testing import PluginTests, run_checks

INSTALLED = [(kind, name) for kind in registry.KINDS for name in registry.installed(kind)]


@pytest.mark.parametrize(("kind", "name"), INSTALLED)
def test_every_installed_plugin_keeps_the_contract(request, kind, name, town, tmp_path):
    options = {}
    if name in ("bert", "transformer"):
        options = {"model": TINY_BERT, "trainable": name == "bert", "precision": "float32"}
    elif name == "glove":
        (tmp_path / "v.txt").write_text("the 1 2\nrent 3 4\n")
        options = {"vectors": str(tmp_path / "v.txt")}
    elif name == "elmo":
        options = {"weights": str(request.getfixturevalue("real_data") / "elmo/lm_weights.hdf5")}
    elif name == "chat":
        options = {"model": "m", "base_url": request.getfixturevalue("endpoint").url}
    elif name == "person":
        request.getfixturevalue("monkeypatch").setattr("sys.stdin", io.StringIO("yns"))
    elif name == "content":
        options = {"encoder": "ngram:dim=32,bits=12"}
    elif name == "factors":
        ratings = {"events": Platform(size=120, days=4).events, "value": "count"}
        fitted = zoo.fit("svd", data=ratings, trainer={"max_epochs": 1}, out=tmp_path)
        options = {"run": str(fitted.folder)}
    elif name == "experts":
        (tmp_path / "f.csv").write_text(
            "user,expert\n" + "".join(f"u{n},u{n % 30}\n" for n in range(120))
        )
        (tmp_path / "k.csv").write_text(
            "expert,topic\n" + "".join(f"u{n},t{n % 4}\n" for n in range(30))
        )
        options = {"follows": str(tmp_path / "f.csv"), "expertise": str(tmp_path / "k.csv")}
    tests = PluginTests()
    tests.kind, tests.spec = kind, {"name": name, **options}
    tests.test_keeps_the_contract()
    assert (
        all(option["help"] for option in zoo.plugins(name).found["options"]) or name == "trigrams"
    )


def test_the_checks_report_axioms_and_catch_a_cheat(install, tmp_path):
    met = {
        rule: {check.name for check in run_checks("rules", rule) if check.passed}
        for rule in ("stv", "borda")
    }
    assert "serve solid coalitions" in met["stv"] - met["borda"]
    (tmp_path / "cheat.py").write_text(
        "from zoo.elections import Rule\n"
        "class Dictator(Rule):\n"
        "    def count(self, profile, seats):\n"
        "        return next(profile.rankings()).rankings[0, :seats]\n"
    )
    install("cheat", "[zoo.rules]\ndictator = cheat:Dictator\n")
    assert "be anonymous" in zoo.check_plugin("dictator").report.finding


@pytest.mark.parametrize("kind", registry.KINDS)
def test_a_new_plugin_works_as_written(cli, install, kind):
    name = f"my_{kind}"
    folder = Path(cli("plugins", "new", kind[:-1], name)["folder"]).absolute()
    points = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    install(name, f"[zoo.{kind}]\n{name} = {points[f'zoo.{kind}'][name]}\n", folder)
    assert cli("plugins", "check", name)["passed"]
    assert pytest.main(["-q", "-p", "no:cacheprovider", "-p", "no:xdist", str(folder)]) == 0


def test_a_broken_plugin_hurts_nobody_else(cli, install, tmp_path):
    (tmp_path / "broken.py").write_text("raise RuntimeError('no licence key')")
    install("broken", "[zoo.rules]\nbad = broken:Bad\nborda = broken:Borda\n")
    assert {"name": "bad", "package": "broken 1.0"} in cli("plugins")["rules"]
    assert zoo.elect([[1, 0]], 1).winners[0].number == 2
    errors = {
        row["name"]: row["error"] for row in cli("plugins", "--load")["rules"] if "error" in row
    }
    assert "no licence key" in errors["bad"]
    assert "broken 1.0 and fairzoo" in errors["borda"]
    assert len(errors) == 2


def test_a_strangers_plugins_work_everywhere(cli, files):
    Path("a.csv").write_text("rank1,rank2\nx,y\ny,z\nz,y\n")
    assert cli("elect", "a.csv", "-k", 1, "--rule", "dowdall")["winners"][0]["name"] == "y"
    trends = cli(
        "trends",
        files / "posts.csv",
        "--rules",
        "dowdall",
        "stv",
        "--model",
        "content:encoder=trigrams",
    )
    assert "overlap/dowdall/stv" in trends["metrics"]
    data = [f"--data.posts={files}/posts.csv", f"--data.keywords={files}/keywords.txt"]
    assert cli("fit", *data, "--model.encoder", "trigrams")["metrics"]["precision/at_n"] > 0.5
    changes = [
        f"data.posts={files}/posts.csv",
        f"data.keywords={files}/keywords.txt",
        "model.encoder=[trigrams]",
        "debiasing=[none]",
        "rule={mine: {model.rules: [dowdall]}}",
        "seed_everything=[0]",
    ]
    (row,) = cli("study", "voices", *(f"--set={change}" for change in changes))["runs"]
    assert row["election/dowdall/satisfaction/red"] > 0


TALLY = """
        votes = np.zeros(profile.candidates, np.int64)
        for _, rankings, weights in profile.rankings():
            votes += sum_by(rankings[:, :1], {weights}, profile.candidates)
        return highest({total}(votes), profile, seats)
"""


@pytest.mark.parametrize(
    ("body", "broken"),
    [
        ("        return range(seats)", "follow the ballots"),
        (TALLY.format(weights="np.int64(1)", total="profile.total"), "count weights"),
        (TALLY.format(weights="weights[:, None]", total=""), "sum over processes"),
        (TALLY.format(weights="weights[:, None]", total="profile.total"), None),
    ],
    ids=["first seats", "no weights", "no total", "sound"],
)
def test_the_checks_fail_a_faulty_rule(install, tmp_path, request, body, broken):
    module = request.node.callspec.id.replace(" ", "_")
    (tmp_path / f"{module}.py").write_text(
        "import numpy as np\nfrom zoo.elections import Rule, highest, sum_by\n"
        f"class Mine(Rule):\n    def count(self, profile, seats):\n{body}"
    )
    install("faulty", f"[zoo.rules]\nfaulty = {module}:Mine\n")
    checked = zoo.check_plugin("faulty")
    assert checked.failed == bool(broken)
    assert (broken or "keeps the contract") in checked.report.finding
