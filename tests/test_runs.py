import pytest

from zoo.errors import ZooError
from zoo.runs import is_finished, open_run, read_run


def finish(out, value, *extra, **options):
    with open_run(out, **options) as run:
        run.begin({"value": value})
        for name in extra:
            run.write(name, "x")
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
        run.begin({"value": 2})
        run.write("part", "half")
        raise RuntimeError("I/O error: No space left on device")
    assert read_run(tmp_path) == ({"value": 1}, {"value": 1})
    for value, kept in ((2, True), (3, False)):
        run.begin({"value": value})
        assert (run.stage / "part").exists() == kept


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_run(tmp_path) as run:
        run.begin({})
        assert not is_finished(tmp_path)
        with pytest.raises(ZooError, match="Another run"):
            finish(tmp_path, 1)
