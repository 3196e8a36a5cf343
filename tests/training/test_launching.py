"""Notebooks, SLURM and torchrun, and which device a run takes."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
import torch
from lightning.fabric.accelerators import MPSAccelerator
from lightning.pytorch.plugins.environments import LightningEnvironment

import zoo
from tests.helpers import FROZEN, TINY_BERT, zoo_process
from zoo import registry
from zoo.support.devices import own_device
from zoo_plugins.encoders import precision

SMALL = ["--config=ngram", "--data.sample=600", "--trainer.max_epochs=1"]
NOTEBOOK = f"""
import sys; sys.ps1 = ">>> "  # how Lightning recognises a notebook
import lightning, zoo
from zoo.simulation import Platform
posts = Platform(size=100).posts
two, one = (
    zoo.retrieve(posts, ["rent"], encoder="{FROZEN}", devices=n, out=str(n)) for n in (2, 1)
)
assert (two.scores["score"] - one.scores["score"]).abs().max() < 1e-4
assert two.report.finding == one.report.finding
trainer = lightning.Trainer(accelerator="cpu", devices=2)
try:
    trainer.fit(zoo.RelevanceModule(encoder="ngram"), zoo.PostsData(posts, ["rent"]))
except Exception as error:
    print(error)
"""


@pytest.mark.slow
def test_two_devices_from_a_notebook():
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", NOTEBOOK],
        capture_output=True,
        text=True,
        timeout=200,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    assert "the first of 2 processes" in done.stderr
    assert "call zoo.fit or zoo.retrieve" in done.stdout


@pytest.mark.parametrize("tasks", ["1", "4"])
@pytest.mark.slow
def test_a_batch_script_starts_its_own_processes(tmp_path, tasks):
    job = {"SLURM_NTASKS": tasks, "SLURM_PROCID": "0", "SLURM_JOB_NAME": "job", "SLURM_JOB_ID": "7"}
    flags = [*SMALL, "--data.batch_size=100", "--trainer.devices=2", "--out=run"]
    zoo_process("fit", *flags, cwd=tmp_path, env=job)
    assert torch.load("run/checkpoints/last.ckpt")["global_step"] == 3  # alone, it takes 5


@pytest.mark.slow
def test_sruns_tasks_are_the_processes(tmp_path):
    job = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_NODEID": "0"}
    job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(LightningEnvironment().main_port)}

    def task(rank):
        command = [sys.executable, "-m", "zoo", "fit", *SMALL, "--trainer.devices=2", "--out=run"]
        own = {"SLURM_PROCID": rank, "SLURM_LOCALID": rank, "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.check_output(command, env=os.environ | job | own, timeout=200)

    with ThreadPoolExecutor() as pool:
        assert [bool(printed) for printed in pool.map(task, "01")] == [True, False]


def test_independent_tasks_all_speak_and_a_wrong_count_is_refused(cli, monkeypatch):
    for name, value in {"NTASKS": "4", "STEP_NUM_TASKS": "4", "PROCID": "1"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    pl.DataFrame({"rank1": ["a", "a", "b"]}).write_csv("a.csv")
    assert cli("elect", "a.csv", "-k", 1)["winners"][0]["name"] == "a"
    assert cli("fit", *SMALL)["metrics"]["posts"] > 0
    assert "--ntasks-per-node=2" in cli("fit", *SMALL, "--trainer.devices=2", fails=True)


def test_the_device_is_named_and_torchs_warning_is_shown(monkeypatch, capsys):
    def too_old():
        message = "CUDA initialization: The NVIDIA driver on your system is too old"
        warnings.warn_explicit(message, UserWarning, "cuda.py", 1, module="torch.cuda")
        return False

    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    monkeypatch.setattr(MPSAccelerator, "is_available", lambda: True)  # it lacks float64
    with pytest.warns(UserWarning, match="too old"):
        zoo.fit(model={"encoder": FROZEN}, data={"sample": 300})
    assert capsys.readouterr().err.count("Device: cpu.") == 1


def test_each_rank_of_torchrun_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert [str(own_device(name)) for name in ("cuda", "cuda:0", "cpu")] == [
        "cuda:2",
        "cuda:0",
        "cpu",
    ]


def test_the_number_format_follows_the_chosen_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (7, 0))
    assert precision.native_formats(torch.device("cuda"), False, True)[0] == "float16"
    monkeypatch.setattr(precision, "get_host_cpu_features", dict)
    encoder = registry.create("encoders", f"transformer:model={TINY_BERT}")
    assert encoder(["on the CPU"]).isfinite().all()
    assert encoder.settled_options()["precision"] == "float32"


@pytest.mark.parametrize("wanted", ["float32", "int8"])
def test_torchs_private_operators_may_go(monkeypatch, wanted):
    spec = f"transformer:model={TINY_BERT},precision="
    expected = registry.create("encoders", spec + "float32")(["rents are up"])
    monkeypatch.setattr(torch.ops.onednn, "qlinear_prepack", lambda: None)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda inputs: None)
    precision._works.cache_clear()
    try:
        found = registry.create("encoders", spec + wanted)(["rents are up"])
    finally:
        precision._works.cache_clear()
    assert (found * expected).sum() > 0.999
