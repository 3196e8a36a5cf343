"""Real processes that are killed, run side by side, or are given more than the limits allow."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import pyzstd
import xlsxwriter
from polars.testing import assert_frame_equal

import zoo
from tests.helpers import TINY, zoo_process
from zoo.runs.caches import cached_folder

_KILLED_AT = """
import os, signal, sys
from zoo.cli.main import main
target = sys.argv.pop(1)
def watch(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(target):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
main()
"""


def killed(target, *arguments):
    """Run zoo, and kill it just before it puts the file of this name in place."""
    command = [sys.executable, "-c", _KILLED_AT, target, *map(str, arguments)]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL


def test_killed_scoring_resumes_over_an_earlier_run(cli, town, capsys):
    pl.concat([town.posts.select("text")] * 12).head(20_000).write_csv("posts.csv")
    Path("k.txt").write_text("rent\ntenant")
    whole = zoo.retrieve("posts.csv", "k.txt", encoder=TINY, screen=False, out="whole")
    earlier = zoo.retrieve("posts.csv", run="whole", top=5, out="run").scores
    command = ["posts.csv", "--keywords=k.txt", f"--encoder={TINY}", "--out=run", "--overwrite"]
    killed("00000002.parquet", "retrieve", *command, "--no-screen")
    assert pl.read_parquet("run/scores.parquet").equals(earlier)
    resumed = zoo.retrieve(
        "posts.csv", "k.txt", encoder=TINY, screen=False, out="run", overwrite=True
    )
    assert "16,384 posts are scored already" in capsys.readouterr().err
    assert_frame_equal(resumed.scores, whole.scores)
    assert {p.name for p in Path("run").rglob("*")} == {p.name for p in Path("whole").rglob("*")}


@pytest.mark.parametrize("target", [".finished", "run/state.zip"])
def test_a_killed_update_can_be_given_again(cli, town, target):
    town.events[:900].write_csv("first.csv")
    town.events[900:].write_csv("second.csv")
    cli("trends", "first.csv", "--rules=stv", "--out=run")
    killed(target, "trends", "second.csv", "--resume=run")
    resumed = zoo.trends("second.csv", resume="run")
    assert resumed.winners.equals(zoo.trends(town.events, rules=["stv"]).winners)


@pytest.mark.slow
def test_two_runs_fill_one_cache_at_once(files, retrieved, tmp_path):
    def run(out):
        command = ["retrieve", files / "posts.csv", "--keywords", files / "keywords.txt"]
        cache = {"ZOO_CACHE": str(tmp_path / "cache"), "ZOO_CACHE_GB": "0.0005"}  # it overflows
        zoo_process(*command, "--encoder", TINY, "--out", out, cwd=tmp_path, env=cache)
        return pl.read_parquet(tmp_path / out / "scores.parquet")

    with ThreadPoolExecutor() as pool:
        for scores in pool.map(run, "ab"):
            assert_frame_equal(scores, retrieved.scores, abs_tol=1e-4)


def test_a_cached_folder_is_filled_once_and_a_killed_try_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    (leftover := tmp_path / ".vectors.123.scratch").mkdir()
    fills = []
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached_folder("vectors", fills.append), range(4)))
    assert (folders, len(fills), leftover.exists()) == ({tmp_path / "vectors"}, 1, False)


@pytest.fixture(scope="module")
def oversized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oversized")
    with xlsxwriter.Workbook(folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item", "time"])
        sheet.write("XFD1048576", "stray")
    (folder / "bomb.csv.zst").write_bytes(
        pyzstd.compress(b"user,item,time\n") + pyzstd.compress(b"a" * 10**7) * 400
    )
    nothing = pl.repeat(None, 60_000_000, dtype=pl.Boolean)
    pl.select(user=nothing).write_parquet(folder / "bomb.parquet", row_group_size=10**7)
    np.savez_compressed(folder / "bomb.npz", voters=np.zeros((5_000_000, 8)), items=np.eye(8))
    (folder / "long.csv").write_text(f"user,time,group,text\nu,0,a,{'rent #a ' * 300_000}\n")
    (folder / "k.txt").write_text("rent")
    (folder / "stray.csv").write_text(
        "user,item,time\na,x,1970-01-01\na,x,1700000000\nb,x,1700000000\n"
    )
    (folder / "many.blt").write_text("1000000000 1\n")
    (folder / "unloved.blt").write_text("100000 10\n1 1 0\n0\n" + '"a"\n' * 100_000)
    return folder


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("trends far.xlsx", "out to XFD1048576"),
        ("trends bomb.csv.zst", "unpacks to over"),
        ("trends bomb.parquet", "unpacks to over"),
        ("elect bomb.npz", "unpacks to over"),
        ("trends long.csv", "over 1,000,000 characters"),
        ("audit long.csv --keywords k.txt", "over 1,000,000 characters"),
        ("trends stray.csv --every 1m --window 52w", "over 200,000 cycles"),
        ("elect many.blt", "1,000,000,000 candidates"),
        ("trends stray.csv --every 1m", None),
        ("elect unloved.blt", None),
        ("elect unloved.blt --rule meek", None),
    ],
)
def test_limits_hold_under_a_cap_on_memory_and_time(oversized, command, refusal):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = subprocess.run(
        [sys.executable, "-m", "zoo", *command.split()],
        cwd=oversized,
        env=os.environ | dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "2"),
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode == (2 if refusal else 0), done.stderr
    assert (refusal or "") in done.stderr
