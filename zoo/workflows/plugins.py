"""zoo plugins: list, describe, scaffold and check."""

import inspect
import re
from dataclasses import asdict, dataclass
from importlib.resources import files
from string import Template
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import polars as pl

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.reports.recording import Result
from zoo.reports.report import Report, Section
from zoo.support.paths import PathLike, local


@dataclass(frozen=True, kw_only=True)
class PluginsResult(Result):
    found: dict[str, Any]
    failed: bool = False

    def to_dict(self) -> dict[str, Any]:
        return self.found


def plugins(name: str | None = None, *, load: bool = False) -> PluginsResult:
    """List the plugins, or describe one. Also: plugins new KIND NAME, and plugins check NAME.

    Args:
        name: the plugin whose options to show.
        load: import each one, to show its summary or its error.

    Returns:
        In `found`, the plugins by kind, or that one's description.

    Examples:
        >>> [row["name"] for row in zoo.plugins().found["labellers"]]
        ['keywords', 'one_round', 'self_training']
    """
    if name is not None:
        return _describe(_kind_of(name), name)
    found = {
        kind: [
            {"name": name, "package": " and ".join(map(registry.origin, points))}
            | (_loaded(kind, name) if load or len(points) > 1 else {})
            for name, points in registry.installed(kind).items()
        ]
        for kind in registry.KINDS
    }
    sections = [
        Section(kind.title(), "", pl.from_dicts(rows)) for kind, rows in found.items() if rows
    ]
    finding = "zoo plugins NAME shows one's options; --load imports them all, to find a broken one."
    return PluginsResult(found=dict(found.items()), report=Report("Plugins", finding, sections))


def check_plugin(spec: str) -> PluginsResult:
    """Hold a plugin to its kind's contract.

    Args:
        spec: its name, with any options.

    Returns:
        In `found`, whether it passed, and each check.

    Examples:
        >>> zoo.check_plugin("borda").found["passed"]
        True
    """
    from zoo.testing import run_checks

    checks = run_checks(_kind_of(registry.Choice.parse(spec).name), spec)
    broken = [check.name for check in checks if check.required and not check.passed]
    finding = (
        f"{spec} breaks the contract: {', '.join(broken)}."
        if broken
        else f"{spec} keeps the contract."
    )
    table = pl.DataFrame([asdict(check) for check in checks])
    report = Report("Check", finding, [Section("Checks", "", table)])
    return PluginsResult(
        found={"passed": not broken, "checks": table.to_dicts()}, failed=bool(broken), report=report
    )


def new_plugin(kind: str, name: str, out: PathLike | None = None) -> PluginsResult:
    """Write an installable package that holds a working plugin and its test.

    Args:
        kind: encoder, head, labeller, judge, preference or rule.
        name: the plugin's, in lower case.
        out: where to write the package. By default that is zoo-NAME.

    Returns:
        The package's folder.

    Examples:
        >>> sorted(path.name for path in zoo.new_plugin("rule", "mine").folder.iterdir())
        ['pyproject.toml', 'test_mine.py', 'zoo_mine.py']
    """
    group = next((known for known in registry.KINDS if kind in (known, known[:-1])), None)
    if group is None:
        raise ZooError(
            f"{kind!r} is no kind of plugin. {choices_hint(kind, [k[:-1] for k in registry.KINDS])}"
        )
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ZooError(f"Name it in lower-case letters, digits and underscores, not {name!r}.")
    folder = local(out or f"zoo-{name.replace('_', '-')}")
    if name in registry.installed(group):
        raise ZooError(f"The {group[:-1]} {name!r} is installed already. Choose another name.")
    if folder.exists() and any(folder.iterdir()):
        raise ZooError(f"{folder} is not empty. Choose another --out.")
    words = {"name": name, "kind": group, "Class": f"My{name.title().replace('_', '')}"}
    folder.mkdir(parents=True, exist_ok=True)
    for template, target in (
        ("pyproject", "pyproject.toml"),
        (group, f"zoo_{name}.py"),
        ("test", f"test_{name}.py"),
    ):
        text = (files("zoo.configs") / "templates" / f"{template}.txt").read_text("utf-8")
        (folder / target).write_text(Template(text).substitute(words), "utf-8")
    finding = (
        f"Next: pip install -e {folder.absolute()}, edit zoo_{name}.py, "
        f"and run zoo plugins check {name}."
    )
    return PluginsResult(
        found={"folder": folder}, report=Report("New plugin", finding), folder=folder
    )


def _kind_of(name: str) -> registry.Kind:
    kinds = [kind for kind in registry.KINDS if name in registry.installed(kind)]
    if not kinds:
        names = {name for kind in registry.KINDS for name in registry.installed(kind)}
        raise ZooError(f"No plugin is named {name!r}. {choices_hint(name, names)}")
    return kinds[0]


def _loaded(kind: registry.Kind, name: str) -> dict[str, str]:
    try:
        return {"summary": (inspect.getdoc(registry.load(kind, name)) or "").partition("\n")[0]}
    except ZooError as error:
        return {"error": str(error)}


def _describe(kind: registry.Kind, name: str) -> PluginsResult:
    from docstring_parser import parse

    plugin = registry.load(kind, name)
    documented = (parse(base.__doc__ or "").params for base in reversed(plugin.__mro__))
    helps = {
        p.arg_name: " ".join((p.description or "").split()) for params in documented for p in params
    }
    options = [
        {
            "option": key,
            "type": _type_name(option.annotation),
            "default": "(required)" if option.default is option.empty else str(option.default),
            "help": helps.get(key, ""),
        }
        for key, option in registry.options_of(plugin).items()
    ]
    about = (inspect.getdoc(plugin) or "").partition("\nArgs:")[0].strip()
    sections = [Section("Options", "", pl.DataFrame(options))] if options else []
    found = {"name": name, "kind": kind, "about": about, "options": options}
    return PluginsResult(
        found=found, report=Report(name, f"{name} ({kind[:-1]}): {about}", sections)
    )


def _type_name(annotation: Any) -> str:
    if get_origin(annotation) is Annotated:
        return _type_name(get_args(annotation)[0])
    if get_origin(annotation) in (Literal, Union, UnionType):
        return " | ".join(map(_type_name, get_args(annotation)))
    return getattr(annotation, "__name__", str(annotation)).replace("NoneType", "None")
