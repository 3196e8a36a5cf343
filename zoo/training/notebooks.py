"""Several devices from a notebook, where Lightning can only fork and a fork would hang.

A forked process inherits the locks of Polars's and torch's thread pools, but not their threads.
So a workflow is run again in a fresh interpreter, from which Lightning can launch as usual.
"""

import functools
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from zoo.errors import ZooError
from zoo.support.parallel import process_rank
from zoo.support.progress import note

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_IMPORTING_PROCESS = os.getpid()
_CALL, _OUTCOME = "call.pickle", "outcome.pickle"


class ForkError(ZooError):
    def __init__(self, *_: Any) -> None:
        super().__init__(
            "Forked processes would hang here. For several devices, call zoo.fit or zoo.retrieve, "
            "or run a script with strategy='ddp'."
        )


def refuse_fork() -> None:
    if os.getpid() != _IMPORTING_PROCESS and process_rank()[1] > 1:
        raise ForkError


def without_forking(workflow: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Let a workflow that raises `ForkError` start over in an interpreter of its own."""

    @functools.wraps(workflow)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        try:
            return workflow(*arguments, **options)
        except ForkError:
            if os.environ.get("ZOO_RELAUNCHED"):  # the user asked for a forking strategy by name
                raise
        return _in_new_interpreter(functools.partial(call, *arguments, **options))

    return call


def _in_new_interpreter(call: functools.partial[Returned]) -> Returned:
    if callable(call.keywords.get("judge")):
        raise ZooError(
            "Several devices run in processes of their own, which cannot call a notebook's "
            "function. Use one device, or make the judge a plugin."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _CALL).write_bytes(pickle.dumps(call))
        command = [sys.executable, "-m", "zoo.training.relaunch", folder]
        changes = {"ZOO_RELAUNCHED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | changes
        ) as child:
            for line in child.stderr or ():  # a notebook shows only what Python itself prints
                note(line.rstrip())
        if not Path(folder, _OUTCOME).exists():
            raise RuntimeError(f"The training processes failed, with status {child.returncode}.")
        outcome = pickle.loads(Path(folder, _OUTCOME).read_bytes())
    if isinstance(outcome, ZooError):
        raise outcome
    return outcome


def run_saved_call(folder: Path) -> None:
    """In the new interpreter, and in each process that Lightning starts from it."""
    try:
        outcome = pickle.loads((folder / _CALL).read_bytes())()
    except ZooError as error:
        outcome = error
    if os.environ.get("LOCAL_RANK", "0") == "0":
        (folder / _OUTCOME).write_bytes(pickle.dumps(outcome))
