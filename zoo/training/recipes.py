"""Recipes, settings and flags merged into one description of a model, its data and a Trainer."""

import json
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import yaml
from lightning import LightningDataModule, LightningModule

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.runs.shipped import find_config
from zoo.runs.upgrade import upgrade_options, upgraded_config
from zoo.support.paths import PathLike, local
from zoo.support.serial import plain, read_yaml
from zoo.tables.frames import as_table
from zoo.training.posts_data import PostsData

RecipeSource = PathLike | Mapping[str, Any]  # a file, a shipped recipe's name, or the settings

CLASS_PATH = "class_path"
SECTIONS = ("model", "data")
_DEFAULT_MODULE = "zoo.RelevanceModule"
_FOR_THE_COMMAND = (
    "command",
    "provenance",
    "run",
    "test",
    "ckpt_path",
    "top",
    "screen",
    "judge",
    "ask",
)


@dataclass
class Recipe:
    """The model and its data are settled here; Lightning's parser merges the rest."""

    model_class: type[LightningModule]
    data_class: type[LightningDataModule]
    model: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    layers: list[dict[str, Any]] = field(default_factory=list)  # trainer, optimizer and so on
    flags: list[str] = field(default_factory=list)  # likewise
    stated: set[str] = field(default_factory=set)  # the model's options that no recipe file gave
    stand_ins: dict[str, Any] = field(default_factory=dict)  # simulated tables, by data option

    def arguments(self) -> list[str]:
        """For Lightning's parser, which takes only text."""
        data = {key: value for key, value in self.data.items() if key not in self.frames}
        layers = [*self.layers, {"model": self.model, "data": data}]
        configs = [f"--config={json.dumps(plain(layer), ensure_ascii=False)}" for layer in layers]
        return [*configs, *self.flags]

    @property
    def frames(self) -> dict[str, Any]:
        given = {key: value for key, value in self.data.items() if _holds_frames(value)}
        return given | self.stand_ins


def merge_recipes(
    recipes: Sequence[RecipeSource],
    settings: Mapping[str, Any] | None = None,
    arguments: Sequence[str] = (),
) -> Recipe:
    """Later recipes override earlier ones, `settings` those, and command-line `arguments` all."""
    own_flags, other_flags = _split_flags(arguments)
    files = [_layer(r if isinstance(r, Mapping) else read_yaml(find_config(r))) for r in recipes]
    stated = [_layer(settings or {}), *(_layer(_nested(*flag)) for flag in own_flags)]
    layers = [*files, *stated]

    def last_class(section: str) -> Any:
        named = [layer[section][CLASS_PATH] for layer in layers if CLASS_PATH in layer[section]]
        return named[-1] if named else None

    model_class = _imported(last_class("model") or _DEFAULT_MODULE, LightningModule)
    data_class = getattr(model_class, "data_class", PostsData)
    if last_class("data"):
        data_class = _imported(last_class("data"), LightningDataModule)
    recipe = Recipe(model_class, data_class, flags=other_flags)
    for layer in layers:
        _update(recipe.model, layer["model"], model_class)
        _update(recipe.data, layer["data"], data_class)
        upgrade_options(recipe.model, recipe.data)
        rest = {k: v for k, v in layer.items() if k not in (*SECTIONS, *_FOR_THE_COMMAND)}
        recipe.layers.append(rest)
    if issubclass(data_class, PostsData) and "posts" in recipe.data:
        recipe.data["posts"] = as_table(recipe.data["posts"])
    recipe.stated = {key.removesuffix("+") for layer in stated for key in layer["model"]}
    return recipe


def section_of(part: Any, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A module or data module as a config records it: its class, and all its options."""
    options = dict(part.hparams if given is None else given)
    if hasattr(part, "resolved_options"):
        taken = registry.init_parameters(type(part))
        options |= {key: value for key, value in part.resolved_options().items() if key in taken}
    module, name = type(part).__module__, type(part).__qualname__
    path = f"zoo.{name}" if module.startswith("zoo.") else f"{module}.{name}"
    return options if path in (_DEFAULT_MODULE, "zoo.PostsData") else {CLASS_PATH: path, **options}


def _holds_frames(value: Any) -> bool:
    return hasattr(value, "columns") or (isinstance(value, list) and any(map(_holds_frames, value)))


class _Text(str):
    """A flag's value, to be read once its option's type is known."""


def _split_flags(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    own, others, words = [], [], list(arguments)
    while words:
        flag, equals, value = (word := words.pop(0)).partition("=")
        has_value = equals or (words and not words[0].startswith("--"))
        if flag.startswith("--") and flag[2:].split(".")[0] in SECTIONS and has_value:
            own.append((flag[2:], value if equals else words.pop(0)))
        else:
            others.append(word)
    return own, others


def _nested(dotted: str, text: str) -> dict[str, Any]:
    value: Any = _Text(text)
    for key in reversed(dotted.split(".")):
        value = {key: value}
    return value


def _layer(config: Mapping[str, Any]) -> dict[str, Any]:
    """With `model` and `data` as flat options, whichever of Lightning's forms they came in."""
    layer = upgraded_config(config)
    for name in SECTIONS:
        section = layer.get(name) or {}
        if isinstance(section, str):
            section = read_yaml(section) if local(section).is_file() else _read(_Text(section))
            section = {CLASS_PATH: section} if isinstance(section, str) else section
        nested = section.get("init_args") or {} if isinstance(section, Mapping) else None
        if not isinstance(nested, Mapping):
            raise ZooError(f"{name} takes settings, as in {{OPTION: VALUE}}, not {section!r:.80}.")
        layer[name] = {**nested, **{k: v for k, v in section.items() if k != "init_args"}}
    return layer


def _imported(path: Any, base: type[Any]) -> Any:
    try:
        found = pkgutil.resolve_name(str(path) if "." in str(path) else f"zoo.{path}")
    except (ImportError, AttributeError, ValueError) as error:
        raise ZooError(
            f"Cannot import the class {path!s:.80} ({error}). Write MODULE.CLASS, and install the "
            "module or put its folder on PYTHONPATH."
        ) from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ZooError(f"{path} is not a {base.__name__}. Name a subclass of that.")
    return found


def _update(options: dict[str, Any], changes: Mapping[str, Any], owner: type[Any]) -> None:
    parameters = registry.init_parameters(owner)
    for written, value in changes.items():
        key = str(written).removesuffix("+")
        if key == CLASS_PATH:
            continue
        parameter = parameters.get(key)
        annotation = parameter and parameter.annotation
        value = _read(value, keep_text=str in (annotation, *get_args(annotation)))
        default = (
            None if not parameter or parameter.default is parameter.empty else parameter.default
        )
        earlier = options.get(key, default)
        if key != written:
            options[key] = [*(earlier or []), *(value if isinstance(value, list) else [value])]
        elif isinstance(value, Mapping) and "name" not in value and CLASS_PATH not in value:
            options[key] = _with_options(key, earlier, value)
        else:
            options[key] = value


def _with_options(key: str, earlier: Any, changes: Mapping[str, Any]) -> Any:
    """Options without a plugin's name are for the plugin, or list of plugins, chosen so far."""
    if isinstance(earlier, list | tuple):
        names = [registry.Choice.parse(spec).name for spec in earlier]
        for name, options in changes.items():
            if name not in names or not isinstance(options, Mapping):
                hint = choices_hint(str(name), names)
                raise ZooError(
                    f"Write {key}.NAME.OPTION for one of the {key}, not {name!r}. {hint}"
                )
        return [
            _with_options(key, spec, changes[name]) if name in changes else spec
            for name, spec in zip(names, earlier)
        ]
    if isinstance(earlier, str):
        earlier = registry.Choice.parse(earlier).as_spec()
    return {**(earlier or {}), **changes}


def _read(value: Any, keep_text: bool = False) -> Any:
    """Flags' values as YAML. With `keep_text`, a file called 2020 stays a name."""
    if isinstance(value, Mapping):
        return {key: _read(inner) for key, inner in value.items()}
    if not isinstance(value, _Text):
        return value
    try:
        if value.startswith(("[", "{")) or value == "null" or not keep_text:
            return yaml.safe_load(str(value))
    except yaml.YAMLError:
        pass
    return str(value)
