"""Settings as format 1 stored them, in today's schema. Today's settings pass through unchanged."""

from collections.abc import Mapping
from typing import Any

from zoo.errors import ZooError, choices_hint
from zoo.registry import Choice

FORMAT_1_CUT_OFF = {"position": 0.45, "softness": 0.12, "quantile": 0.9, "max_span_in_sd": 18.0}
_CLASSES_OF_TASKS = {
    "relevance": {"model": "zoo.RelevanceModule", "data": "zoo.PostsData"},
    "joint": {"model": "zoo.JointModule", "data": "zoo.PostsData"},
    "ratings": {"model": "zoo.FactorModule", "data": "zoo.RatingsData"},
}


def upgraded_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A retrieval kept its recipe under `settings`, and a `task` stood for the two classes."""
    config = dict(config)
    if config.get("command") == "retrieve" and "provenance" in config and "settings" in config:
        kept = {key: config.get(key) for key in ("command", "run", "top", "provenance")}
        config = kept | config["settings"] | {"screen": False}
    if config.get("command") == "trends" and "provenance" in config:
        config.setdefault("min_accounts", 2)
    if "task" in config:
        task = str(config.pop("task"))
        if task not in _CLASSES_OF_TASKS:
            raise ZooError(f"There is no task {task!r}. {choices_hint(task, _CLASSES_OF_TASKS)}")
        for section, name in _CLASSES_OF_TASKS[task].items():
            if isinstance(config.get(section) or {}, Mapping):
                config[section] = {"class_path": name, **(config.get(section) or {})}
    return config


def upgrade_options(model: dict[str, Any], data: dict[str, Any]) -> None:
    """Change, in place, the options that have since become plugins or moved."""
    if "balance_groups" in data:
        model["balance_groups"] = data.pop("balance_groups")
    if "self_train" in model:
        model["labeller"] = "one_round" if model.pop("self_train") else "keywords"
        model.setdefault("pilot", None)
        data.setdefault("keep_copies", True)
        data.setdefault("max_matches", data.get("max_examples", 50_000) // 2 + 1)
    if "lexicon" in model:
        model["heads"] = with_lexicon(model.get("heads", ["relevance"]), model.pop("lexicon"))


def with_lexicon(heads: list[Any], share: float) -> list[Any]:
    """The lexicon stood outside the heads, where none of them could see or change it."""
    others = [head for head in heads if Choice.parse(head).name != "lexicon"]
    return [*others, {"name": "lexicon", "share": share, "exposed": False}] if share else others
