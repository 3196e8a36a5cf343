"""A folder for a run that is not to be kept."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.runs.folder import ANSWERS
from zoo.support.progress import note


@contextmanager
def scratch_run(command: str) -> Iterator[Path]:
    """It is removed afterwards, unless a run that was cut short left a judge's answers in it."""
    folder, is_finished = Path(tempfile.mkdtemp(prefix="zoo-"), command), False
    try:
        yield folder
        is_finished = True
    finally:
        if is_finished or not (folder / ANSWERS).exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
        else:
            note(f"The answers so far are kept in {folder / ANSWERS}. Give that file as labels.")
