"""The run folder. Files gather out of sight, and appear only when the run has finished."""

import errno
import json
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from zoo.errors import ZooError

CONFIG = "config.yaml"
METRICS = "metrics.json"  # moved in last: it is what marks a folder as finished
REPORT = "report.html"
SCORES = "scores.parquet"
_STAGE = ".unfinished"
_MANIFEST = ".run"


class Run:
    """A run being written. `stage / name` is where each of its files goes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stage = folder / _STAGE

    def begin(self, config: Mapping[str, Any]) -> None:
        """Record the config. What an interrupted run left is kept only if its config is equal."""
        if not self.continues(config):
            for leftover in list(self.stage.iterdir()):
                _remove(leftover)
        self.write(CONFIG, to_yaml(config))

    def continues(self, config: Mapping[str, Any]) -> bool:
        saved = self.stage / CONFIG
        return saved.exists() and saved.read_text("utf-8") == to_yaml(config)

    def write(self, name: str, text: str) -> None:
        write_atomically(self.stage / name, text)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, to_json(value))

    def _publish(self) -> None:
        names = [path.name for path in self.stage.iterdir()]
        earlier = _own_files(self.folder)
        for name in names:
            if name not in earlier and (self.folder / name).exists():
                raise ZooError(f"{self.folder / name} is not from a run. Move it, or change --out.")
        (self.folder / METRICS).unlink(missing_ok=True)
        write_atomically(self.folder / _MANIFEST, "\n".join(sorted({*names, *earlier})))
        for name in sorted(names, key=lambda name: name == METRICS):
            if (self.folder / name).is_dir():
                _remove(self.folder / name)
            (self.stage / name).replace(self.folder / name)
        for name in earlier.difference(names):
            _remove(self.folder / name)
        write_atomically(self.folder / _MANIFEST, "\n".join(sorted(names)))
        self.stage.rmdir()


@contextmanager
def open_run(out: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Run]:
    """Claim a folder for one run, and publish the run's files if the block succeeds."""
    from filelock import FileLock, Timeout

    run = Run(Path(out).expanduser())
    if run.folder.exists() and not run.folder.is_dir():
        raise ZooError(f"{out} is a file. Give --out a folder.")
    if not overwrite and any(run.folder.glob("[!.]*")):
        held = "a finished run" if is_finished(run.folder) else "other files"
        raise ZooError(f"{out} already holds {held}. Choose another --out, or pass --overwrite.")
    created = not run.folder.exists()
    run.stage.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run.folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ZooError(f"Another run is writing to {out}. Wait, or change --out.") from None
    try:
        yield run
        run._publish()
    except Exception as error:
        # Each library wraps a full disk in an error of its own.
        if os.strerror(errno.ENOSPC) not in f"{error} {error.__context__}":
            raise
        remedy = f"The disk filled up while writing {out}. Free some space, and run it again"
        raise OSError(errno.ENOSPC, remedy) from error
    finally:
        if run.stage.exists() and {path.name for path in run.stage.iterdir()} <= {CONFIG}:
            _remove(run.stage)  # nothing worth resuming
        (run.folder / ".lock").unlink(missing_ok=True)
        lock.release()
        if created:
            with suppress(OSError):
                run.folder.rmdir()


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).exists() and (folder / CONFIG).exists()


def read_run(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A finished run's config and metrics."""
    folder = Path(folder)
    if not is_finished(folder):
        raise ZooError(f"{folder} is not a finished run. Give a folder that --out wrote.")
    try:
        return read_yaml(folder / CONFIG), json.loads((folder / METRICS).read_text("utf-8"))
    except ValueError as error:
        raise ZooError(f"{folder} is damaged ({error}). Run it again.") from None


def plain(value: Any) -> Any:
    """As JSON and YAML can hold it: no NumPy, paths or tuples, and null for NaN."""
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def to_yaml(value: Any) -> str:
    return yaml.safe_dump(plain(value), sort_keys=False, allow_unicode=True)


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        content = yaml.safe_load(Path(path).read_text("utf-8-sig")) or {}
    except (yaml.YAMLError, UnicodeError) as error:
        raise ZooError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise ZooError(f"{path} should hold settings, as lines of NAME: VALUE.")
    return content


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=1) + "\n"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` in one step if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        _remove(scratch)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", newline="")


def _own_files(folder: Path) -> set[str]:
    manifest = folder / _MANIFEST
    listed = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    return set(listed) & {path.name for path in folder.iterdir()}


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
