"""Run a command: its options are the arguments of its Python twin."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import zoo
from zoo.cli.parser import LIGHTNING_COMMANDS, build_parser
from zoo.errors import ZooError, printable

_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")  # only the first process prints


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        gc.set_threshold(100_000)  # libraries' objects are many, and never garbage
        atexit.register(gc.freeze)  # which spares the exit a second of sweeping them
    parser = build_parser()
    parsed, extra = parser.parse_known_args(arguments)
    options = vars(parsed)
    command, as_json = options.pop("command"), options.pop("json", False)
    if command is None:
        parser.print_help()
        return 0
    if command in LIGHTNING_COMMANDS:
        options["arguments"] = extra
        if {"-h", "--help"} & set(extra):
            print(options.pop("own_help")())
        options.pop("own_help", None)
    elif extra:
        several = any(map(os.path.isfile, extra))
        remedy = (
            "Give several files as a folder or a quoted glob"
            if several
            else f"See zoo {command} --help"
        )
        parser.exit(2, printable(f"zoo: {command} does not take {' '.join(extra)}. {remedy}.\n"))
    try:
        # Whatever a library or plugin prints must not end up inside the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout), _process_group(command):
            result = _call(command, options)
        if all(os.environ.get(name, "0") == "0" for name in _RANKS):
            _print(result, as_json)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ZooError, OSError) as error:
        print(f"zoo: {printable(_explained(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    else:
        return 1 if getattr(result, "failed", False) else 0
    return 0


def _explained(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno == errno.ENOSPC or error.filename is None:
        return f"{error.strerror}."
    return f"{error.filename}: {error.strerror}. Check the path."


def _call(command: str, options: dict[str, Any]) -> Any:
    if command != "plugins":
        return getattr(zoo, command)(*options.pop("positional", ()), **options)
    action, *rest = words = options.pop("words", None) or [""]
    if action == "new" and len(rest) == 2:
        return zoo.new_plugin(rest[0], rest[1], options.get("out"))
    if action == "check" and len(rest) == 1:
        return zoo.check_plugin(*rest)
    if len(words) > 1 or action in ("new", "check"):
        raise ZooError(
            "Use zoo plugins, zoo plugins NAME, zoo plugins new KIND NAME, "
            "or zoo plugins check NAME."
        )
    return zoo.plugins(action or None, load=options.get("load", False))


def _print(result: Any, as_json: bool) -> None:
    if as_json:
        from zoo.serial import to_json

        sys.stdout.write(to_json(result.to_dict()))
    else:
        from zoo.reports.terminal import show

        show(result.report)
    sys.stdout.flush()
    if result.folder:
        print(printable(f"Written to {result.folder}"), file=sys.stderr)


@contextmanager
def _process_group(command: str) -> Iterator[None]:
    """Under torchrun, `zoo elect` shares the voters out. Lightning sees to its own commands."""
    if command != "elect" or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    import torch.distributed as distributed

    distributed.init_process_group("gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()
