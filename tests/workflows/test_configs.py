"""Every shipped config through the real command line, with tiny models and little data."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from tests.helpers import TINY_BERT
from zoo import registry
from zoo.support.serial import read_yaml

ROOT = Path(__file__).parents[2]


@pytest.fixture
def small_encoder(request, tmp_path):
    def shrink(spec):
        spec = {"name": spec} if isinstance(spec, str) else spec
        if spec["name"] == "glove":
            (tmp_path / "v.txt").write_text("the 1 2\nrent 3 4\n")
            return spec | {"vectors": str(tmp_path / "v.txt"), "hidden": 8}
        if spec["name"] == "elmo":
            return spec | {
                "weights": str(request.getfixturevalue("real_data") / "elmo/lm_weights.hdf5"),
                "hidden": 8,
            }
        return spec if spec["name"] == "ngram" else spec | {"model": TINY_BERT}

    return shrink


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_recipe(cli, path, small_encoder):
    recipe, changes = read_yaml(path), ["--trainer.max_epochs=2"]
    if recipe.get("model", {}).get("class_path") != "zoo.FactorModule":
        encoder = small_encoder(recipe.get("model", {}).get("encoder", "minilm"))
        changes += [f"--model.encoder={json.dumps(encoder)}", "--data.sample=600"]
    fitted = cli("fit", "--config", path.stem, *changes, "--test", "--out", "run")["metrics"]
    tested = cli("test", "--run", "run")["metrics"]
    assert tested == pytest.approx({name: fitted[name] for name in tested}, abs=1e-5)
    assert {"precision/at_n", "preferences/rmse"} & set(tested)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/studies/*.yaml")), ids=lambda path: path.stem
)
def test_study(cli, path):
    plan, changes = read_yaml(path), []
    for axis, values in plan["grid"].items():
        changes.append(f"{axis}={json.dumps([*values][-1:] if axis != 'keywords' else ['blue'])}")
    if plan["base"]["command"] == "fit":
        changes += ["data.sample=2000", "model.encoder=trigrams", "trainer.max_epochs=1"]
    (row,) = cli("study", path.stem, *(f"--set={change}" for change in changes), "--out", "out")[
        "runs"
    ]
    page = Path("out/report.html").read_text()
    assert row["seeds"] == 1
    assert "No run has" not in page
    assert all(table["title"] in page for table in plan.get("tables", []))


def test_the_wheel_holds_every_module_and_config(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "wandb", "build", "*.egg-info", "__pycache__"),
    )
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "-q",
            "--no-deps",
            "--no-build-isolation",
            source,
            "-w",
            tmp_path,
        ],
        check=True,
    )
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    for folder, name in (
        ("zoo", "zoo"),
        ("configs", "zoo/configs"),
        ("plugins/zoo_plugins", "zoo_plugins"),
    ):
        written = {
            f"{name}/{path.relative_to(source / folder)}" for path in (source / folder).rglob("*.*")
        }
        assert written <= packed


def test_elmos_adversary_has_no_input_dropout(small_encoder):
    def dropouts(recipe):
        spec = small_encoder(read_yaml(ROOT / f"configs/{recipe}.yaml")["model"]["encoder"])
        layers = registry.create("encoders", spec).modules()
        return [layer.p for layer in layers if isinstance(layer, torch.nn.Dropout)]

    assert (dropouts("elmo"), dropouts("elmo_adversary")) == ([0.5, 0.5], [0, 0.5])
