"""Entry points to classes, lazily: listing reads metadata, and a plugin is imported when used."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, get_args, get_type_hints

import yaml

from zoo.errors import ZooError, choices_hint
from zoo.support.imports import collector_paused

Kind = Literal["encoders", "heads", "labellers", "judges", "preferences", "rules"]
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
    hints: dict[str, Any] = {}
    for base in reversed(plugin.__mro__[:-1]):
        hints |= get_type_hints(base.__init__, include_extras=True)  # type: ignore[misc]
    return {
        name: option.replace(annotation=hints.get(name, Any))
        for name, option in init_parameters(plugin).items()
    }


def init_parameters(owner: type[Any]) -> dict[str, inspect.Parameter]:
    """The named arguments of a class's `__init__`, and of those that its `**kwargs` reach."""
    found: dict[str, inspect.Parameter] = {}
    for base in owner.__mro__[:-1]:
        if "__init__" in vars(base):
            parameters = list(inspect.signature(base.__init__).parameters.values())[1:]  # type: ignore[misc]
            named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            found = {p.name: p for p in named} | found
            if not any(p.kind is p.VAR_KEYWORD for p in parameters):
                break
    return found


def checked_options(plugin: type[Any], given: Mapping[str, Any], subject: str) -> dict[str, Any]:
    """The given options checked against their types, and the defaults for the rest."""
    known = options_of(plugin)
    if unknown := sorted(given.keys() - known.keys()):
        hint = choices_hint(unknown[0], known) if known else "It takes none."
        raise ZooError(f"{subject} has no option {unknown[0]!r}. {hint}")
    options = {}
    for key, option in known.items():
        if key in given:
            options[key] = _validated(given[key], option, subject)
        elif option.default is option.empty:
            raise ZooError(f"{subject} needs the option {key!r}. Write NAME:{key}=VALUE.")
        else:
            options[key] = option.default
    return options


def resolve(kind: Kind, spec: Spec) -> Choice:
    """A spec with its options checked and its defaults filled in."""
    choice = Choice.parse(spec)
    subject = f"The {kind[:-1]} {choice.name!r}"
    return Choice(choice.name, checked_options(load(kind, choice.name), choice.options, subject))


def create(kind: Kind, spec: Spec) -> Any:
    choice = resolve(kind, spec)
    return load(kind, choice.name)(**choice.options)


def create_all(kind: Kind, specs: Iterable[Spec]) -> dict[str, Any]:
    """Several plugins, each under its spec as the user wrote it."""
    return {str(Choice.parse(spec)): create(kind, spec) for spec in specs}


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
