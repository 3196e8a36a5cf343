"""Run a command: its options are the arguments of its Python twin."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

import zoo
from zoo.cli.parser import COMMANDS, Command, command_of, top_parser
from zoo.errors import ZooError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        gc.set_threshold(100_000)  # libraries' objects are many, and never garbage
        atexit.register(gc.freeze)  # which spares the exit a second of sweeping them
        # Redirected on Windows, the output's encoding lacks most scripts.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    name, *words = (sys.argv[1:] if arguments is None else arguments) or [""]
    if not name:
        top_parser().print_help()
        return 0
    if name not in COMMANDS:
        top_parser().parse_args([name])  # it prints the help, the version or the mistake, and exits
    command = command_of(name, words)
    parsed, extra = command.parser.parse_known_args(command.words)
    options = vars(parsed)
    as_json = options.pop("json", False)
    if command.takes_lightning_flags:
        options["arguments"] = extra
        if {"-h", "--help"} & set(extra):
            command.parser.print_help()
    elif extra:
        several = any(map(os.path.isfile, extra))
        remedy = (
            "Give several files as a folder or a quoted glob"
            if several
            else f"See {command.parser.prog} --help"
        )
        message = f"zoo: {name} does not take {' '.join(extra)}. {remedy}.\n"
        command.parser.exit(2, printable(message))
    try:
        # Whatever a library or plugin prints must not end up inside the JSON.
        with _output_to_stderr() if as_json else nullcontext(), _process_group(name):
            result, is_first = _call(command, options), _is_first_process()
        if is_first:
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


def _call(command: Command, options: dict[str, Any]) -> Any:
    positional = []
    if any(parameter.repeated for parameter in command.twin.parameters):
        for parameter in command.twin.parameters:
            if parameter.repeated:
                positional += options.pop(parameter.name, [])
            elif parameter.by_position:
                positional.append(options.pop(parameter.name))
    return getattr(zoo, command.function)(*positional, **options)


def _is_first_process() -> bool:
    """By the process group, if any. A launcher's variables also mark runs that are independent."""
    if "torch.distributed" not in sys.modules:
        return True
    from zoo.support.parallel import process_rank

    return process_rank()[0] == 0


def _print(result: Any, as_json: bool) -> None:
    if as_json:
        from zoo.support.serial import to_json

        sys.stdout.write(to_json(result.to_dict()))
    else:
        from zoo.reports.terminal import show

        show(result.report)
    sys.stdout.flush()
    if result.folder:
        print(printable(f"Written to {result.folder}"), file=sys.stderr)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """The descriptor too, to which compiled libraries such as Gloo write."""
    own = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(own, 1)
        os.close(own)


@contextmanager
def _process_group(command: str) -> Iterator[None]:
    """Under torchrun, `zoo elect` shares the voters out. Lightning sees to its own commands."""
    if command != "elect" or "RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield
        return
    import torch.distributed as distributed

    distributed.init_process_group("gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()
