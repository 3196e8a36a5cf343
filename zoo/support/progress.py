"""Progress bars and notes. They go to standard error, so that standard output is the result."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zoo.errors import printable

_PATIENCE_SECONDS = 1.0
_LOG_EVERY_SECONDS = 30.0


def note(message: str) -> None:
    """Tell the user something, on standard error.

    Args:
        message: control characters in it are spelled out.

    Examples:
        >>> note("Downloading the model, once.")
    """
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. Short work shows nothing; a log file gets a line now and then."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    interactive = bar.console.is_terminal
    shown = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal shown
        bar.advance(task, steps)
        waited = time.monotonic() - shown
        if interactive and waited > _PATIENCE_SECONDS:
            bar.start()
        elif waited > _LOG_EVERY_SECONDS:
            shown += waited
            note(f"{label}: {bar.tasks[0].percentage:.0f}%")

    try:
        yield advance
    finally:
        if interactive:
            bar.stop()
