import subprocess
import sys
from pathlib import Path

import pytest

from zoo.errors import ZooError
from zoo.runs.folder import is_finished, open_run, read_run
from zoo.support.serial import read_yaml

ROOT = Path(__file__).parent.parent


def config_of(value):
    return {"command": "demo", "value": value, "provenance": {"data": "", "versions": {}}}


def finish(out, value, *extra, **options):
    with open_run(out, **options) as run:
        run.begin(config_of(value))
        for name in extra:
            (run.stage / name).mkdir(exist_ok=True)
            run.write(f"{name}/value", str(value))
        run.write_json("metrics.json", {"value": value})


def test_neither_a_run_nor_a_users_files_are_overwritten_unasked(tmp_path):
    finish(tmp_path / "run", 1)
    with pytest.raises(ZooError, match=r"a finished run.*--overwrite"):
        finish(tmp_path / "run", 2)
    with pytest.raises(ZooError, match="other files"):
        finish(tmp_path, 2)


def test_overwriting_replaces_only_the_earlier_runs_files(tmp_path):
    finish(tmp_path, 1, "old.csv")
    (tmp_path / "notes.txt").write_text("mine")
    finish(tmp_path, 2, overwrite=True)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "config.yaml",
        "metrics.json",
        "notes.txt",
    }
    with pytest.raises(ZooError, match=r"notes\.txt is not from a run"):
        finish(tmp_path, 3, "notes.txt", overwrite=True)
    assert read_run(tmp_path)[1] == {"value": 2}


def test_a_failed_run_leaves_the_earlier_one_and_resumes_only_as_itself(tmp_path):
    finish(tmp_path, 1)
    with pytest.raises(OSError, match="Free some space"), open_run(tmp_path, overwrite=True) as run:
        run.begin(config_of(2))
        run.write("part", "half")
        raise RuntimeError("I/O error: No space left on device")
    assert [part["value"] for part in read_run(tmp_path)] == [1, 1]
    for value, kept in ((2, True), (3, False)):
        run.begin(config_of(value))
        assert (run.stage / "part").exists() == kept


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_run(tmp_path) as run:
        run.begin({})
        assert not is_finished(tmp_path)
        with pytest.raises(ZooError, match="Another run"):
            finish(tmp_path, 1)


_KILLED_AT_STEP = """
import os, signal, sys
from tests.test_runs import finish
steps = int(sys.argv[2])
def count(event, _):
    global steps
    if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"):
        steps -= 1
        if not steps:
            os.kill(os.getpid(), signal.SIGKILL)
import filelock
for number in range(1, steps):
    if not os.fork():
        steps = number
        sys.addaudithook(count)
        finish(f"{sys.argv[1]}/{number}", 2, "both", "new", overwrite=True)
        os._exit(0)
    print(os.wait()[1])
"""


def test_a_run_killed_before_any_one_file_operation_leaves_one_whole_run(tmp_path):
    for number in range(1, 70):
        finish(tmp_path / str(number), 1, "both", "old")
        (tmp_path / str(number) / "mine").touch()
    command = [sys.executable, "-u", "-c", _KILLED_AT_STEP, tmp_path, "70"]
    statuses = subprocess.check_output(command, cwd=ROOT).split()
    assert (statuses[0], statuses[-1]) == (b"9", b"0")
    outcomes = []
    for folder in (tmp_path / str(number) for number in range(1, 70)):
        if (folder / "metrics.json").exists():  # all that another program can go by
            assert (
                read_yaml(folder / "metrics.json")["value"]
                == read_yaml(folder / "config.yaml")["value"]
            )
        config, metrics = read_run(folder)
        outcomes.append(value := metrics["value"])
        files = {"config.yaml", "metrics.json", "mine", "both", "old" if value == 1 else "new"}
        assert (config, {path.name for path in folder.glob("[!.]*")}) == (config_of(value), files)
        assert (folder / "both/value").read_text() == str(value)
        finish(folder, 2, "both", "new", overwrite=True)
        assert {path.name for path in folder.rglob(".*")} == {".run", ".lock"}
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {1, 2}


@pytest.mark.parametrize("name", [".unfinished", ".finished"])
def test_links_in_a_strangers_folder_are_not_followed(tmp_path, name):
    finish(tmp_path / "mine", 1)
    finish(tmp_path / "theirs", 2)
    (tmp_path / "theirs" / name).symlink_to(tmp_path / "mine")
    finish(tmp_path / "theirs", 3, overwrite=True)
    assert read_run(tmp_path / "mine")[1] == {"value": 1}
