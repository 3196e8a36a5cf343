"""A workflow's result, and leaving it behind in a run folder and in W&B."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from zoo.reports.report import Report
from zoo.reports.tracking import Tracker
from zoo.runs.folder import METRICS, Run, open_run
from zoo.support.paths import PathLike
from zoo.support.serial import read_json

_TRACKING = "wandb.json"


@dataclass(frozen=True, kw_only=True)
class Result:
    """What every workflow returns. A notebook shows its report, and `print` gives it as text.

    Attributes:
        report: what the command prints.
        metrics: every figure, by name.
        folder: where the run is kept, if it is.
    """

    report: Report = field(repr=False)
    metrics: dict[str, Any] = field(default_factory=dict, repr=False)
    folder: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        return {"metrics": self.metrics, "folder": self.folder}

    def __str__(self) -> str:
        from zoo.reports.terminal import to_text  # slow to import

        return to_text(self.report)

    def _repr_html_(self) -> str:
        from zoo.reports.html import to_notebook  # slow to import

        return to_notebook(self.report)


class WandbOptions(TypedDict):
    project: NotRequired[str]
    group: NotRequired[str]


Wandb = str | WandbOptions | None  # a project's name, or options for `wandb.init`


def wandb_options(wandb: Wandb) -> Any:
    return {"project": wandb} if isinstance(wandb, str) else wandb


def dated_folder(command: str) -> Path:
    """A new folder's name. Lightning starts further processes as children, which must share it."""
    if os.environ.get("LOCAL_RANK", "0") == "0" or "ZOO_OUT" not in os.environ:
        os.environ["ZOO_OUT"] = (
            f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        )
    return Path(os.environ["ZOO_OUT"])


class Recorder:
    """Leaves a run's results in its folder and in W&B, if it has either."""

    def __init__(self, run: Run | None, wandb: Wandb) -> None:
        self.run = run
        self.tracker: Tracker | None = None
        self._wandb = wandb_options(wandb)
        self.config: Mapping[str, Any] = {}
        self.outcome: Result | None = None

    @property
    def folder(self) -> Path | None:
        return self.run.folder if self.run else None

    def begin(self, config: Mapping[str, Any], *, resumed: bool = False) -> None:
        """With `resumed`, the W&B run is the one that the finished folder already has."""
        self.config, known = config, dict[str, str]()
        if self.run:
            self.run.begin(config)
            saved = (self.run.folder if resumed else self.run.stage) / _TRACKING
            known = read_json(saved) if saved.exists() else {}
        if self._wandb is not None:
            options = {"id": known.get("id") or secrets.token_hex(6)} | self._wandb
            known = {"id": options["id"]}
            name = {"name": self.folder.name} if self.folder else {}
            self.tracker = Tracker(
                _without_posts(config), **{"job_type": config["command"]} | name | options
            )
        if self.run and known:
            self.run.write_json(_TRACKING, known)

    def finish(self, result: Result) -> None:
        self.outcome = result
        if self.run:
            from zoo.reports.files import write_report  # slow to import

            write_report(result.report, self.run)
            self.run.write_json(METRICS, result.metrics)


def _without_posts(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Exclusions may be whole posts, which never go to W&B."""
    if isinstance(config.get("exclude"), list):
        config = {**config, "exclude": f"{len(config['exclude'])} texts"}
    if isinstance(config.get("data"), dict):
        return {**config, "data": _without_posts(config["data"])}
    return config


@contextmanager
def recording(out: PathLike | None, overwrite: bool, wandb: Wandb) -> Iterator[Recorder]:
    """W&B gets the results only after they are safe on disk."""
    recorder, failed = Recorder(None, wandb), True
    try:
        with ExitStack() as stack:
            recorder.run = None if out is None else stack.enter_context(open_run(out, overwrite))
            yield recorder
        failed = False
        if recorder.tracker and recorder.outcome:
            recorder.tracker.publish(recorder.outcome.metrics, recorder.outcome.report)
    finally:
        if recorder.tracker:
            recorder.tracker.close(failed)
