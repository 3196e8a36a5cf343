"""Weights & Biases, when asked for. Whatever goes wrong there, the run itself goes on."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from zoo.reports.plots import render
from zoo.reports.report import Report
from zoo.support.paths import file_names
from zoo.support.progress import note
from zoo.support.serial import plain

_MAX_ROWS = 10_000


class Tracker:
    """`options` go to `wandb.init`. With an `id` that W&B has seen, that run continues."""

    def __init__(self, config: Mapping[str, Any], **options: Any) -> None:
        self.run: Any = None
        with _forgiving():
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            import wandb

            mode = options.pop("mode", None) or wandb.setup().settings.mode
            if mode == "online" and not wandb.login(prompt=False, verify=False):
                mode = "offline"
            # The terminal shows posts, and so might uncommitted files: neither is captured.
            settings = wandb.Settings(silent=True, console="off", disable_git=True, save_code=False)
            options |= {"config": plain(config), "mode": mode, "resume": "allow"}
            self.run = wandb.init(settings=settings, **options)

    def publish(self, metrics: Mapping[str, Any], report: Report) -> None:
        if self.run is None:
            return
        with _forgiving():
            import wandb
            from PIL import Image

            logged = {name: value for name, value in plain(metrics).items() if value is not None}
            for section, name in zip(report.sections, file_names(s.title for s in report.sections)):
                if section.table is not None and not section.private:
                    rows = [list(row) for row in section.table.head(_MAX_ROWS).rows()]
                    logged[f"tables/{name}"] = wandb.Table(list(section.table.columns), rows)
                if section.plot and not section.private:
                    logged[f"plots/{name}"] = wandb.Image(
                        Image.open(io.BytesIO(render(section.plot, "png")["png"]))
                    )
            self.run.log(sortable(logged))

    def close(self, failed: bool) -> None:
        if self.run is None:
            return
        with _forgiving():
            offline, folder = self.run.offline, self.run.settings.sync_dir
            self.run.finish(exit_code=int(failed))
            if offline:
                note(f"W&B logged offline. To upload: wandb login, then wandb sync {folder}")


def sortable(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """W&B sorts and filters only by names of ASCII letters, digits and underscores.

    The slash stays, as W&B's own mark of a section. Other scripts are spelled by code point.
    """
    renamed = {}
    for name, value in metrics.items():
        spelled = re.sub(r"[^\x00-\x7f]", lambda found: f"u{ord(found[0]):04x}", name)
        key = re.sub(r"[^\w/]", "_", spelled)
        while key != name and (key in renamed or key in metrics):
            key += "_"
        renamed[key] = value
    return renamed


@contextmanager
def _forgiving() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note(f"W&B failed ({type(error).__name__}: {error}). The local results are not affected.")
