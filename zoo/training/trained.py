"""A recipe for a model that is trained already. Nothing in a stranger's files is imported."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from zoo import registry
from zoo.errors import ZooError
from zoo.runs.folder import (
    CHECKPOINTS,
    CONFIG,
    FACTORS,
    is_finished,
    read_run,
    refuse_several_topics,
)
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.support.serial import plain
from zoo.tables.sources import located
from zoo.training.base_module import read_checkpoint
from zoo.training.factor_module import FactorModule
from zoo.training.joint_module import JointModule
from zoo.training.posts_data import PostsData
from zoo.training.ratings_data import RatingsData
from zoo.training.recipes import CLASS_PATH, Recipe, RecipeSource, merge_recipes
from zoo.training.relevance_module import RelevanceModule

_OWN_CLASSES = {
    f"zoo.{own.__name__}": own
    for own in (RelevanceModule, JointModule, FactorModule, PostsData, RatingsData)
}
_FIXED_BY_TRAINING = {"encoder", "heads", "labeller", "cut_off", "learning_rate", "rank", "kind"}
_SPLIT = ("seed", "val_share", "test_share")


class Trained(NamedTuple):
    recipe: Recipe
    checkpoint: PathLike | None  # still to be loaded, where there is no saved model
    options: dict[str, Any]  # how the config records where the model came from


def trained_recipe(
    stage: str,
    recipes: Sequence[RecipeSource],
    settings: Mapping[str, Any],
    arguments: Sequence[str],
    run: PathLike | None,
    ckpt_path: PathLike | None,
) -> Trained:
    """The settings of the run or checkpoint, under those that are given."""
    options = {"run": located(run), "ckpt_path": located(ckpt_path)}
    if {"--help", "-h"} & set(arguments):
        return Trained(merge_recipes(recipes, settings, arguments), None, options)
    if run is None and ckpt_path is not None:
        inherited = _checkpoint_settings(ckpt_path, required=not recipes)
        return Trained(
            merge_recipes([inherited, *recipes], settings, arguments), ckpt_path, options
        )
    if run is None or ckpt_path is not None:
        raise ZooError(f"zoo {stage} needs one trained model: --run DIR, or --ckpt_path FILE.")
    refuse_several_topics(run)
    config = read_run(run)[0] if is_finished(local(run)) else {}
    has_ratings = (local(run) / FACTORS).exists()
    inherited = _plain_settings(config, FactorModule if has_ratings else RelevanceModule, run)
    recipe = merge_recipes([inherited, *recipes], settings, arguments)
    _note_other_class(config, recipe, run)
    if stage != "predict":
        _refuse_other_split(config, recipe, run)
    if "pretrained" in registry.init_parameters(recipe.model_class):
        return Trained(with_pretrained(recipe, run), None, options)
    saved = [local(run) / CHECKPOINTS / name for name in ("best.ckpt", "last.ckpt")]
    if not any(path.exists() for path in saved):
        raise ZooError(f"{run} holds no {CHECKPOINTS}/last.ckpt. Name one with --ckpt_path.")
    _refuse_changes(recipe)
    return Trained(recipe, next(path for path in saved if path.exists()), options)


def with_pretrained(recipe: Recipe, run: PathLike) -> Recipe:
    _refuse_changes(recipe)
    recipe.model = {k: v for k, v in recipe.model.items() if k not in _FIXED_BY_TRAINING}
    recipe.model["pretrained"] = str(local(run).absolute())
    return recipe


def _refuse_changes(recipe: Recipe) -> None:
    if changed := sorted(recipe.stated & _FIXED_BY_TRAINING):
        raise ZooError(f"--run reuses a model as it is. Leave out its {' and '.join(changed)}.")


def _checkpoint_settings(path: PathLike, required: bool) -> dict[str, Any]:
    checkpoint = read_checkpoint(path)
    if "zoo_class" in checkpoint and checkpoint["zoo_class"] in _OWN_CLASSES:
        module = _OWN_CLASSES[checkpoint["zoo_class"]]
        saved = {
            "model": checkpoint.get("hyper_parameters"),
            "data": checkpoint.get("datamodule_hyper_parameters"),
        }
        return _plain_settings(saved, module, path, only_known=True)
    if required:
        raise ZooError(f"{path} holds no settings. Also give its run's {CONFIG}, with --config.")
    return {}


def _plain_settings(
    config: Mapping[str, Any], module: Any, source: PathLike, only_known: bool = False
) -> dict[str, Any]:
    """Only the zoo's own classes are taken, since none of their options can name a class."""
    sections = {}
    for name, usual in (("model", module), ("data", module.data_class)):
        given = config.get(name) or {}
        options = isinstance(given, dict) and {k: v for k, v in given.items() if k != CLASS_PATH}
        if options is False or CLASS_PATH in json.dumps(plain(options), default=str):
            raise ZooError(f"The {name} settings of {source} are not plain. Train it again.")
        path = str(given.get(CLASS_PATH, f"zoo.{usual.__name__}"))
        if only_known or path not in _OWN_CLASSES:  # a subclass may have options of its own
            known = registry.init_parameters(usual)
            options = {key: value for key, value in options.items() if key in known}
            path = f"zoo.{usual.__name__}"
        for of_training in ("labels", "exclude"):  # the model holds what they taught
            options.pop(of_training, None)
        sections[name] = {CLASS_PATH: path, **options}
    return sections


def _note_other_class(config: Mapping[str, Any], recipe: Recipe, run: PathLike) -> None:
    for name, used in (("model", recipe.model_class), ("data", recipe.data_class)):
        path = (config.get(name) or {}).get(CLASS_PATH)
        if path and str(path) not in _OWN_CLASSES and used in _OWN_CLASSES.values():
            note(
                f"{run} was trained with {path}, which is not imported from a run folder, so "
                f"{used.__name__} stands in. If you trust it, add --config {local(run) / CONFIG}."
            )


def _refuse_other_split(config: Mapping[str, Any], recipe: Recipe, run: PathLike) -> None:
    """A model of format 1 does not know its training posts, so only its own split is safe."""
    is_format_1 = {"lexicon", "rank"} & (config.get("model") or {}).keys()
    for key in _SPLIT if is_format_1 else ():
        trained = (config.get("data") or {}).get(key)
        if trained is not None and recipe.data.get(key) != trained:
            raise ZooError(
                f"{run} was trained with data.{key}={trained}, and any other value may hold out "
                "rows that it has seen. Keep it, or train again with zoo fit."
            )
