"""A paragraph that says how a retrieval was made, for a paper's methods section."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from zoo import registry
from zoo.registry import Choice
from zoo.runs.provenance import LIBRARIES
from zoo.support.paths import local

_LISTED_KEYWORDS = 40
_GUO = (
    "Meiqi Guo, Rebecca Hwa, Yu-Ru Lin and Wen-Ting Chung. Inflating Topic Relevance with "
    "Ideology: A Case Study of Political Ideology Bias in Social Topic Detection Models."
)
_LABELLERS = {
    "keywords": "The keyword matches were its positive examples",
    "one_round": "Its targets came from one round of self-training on the keyword matches",
    "self_training": "Its targets came from self-training on the keyword matches",
}


def methods_paragraph(
    config: Mapping[str, Any],
    metrics: Mapping[str, Any],
    threshold: float,
    groups: Sequence[str],
    answer_sources: pl.Series,
) -> str:
    """From what the run recorded. The references follow it, after an empty line."""
    installed = config["provenance"]["versions"]
    own = installed["fairzoo"]
    software = [*_plugin_packages(config["model"]), *(f"{n} {installed[n]}" for n in LIBRARIES)]
    posts = f"{metrics['posts']:,.0f} posts"
    topic = config["data"].get("about") or "the topic"
    sentences = [
        f"We selected the posts on {topic} from "
        f"{f'a random sample of {posts}' if config['data'].get('sample') else posts} with fairzoo "
        f"{own} (The fairzoo authors).",
        *_training(config, metrics, groups, answer_sources),
        *_selection(config, metrics, threshold),
        f"The random seed was {config['data'].get('seed', 0)}, and the other software was "
        f"{_joined(software)}.",
    ]
    references = [f"The fairzoo authors. fairzoo, version {own}. Software.", _GUO]
    return " ".join(sentences) + "\n\n" + "\n".join(references) + "\n"


def _training(
    config: Mapping[str, Any], metrics: Mapping[str, Any], groups: Sequence[str], sources: pl.Series
) -> list[str]:
    model, data = config["model"], config["data"]
    heads = _joined([Choice.parse(head).name for head in model["heads"]])
    classifier = f"a classifier with the encoder {_encoder(model['encoder'])} and the heads {heads}"
    if config.get("run") or config.get("ckpt_path"):
        return [f"We applied {classifier}, which had been trained in an earlier run."]
    keywords = data["keywords"]
    listed = f" ({', '.join(keywords)})" if len(keywords) <= _LISTED_KEYWORDS else ""
    labeller = Choice.parse(model["labeller"]).name
    targets = _LABELLERS.get(labeller, f"Its targets came from the labeller {labeller}")
    if labeller == "self_training" and len(groups) > 1:
        targets += f", with the wording of each of the {len(groups)} groups given equal weight"
    sentences = [
        f"We began with {len(keywords):,} keyword{'s' if keywords[1:] else ''}{listed}, which "
        f"matched {metrics['matches']:,.0f} posts. Keywords can favour one group's wording (Guo, "
        f"Hwa, Lin and Chung), so we trained {classifier}.",
        f"{targets}.",
    ]
    if data.get("exclude"):
        sentences.append("It was also given examples of what the topic is not.")
    if data.get("use_gold"):
        sentences.append("It was also trained on the gold labels of the training rows.")
    if named := sources.drop_nulls().value_counts().sort("source").rows():
        counts = _joined([f"{count:,} from {source}" for source, count in named])
        sentences.append(f"It also learned from labels ({counts}), which those posts kept.")
    return sentences


def _selection(config: Mapping[str, Any], metrics: Mapping[str, Any], cut: float) -> list[str]:
    how = "with the highest scores" if config.get("top") else f"that scored {cut:.2g} or more"
    sentences = [f"We kept the {metrics['selected']:,.0f} posts {how}."]
    if "screen/encoded" in metrics:
        sentences.append(
            f"A word-based screen chose {metrics['screen/encoded']:,.0f} posts for the classifier "
            f"to score; a random check of {metrics['screen/checked']:,.0f} of those that it had "
            f"passed over put its misses at about {metrics['screen/missed']:,.0f}."
        )
    if "bias/log_odds_selected" in metrics and "bias/log_odds_keywords" in metrics:
        first = next(name for name in metrics if name.startswith("selected/")).partition("/")[2]
        sentences.append(
            f"The log odds ratio of {first} against the other posts was "
            f"{metrics['bias/log_odds_keywords']:.2f} for the keyword matches and "
            f"{metrics['bias/log_odds_selected']:.2f} for the selection."
        )
    if metrics.get("precision/selected") is not None and metrics["selected"]:
        sentences.append(
            f"Against the gold labels, of which {metrics['precision/n']:,.0f} were positive, its "
            f"precision was {metrics['precision/selected']:.2f} and its recall "
            f"{metrics['precision/recall_selected']:.2f}."
        )
    else:
        sentences.append("[Report its precision and each group's recall here, from zoo estimate.]")
    return sentences


def _plugin_packages(model: Mapping[str, Any]) -> list[str]:
    """Those of other authors, with their versions."""
    used: dict[registry.Kind, list[registry.Spec]] = {
        "encoders": [model["encoder"]],
        "heads": model["heads"],
        "labellers": [model["labeller"]],
    }
    origins = {
        registry.origin(registry.find(kind, Choice.parse(spec).name))
        for kind, specs in used.items()
        for spec in specs
    }
    return sorted(origin for origin in origins if not origin.startswith("fairzoo "))


def _encoder(options: Mapping[str, Any]) -> str:
    details = [
        f"{name} {str(options[name])[:12]}"
        for name in ("revision", "precision")
        if options.get(name)
    ]
    model = str(options.get("model") or "")
    name = model if model and not local(model).exists() else options["name"]  # a folder says little
    return f"{name} ({', '.join(details)})" if details else name


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
