"""The run folder. Files gather out of sight, and appear only when the run has finished."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.runs.atomic import SCRATCH, remove, write_atomically
from zoo.runs.upgrade import upgraded_config
from zoo.support.paths import PathLike, local
from zoo.support.serial import read_json, read_yaml, to_json, to_yaml

CONFIG = "config.yaml"
METRICS = "metrics.json"  # moved in last: it is what marks a folder as finished
REPORT = "report.html"
ELECTION = "election.json"
SCORES = "scores.parquet"
SELECTED = "selected.csv"
SELECTED_ROWS = "selected.parquet"  # with the input's own columns and types
METHODS = "methods.txt"
FIGURES = "figures"
TABLES = "tables"
TOPICS = "topics"  # holds a run for each of several topics
TOPIC_LIST = "topics.json"  # each of those topics' folder
MODEL = "model"
FACTORS = "factors.npz"
CHECKPOINTS = "checkpoints"
UPDATES = "updates.jsonl"  # the inputs that a trends run was resumed with
ANSWERS = "answers.csv"  # a judge's; written at once, and outliving the run that asked
ANSWERED = "answered.parquet"  # the posts whose answers a run was given
_STAGE = ".unfinished"
_READY = ".finished"
_MANIFEST = ".run"
# It stays: Windows cannot delete it while it is held, and afterwards another run may hold it.
_LOCK = ".lock"
# The settings that name what a command reads.
_INPUTS = {"run", "runs", "sheets", "topic", "pretrained", "ckpt_path", "posts", "events", "users"}
_INPUTS |= {"ballots", "items", "labels", "platform", "truth"}


class Run:
    """A run being written. `stage / name` is where each of its files goes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stage = folder / _STAGE

    def begin(self, config: Mapping[str, Any]) -> None:
        """Record the config. What an interrupted run left is kept only if its config is equal."""
        refuse_replacing(self.folder, _inputs_in(config))
        if not self.continues(config):
            remove(self.stage / CONFIG)  # first, or a kill here would leave half a run to resume
            for leftover in list(self.stage.iterdir()):
                remove(leftover)
        self.write(CONFIG, to_yaml(config))

    def continues(self, config: Mapping[str, Any]) -> bool:
        saved = self.stage / CONFIG
        return saved.exists() and saved.read_text("utf-8") == to_yaml(config)

    def write(self, name: str, text: str) -> None:
        write_atomically(self.stage / name, text)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, to_json(value))

    def _publish(self) -> None:
        for leftover in list(self.stage.rglob(SCRATCH)):  # of an earlier try that was killed
            remove(leftover)
        names = {path.name for path in self.stage.iterdir()} - {_MANIFEST}
        for name in names - _own_files(self.folder):
            if (self.folder / name).exists():
                raise ZooError(f"{self.folder / name} is not from a run. Move it, or change --out.")
        self.write(_MANIFEST, "\n".join(sorted(names)))
        # Killed before this step, the earlier run stands; killed after it, this one does.
        self.stage.replace(self.folder / _READY)
        _move_in(self.folder)


@contextmanager
def open_run(out: PathLike, overwrite: bool = False) -> Iterator[Run]:
    """Claim a folder for one run, and publish the run's files if the block succeeds."""
    run = Run(local(out))
    if run.folder.exists() and not run.folder.is_dir():
        raise ZooError(f"{out} is a file. Give --out a folder.")
    created = not run.folder.exists()
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(run.folder) as mine:
            if not mine:
                raise ZooError(f"Another run is writing to {out}. Wait, or change --out.")
            _move_in(run.folder)
            if not overwrite:
                refuse_occupied(out)
            if run.stage.is_symlink():  # in a stranger's folder, it could point anywhere
                run.stage.unlink()
            run.stage.mkdir(exist_ok=True)
            try:
                yield run
                run._publish()
            finally:
                if {path.name for path in run.stage.glob("*")} <= {CONFIG}:
                    remove(run.stage)  # nothing worth resuming
    except Exception as error:
        # Each library wraps a full disk in an error of its own.
        if (
            isinstance(error, ZooError)
            or os.strerror(errno.ENOSPC) not in f"{error} {error.__context__}"
        ):
            raise
        remedy = f"The disk filled up while writing {out}. Free some space, and run it again"
        raise OSError(errno.ENOSPC, remedy) from error
    finally:
        if created and {path.name for path in run.folder.glob("*")} <= {_LOCK}:
            with suppress(OSError):
                remove(run.folder)


def refuse_occupied(out: PathLike) -> None:
    if any(path.name != ANSWERS for path in local(out).glob("[!.]*")):
        held = "a finished run" if is_finished(local(out)) else "other files"
        raise ZooError(f"{out} already holds {held}. Choose another --out, or pass --overwrite.")


def is_finished(folder: Path) -> bool:
    """If a run's files are being moved in, this waits for that, or completes it after a kill."""
    while (folder / _READY).exists():
        with _locked(folder) as mine:
            if mine:
                _move_in(folder)
            else:
                time.sleep(0.01)
    return (folder / METRICS).exists() and (folder / CONFIG).exists()


def read_run(folder: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read what a finished run recorded.

    Args:
        folder: a folder that `--out` wrote.

    Returns:
        Its config and its metrics.

    Examples:
        >>> _ = zoo.elect([[0, 1], [0, 1], [1, 0]], k=1, out="election")
        >>> config, metrics = read_run("election")
        >>> config["rule"], metrics["voters"]
        ('stv', 3)
    """
    folder = local(folder)
    if not is_finished(folder):
        raise ZooError(f"{folder} is not a finished run. Give a folder that --out wrote.")
    return upgraded_config(read_config(folder)), read_json(folder / METRICS)


def read_config(folder: Path) -> dict[str, Any]:
    config = read_yaml(folder / CONFIG)
    provenance = config.get("provenance")  # it is written last, so a cut-off file lacks it
    sections = [config[name] for name in ("data", "settings", "trainer") if name in config]
    if not (
        isinstance(config.get("command"), str)
        and isinstance(provenance, dict)
        and {"data", "versions"} <= provenance.keys()
        and all(isinstance(section, dict) for section in sections)
    ):
        raise ZooError(f"{folder / CONFIG} is damaged. Copy it again, or repeat the command.")
    return config


def topic_runs(run: PathLike) -> dict[str, Path]:
    """Each topic's own run, if this is a retrieval of several."""
    folder = local(run)
    if not (is_finished(folder) and (folder / TOPIC_LIST).exists()):
        return {}
    listed = read_json(folder / TOPIC_LIST).items()
    return {topic: folder / TOPICS / Path(name).name for topic, name in listed}


def refuse_several_topics(run: PathLike) -> None:
    if runs := topic_runs(run):
        raise ZooError(
            f"{run} holds several topics. Give one's folder, such as {min(runs.values())}."
        )


def refuse_replacing(out: PathLike | None, inputs: Iterable[Any]) -> None:
    """No command may replace a run that it reads, or whose files it reads."""
    if out is None or not (local(out) / _MANIFEST).exists():
        return
    folder = local(out).resolve()
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        path, own = local(source).resolve(), [folder / name for name in _own_files(folder)]
        if path == folder or any(path.is_relative_to(file) for file in own):
            raise ZooError(
                f"This command reads {source}, which --out {out} would replace. "
                "Choose another --out."
            )


def _inputs_in(settings: Any, is_input: bool = False) -> Iterator[Any]:
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from _inputs_in(value, key in _INPUTS) if key != "provenance" else ()
    elif is_input:
        yield from settings if isinstance(settings, list) else [settings]


def _move_in(folder: Path) -> None:
    """Move a finished run's files up. Each step can be repeated, so anyone can complete it."""
    ready = folder / _READY
    if (ready / _MANIFEST).exists() and not ready.is_symlink():
        if (ready / METRICS).exists():
            (folder / METRICS).unlink(missing_ok=True)
        for name in _own_files(folder).difference(_listed(ready)):
            remove(folder / name)
        for path in sorted(ready.iterdir(), key=lambda p: (p.name == _MANIFEST, p.name == METRICS)):
            if (folder / path.name).is_dir():
                remove(folder / path.name)
            path.replace(folder / path.name)
    remove(ready)


def _listed(folder: Path) -> list[str]:
    manifest = folder / _MANIFEST
    return manifest.read_text("utf-8").splitlines() if manifest.exists() else []


def _own_files(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}.intersection(_listed(folder))


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Says whether this process got the folder to itself."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK, timeout=0)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            lock.release()
