"""The commands and their options, derived from their Python twins."""

import argparse
import re
from importlib.metadata import version
from typing import Any, NamedTuple

from zoo.cli.signatures import REQUIRED, Parameter, Twin, read_twin

COMMANDS = (
    *("demo", "audit", "retrieve", "sample", "estimate", "elect", "trends", "why"),
    *("fit", "validate", "test", "predict", "study", "repeat", "compare", "plugins"),
)
_PLUGIN_ACTIONS = {"new": "new_plugin", "check": "check_plugin"}
_FLAGS = {"recipes": ["-c", "--config"], "overrides": ["--set"], "keywords": ["--keywords"]}
_ONLY_IN_PYTHON = ("arguments", "settings")
_OPTIONAL_POSITIONALS = ("name", "events")  # of zoo plugins, and of a resumed zoo trends
_METAVARS = {"Spec": "PLUGIN", "Wandb": "PROJECT", "Source": "PATH", "PathLike": "PATH"}


class Command(NamedTuple):
    function: str  # its twin's name in `zoo`
    twin: Twin
    parser: argparse.ArgumentParser
    words: list[str]  # what follows the command's name

    @property
    def takes_lightning_flags(self) -> bool:
        return any(parameter.name == "arguments" for parameter in self.twin.parameters)


def top_parser() -> argparse.ArgumentParser:
    """For `zoo --help`, `zoo --version`, and a command that does not exist."""
    parser = argparse.ArgumentParser(
        "zoo",
        description="Summarise what a crowd says without silencing part of it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("fairzoo"))
    commands = parser.add_subparsers(metavar="COMMAND")
    for name in COMMANDS:
        commands.add_parser(name, help=read_twin(name, name).summary)
    return parser


def command_of(name: str, words: list[str]) -> Command:
    function, program = name, f"zoo {name}"
    action = next((word for word in words if not word.startswith("-")), "")
    if name == "plugins" and action in _PLUGIN_ACTIONS:
        function, program, words = _PLUGIN_ACTIONS[action], f"{program} {action}", list(words)
        words.remove(action)
    twin = read_twin(name, function)
    parser = argparse.ArgumentParser(
        program,
        description=twin.summary,
        argument_default=argparse.SUPPRESS,  # so that the twin's own defaults hold
        allow_abbrev=False,
        add_help=False,
    )
    command = Command(function, twin, parser, words)
    if not command.takes_lightning_flags:  # or Lightning's parser must see the flag too
        parser.add_argument("-h", "--help", action="help", help="show this help")
    parser.add_argument("--json", action="store_true", help="print the result alone, as JSON")
    tables = parser.add_argument_group("reading tables (a JSON field is named as in record.text)")
    for parameter in twin.parameters:
        if (name, parameter.name) == ("retrieve", "out"):  # a shell cannot hold the result
            parameter = parameter._replace(default=REQUIRED)
        if parameter.name not in _ONLY_IN_PYTHON:
            _add(tables if parameter.group == "Layout" else parser, parameter)
    return command


def _add(parser: Any, parameter: Parameter) -> None:
    name, annotation, default = parameter[:3]
    about = parameter.help.replace("%", "%%")
    flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
    if annotation.startswith("bool"):
        if default:
            about = f"do not {about}"
            parser.add_argument(f"--no-{name}", dest=name, action="store_false", help=about)
        else:
            parser.add_argument(flag, action="store_true", help=about)
        return
    if default not in (REQUIRED, None, ()):
        about += f" (default: {' '.join(default) if isinstance(default, tuple) else default})"
    if "Spec" in annotation:
        about += " A plugin is NAME or NAME:OPTION=VALUE; see zoo plugins."
    options = {"help": about} | _value_options(parameter)
    is_positional = parameter.by_position and (default is REQUIRED or name in _OPTIONAL_POSITIONALS)
    if is_positional and name not in _FLAGS:
        count = "+" if parameter.repeated else None if default is REQUIRED else "?"
        parser.add_argument(name, **options | {"metavar": name.upper(), "nargs": count})
        return
    if parameter.repeated or name == "overrides":
        options |= {"action": "append"}
    elif annotation.startswith("Sequence"):
        options |= {"nargs": "+"}
    flags = [f"--{name}"] if name == "ckpt_path" else _FLAGS.get(name, [flag])  # as in Lightning
    required = default is REQUIRED and not parameter.repeated
    parser.add_argument(*flags, dest=name, required=required, **options)


def _value_options(parameter: Parameter) -> dict[str, Any]:
    annotation = parameter.annotation
    if annotation.startswith("Literal"):
        return {"choices": re.findall(r"'(\w+)'", annotation)}
    if annotation.startswith("int"):
        return {"type": int, "metavar": "N"}
    if annotation.startswith("float"):
        return {"type": float, "metavar": "X"}
    known = [metavar for word, metavar in _METAVARS.items() if word in annotation]
    return {"metavar": known[0] if known else "NAME" if parameter.group == "Layout" else "TEXT"}
