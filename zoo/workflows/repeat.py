"""zoo repeat: a run described by a config file."""

import inspect
import json
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_type_hints

import zoo
from zoo.errors import ZooError, choices_hint
from zoo.reports.recording import Result, Wandb
from zoo.runs.folder import ANSWERS, CONFIG, UPDATES, refuse_replacing
from zoo.runs.upgrade import upgraded_config
from zoo.support.paths import PathLike, local
from zoo.support.serial import read_yaml
from zoo.tables.layout import describe
from zoo.tables.sources import fingerprint
from zoo.trending.settings import TrendSettings
from zoo.workflows.study import run_study

# Each command that a config can describe, and the settings that are its positional arguments.
_COMMANDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("audit", "retrieve", "elect", "trends", "demo"), ()),
    **dict.fromkeys(("fit", "validate", "test", "predict"), ("recipe",)),
    "estimate": ("run", "sheets"),
    "compare": ("runs",),
}
_LIGHTNING = ("retrieve", "fit", "validate", "test", "predict")
_RECIPE = ("seed_everything", "trainer", "model", "data", "optimizer", "lr_scheduler", "patience")


def repeat(
    config: PathLike, *, out: PathLike, overwrite: bool = False, wandb: Wandb = None
) -> Result:
    """Run again from a run's config.yaml.

    Args:
        config: that file or its folder, or any file with a `command` and that command's arguments.
        out: the folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        What that command returns.

    Examples:
        >>> first = zoo.trends("simulated", every="1w", rules=["stv"], out="first")
        >>> zoo.repeat("first/config.yaml", out="again").winners.equals(first.winners)
        True
    """
    path = local(config) / CONFIG if local(config).is_dir() else local(config)
    refuse_replacing(out, [path])
    options = upgraded_config(read_yaml(path))
    command, tracked = str(options.pop("command", None)), options.pop("wandb", None)
    provenance = options.pop("provenance", None)
    if provenance and command == "retrieve":
        _replay_answers(options, path.parent / ANSWERS)
    updates = _updates(options, provenance, path) if provenance and command == "trends" else []
    if command == "study":
        return run_study(options, out, wandb)
    if command not in _COMMANDS:
        raise ZooError(f"{config} has no known command. {choices_hint(command, _COMMANDS)}")
    workflow, positional = getattr(zoo, command), _COMMANDS[command]
    given = [options.pop(name) for name in positional if name in options]
    arguments = [
        item for value in given for item in (value if isinstance(value, list) else [value])
    ]
    # A recorded recipe holds every setting, also those that a user could not state for a command.
    recipe = {key: options.pop(key) for key in _RECIPE if key in options and command in _LIGHTNING}
    if command == "retrieve" and recipe:
        data = recipe.get("data") or {}
        keywords = None if options.get("run") else data.get("keywords")
        options = {"posts": data.get("posts"), "keywords": keywords, "settings": recipe} | options
    elif recipe:
        arguments.append(recipe)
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
    result = workflow(*arguments, **options)
    for update in updates:
        result = zoo.trends(**update, resume=out, wandb=options["wandb"])
    return result


def _updates(first: dict[str, Any], provenance: Any, config: Path) -> list[dict[str, Any]]:
    """What a trends run was resumed with. A live feed often reuses a file, so each is checked."""
    if not isinstance(provenance, dict) or not provenance.get("updates"):
        return []
    log = config.parent / UPDATES
    try:
        updates = [json.loads(line) for line in log.read_text("utf-8").splitlines()]
    except (OSError, ValueError):
        updates = []
    if len(updates) != provenance["updates"]:
        raise ZooError(f"{log} is missing or damaged, and the run rests on it. Put it back.")
    contents = [provenance.get("inputs", {}), *(update.pop("inputs") for update in updates)]
    for given, fingerprints in zip([first, *updates], contents):
        for name, then in fingerprints.items():
            if given[name] == describe(None):
                raise ZooError(f"The run was given its {name} as a data frame, which is not kept.")
            if fingerprint(given[name]) != then:
                raise ZooError(f"{given[name]} has changed since the run read it. Put it back.")
    return updates


def _replay_answers(options: dict[str, Any], answers: Path) -> None:
    """A recorded run's judge is never called again: its answers are given as labels."""
    judged = options.pop("judge", None) and options.pop("ask", 0)
    if answers.exists():
        data = options["data"]
        data["labels"] = [str(answers), *(data.get("labels") or [])]
    elif judged:
        raise ZooError(f"{answers} is missing, and the run rests on it. Put it back.")
