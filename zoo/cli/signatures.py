"""The Python twins' arguments, read from their source. Importing them would take seconds."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from docstring_parser import google

REQUIRED: Any = object()

# The classes whose fields a twin takes as keyword arguments, by the file that defines them.
_OPTION_CLASSES = {
    "TrendSettings": "trending/settings.py",
    "Layout": "tables/layout.py",
    "BallotOptions": "elections/formats/marks.py",
}


class Parameter(NamedTuple):
    name: str
    annotation: str
    default: Any
    help: str
    by_position: bool = False
    repeated: bool = False  # as in *runs
    group: str = ""  # the class that it is a field of, if any


class Twin(NamedTuple):
    summary: str
    parameters: list[Parameter]


def read_twin(module: str, name: str) -> Twin:
    """A function of `zoo.workflows`, as its signature and its docstring describe it."""
    function = _definition(f"workflows/{module}.py", name)
    doc = google.parse(ast.get_docstring(function))
    helps, arguments = _helps(doc), function.args
    padding = [None] * (len(arguments.args) - len(arguments.defaults))
    parameters = [
        _parameter(argument.arg, argument.annotation, default, helps)._replace(by_position=True)
        for argument, default in zip(arguments.args, [*padding, *arguments.defaults])
    ]
    if starred := arguments.vararg:
        parameter = _parameter(starred.arg, starred.annotation, None, helps)
        parameters.append(parameter._replace(by_position=True, repeated=True))
    parameters += [
        _parameter(argument.arg, argument.annotation, default, helps)
        for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults)
    ]
    if arguments.kwarg:  # its help names, in backticks, whole classes of options or single fields
        named = re.findall(r"`(\w+)`", helps[arguments.kwarg.arg])
        parameters += {f.name: f for f in _fields() if f.name in named or f.group in named}.values()
    return Twin(doc.short_description or "", parameters)


def _fields() -> Iterator[Parameter]:
    for name, file in _OPTION_CLASSES.items():
        definition = _definition(file, name)
        helps = _helps(google.parse(ast.get_docstring(definition)))
        for line in definition.body:
            if isinstance(line, ast.AnnAssign):
                default = line.value or ast.Constant(None)
                field = _parameter(ast.unparse(line.target), line.annotation, default, helps)
                yield field._replace(group=name)


def _parameter(name: str, annotation: Any, default: Any, helps: dict[str, str]) -> Parameter:
    value = REQUIRED if default is None else ast.literal_eval(default)
    return Parameter(name, ast.unparse(annotation), value, helps[name])


def _helps(doc: Any) -> dict[str, str]:
    return {entry.arg_name.lstrip("*"): " ".join(entry.description.split()) for entry in doc.params}


@cache
def _definition(file: str, name: str) -> Any:
    module = ast.parse((files("zoo") / file).read_text("utf-8"))
    return next(node for node in module.body if getattr(node, "name", None) == name)
