"""Entry points to classes, lazily: listing reads metadata, and a plugin is imported when used."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, get_args, get_type_hints

import yaml

from zoo.errors import ZooError, choices_hint
from zoo.imports import collector_paused

Kind = Literal["encoders", "heads", "preferences", "rules"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# "stv", "stv:transfers=whole" or {"name": "stv", "transfers": "whole"}
Spec = str | dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """A plugin's short name and plain options: all that a config or a saved model holds."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, spec: Spec) -> "Choice":
        if isinstance(spec, Mapping):
            options = dict(spec)
            if "name" not in options:
                raise ZooError(f"The plugin {spec} has no name. Add one, as in {{name: stv}}.")
            return cls(str(options.pop("name")), options)
        name, _, listed = spec.partition(":")
        pairs = [pair.partition("=") for pair in listed.split(",") if pair]
        try:
            return cls(name.strip(), {key.strip(): yaml.safe_load(raw) for key, _, raw in pairs})
        except yaml.YAMLError:
            raise ZooError(f"Cannot read {spec!r}. Write NAME:OPTION=VALUE,OPTION=VALUE.") from None

    def as_spec(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    def __str__(self) -> str:
        listed = ",".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}:{listed}" if listed else self.name


@cache
def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    """Every entry point of a kind by name; more than one means a clash."""
    found = defaultdict(list)
    for point in entry_points(group=f"zoo.{kind}"):
        found[point.name].append(point)
    return dict(sorted(found.items()))


def origin(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def find(kind: Kind, name: str) -> EntryPoint:
    points = installed(kind).get(name)
    if not points:
        raise ZooError(f"No {kind[:-1]} is named {name!r}. {choices_hint(name, installed(kind))}")
    if len(points) > 1:
        owners = " and ".join(sorted(map(origin, points)))
        raise ZooError(f"{owners} both provide the {kind[:-1]} {name!r}. Uninstall one of them.")
    return points[0]


def load(kind: Kind, name: str) -> type[Any]:
    point = find(kind, name)
    try:
        with collector_paused():
            return point.load()
    except Exception as error:
        raise ZooError(
            f"The {kind[:-1]} {name!r} from {origin(point)} fails at import "
            f"({type(error).__name__}: {error}). Repair or uninstall that package."
        ) from error


def options_of(plugin: type[Any]) -> dict[str, inspect.Parameter]:
    """A plugin's options, which are its typed `__init__` arguments."""
    hints = get_type_hints(plugin.__init__, include_extras=True)
    parameters = list(inspect.signature(plugin.__init__).parameters.values())[1:]
    return {
        option.name: option.replace(annotation=hints.get(option.name, Any))
        for option in parameters
        if option.kind not in (option.VAR_POSITIONAL, option.VAR_KEYWORD)
    }


def resolve(kind: Kind, spec: Spec) -> Choice:
    """Check a spec's options against their types, and fill in the defaults."""
    choice = Choice.parse(spec)
    known = options_of(load(kind, choice.name))
    subject = f"The {kind[:-1]} {choice.name!r}"
    for key in choice.options.keys() - known.keys():
        hint = choices_hint(key, known) if known else "It takes none."
        raise ZooError(f"{subject} has no option {key!r}. {hint}")
    options = {}
    for key, option in known.items():
        if key in choice.options:
            options[key] = _validated(choice.options[key], option, subject)
        elif option.default is option.empty:
            raise ZooError(f"{subject} needs the option {key!r}: {choice.name}:{key}=VALUE.")
        else:
            options[key] = option.default
    return Choice(choice.name, options)


def create(kind: Kind, spec: Spec) -> Any:
    choice = resolve(kind, spec)
    return load(kind, choice.name)(**choice.options)


def _validated(value: Any, option: inspect.Parameter, subject: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError  # slow, and rarely needed

    adapter = TypeAdapter(
        tuple[option.annotation],  # type: ignore[name-defined]
        config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False),
    )
    try:
        return adapter.validate_python((value,))[0]
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise ZooError(f"{subject} cannot take {option.name}={value!r}. {problem}.") from None
