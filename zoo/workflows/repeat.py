"""zoo repeat: a run described by a config file."""

import inspect
from types import NoneType
from typing import Any, get_args, get_type_hints

import zoo
from zoo.errors import ZooError, choices_hint
from zoo.paths import PathLike, local
from zoo.runs import CONFIG
from zoo.serial import read_yaml
from zoo.trending.settings import TrendSettings
from zoo.workflows.recording import Result, Wandb
from zoo.workflows.study import run_study

# Each command that a config can describe, and the settings that are its positional arguments.
_COMMANDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("audit", "retrieve", "elect", "trends", "demo"), ()),
    **dict.fromkeys(("fit", "validate", "test", "predict"), ("recipe",)),
    "estimate": ("run", "sheets"),
    "compare": ("runs",),
}


def repeat(
    config: PathLike, *, out: PathLike, overwrite: bool = False, wandb: Wandb = None
) -> Result:
    """Run what a config describes: its `command`, with the rest as that command's arguments."""
    options = read_yaml(local(config) / CONFIG if local(config).is_dir() else local(config))
    command, tracked = str(options.pop("command", None)), options.pop("wandb", None)
    options.pop("provenance", None)
    if command == "study":
        return run_study(options, out, wandb)
    if command not in _COMMANDS:
        raise ZooError(f"{config} has no known command. {choices_hint(command, _COMMANDS)}")
    workflow, positional = getattr(zoo, command), _COMMANDS[command]
    given = [options.pop(name) for name in positional if name in options]
    arguments = [
        item for value in given for item in (value if isinstance(value, list) else [value])
    ]
    options |= {"out": out, "overwrite": overwrite, "wandb": wandb or tracked}
    try:
        inspect.signature(workflow).bind(*arguments, **options)
    except TypeError as error:
        raise ZooError(f"{config} does not fit zoo {command}: {error}.") from None
    hints = get_type_hints(TrendSettings) | get_type_hints(workflow)
    for name, value in options.items():
        kinds: set[Any] = set(get_args(hints.get(name)) or [hints.get(name)])
        if kinds <= {int, float, bool, NoneType} and not isinstance(value, (int, NoneType, *kinds)):
            raise ZooError(f"{config}: {name} cannot be {value!r}. See zoo {command} --help.")
    return workflow(*arguments, **options)
