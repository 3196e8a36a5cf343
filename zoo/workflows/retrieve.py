"""zoo retrieve: a fit, and then a prediction for every post."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Unpack

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.keywords import KeywordSource
from zoo.relevance.saved import load_scorer
from zoo.reports.recording import Wandb
from zoo.runs.folder import CHECKPOINTS, MODEL, Run
from zoo.support.paths import PathLike, local
from zoo.tables import Layout, Source
from zoo.tables.sources import located
from zoo.training.notebooks import without_forking
from zoo.training.recipes import Recipe, RecipeSource, merge_recipes
from zoo.training.trained import Trained, with_pretrained
from zoo.training.trainer import quietly, run_fit
from zoo.workflows.fit import experiment_of, running
from zoo.workflows.predict import (
    RetrievalResult,
    announce_cost,
    check_scoring,
    score_and_report,
    score_with,
)

_HELD_OUT_SHARE = 0.1


@without_forking
def retrieve(
    posts: Source,
    keywords: KeywordSource | None = None,
    *,
    out: PathLike,
    run: PathLike | None = None,
    users: Source = None,
    top: int | None = None,
    sample: int | None = None,
    recipe: RecipeSource = "default",
    encoder: registry.Spec | None = None,
    heads: Sequence[registry.Spec] | None = None,
    labeller: registry.Spec | None = None,
    substring: bool | None = None,
    use_gold: bool | None = None,
    devices: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **layout: Unpack[Layout],
) -> RetrievalResult:
    """Find the posts on a topic.

    An interrupted run resumes when it is run again.

    Args:
        posts: a table with a text column.
        keywords: a file with one keyword on each line, or a shipped list's name.
        out: the folder to write.
        run: reuse the model of this run, or of this model folder, instead of training one.
        users: a table of users, with their group.
        top: select this many posts, instead of estimating how many are on the topic.
        sample: take a quick look at this many random posts.
        recipe: a file, or a shipped recipe such as multilingual.
        encoder: in place of the recipe's.
        heads: in place of the recipe's, as in: leace relevance lexicon.
        labeller: in place of the recipe's.
        substring: match keywords inside words too.
        use_gold: train on the gold labels as well.
        devices: how many GPUs, or CPU processes, to use. By default it is one.
        seed: for the samples and the training. By default it is 0.
        settings: sections of a recipe, for anything that has no argument here.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **layout: `text`, `id`, `group`, `user`, `split`, `gold` and `encoding`.

    Returns:
        The scores, the metrics and the folder.

    Example:
        >>> found = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", top=50, out="run")
        >>> found.scores.columns, found.scores["selected"].sum()
        (['id', 'score', 'selected'], 50)
    """
    if (keywords is None) == (run is None):
        raise ZooError("Give either --keywords FILE, to train a model, or --run DIR, to reuse one.")
    if run is not None and use_gold:
        raise ZooError("--run reuses a model as it is. Leave out --use-gold.")
    data = {"posts": posts, "keywords": keywords, "users": users, "columns": layout or None}
    data |= {"sample": sample, "substring": substring, "use_gold": use_gold, "seed": seed}
    given = {
        "data": _given(data),
        "model": _given({"encoder": encoder, "heads": heads, "labeller": labeller}),
        "trainer": _given({"devices": devices}),
    } | _given({"seed_everything": seed})
    merged = merge_recipes([recipe, settings or {}], given)
    _hold_out_only_what_is_needed(merged)
    check_scoring(merged, top)
    if run is not None:
        trained = Trained(with_pretrained(merged, run), None, {"run": located(run)})
        return score_with("retrieve", trained, top, out, overwrite, wandb)
    return _fit_and_score(merged, top, Run(local(out)), overwrite, wandb)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _hold_out_only_what_is_needed(recipe: Recipe) -> None:
    """That is, to stop early, or to judge a model that trains on gold labels."""
    stops_early = any(layer.get("patience") is not None for layer in recipe.layers)
    recipe.data.setdefault("val_share", _HELD_OUT_SHARE if stops_early else 0.0)
    recipe.data.setdefault("test_share", _HELD_OUT_SHARE if recipe.data.get("use_gold") else 0.0)


def _fit_and_score(
    recipe: Recipe, top: int | None, run: Run, overwrite: bool, wandb: Wandb
) -> RetrievalResult:
    with quietly():
        experiment = experiment_of(recipe, "retrieve", run)
        module, data = experiment.model, experiment.datamodule
        with running(experiment, {"top": top}, run.folder, overwrite, wandb) as (recorder, resumed):
            data.train_rows  # noqa: B018 - a mistake in the keywords comes before any estimate
            announce_cost(experiment)
            if resumed and (run.stage / MODEL).exists():
                module.scorer = load_scorer(run.stage / MODEL)
            else:
                run_fit(experiment.trainer, module, data, run if resumed else None)
            result = score_and_report(experiment, recorder, run, resumed, top, module.findings)
            if recorder.run:  # they served only to resume; a user's own checkpoints stay
                for name in ("last.ckpt", "best.ckpt"):
                    (run.stage / CHECKPOINTS / name).unlink(missing_ok=True)
                with suppress(OSError):
                    (run.stage / CHECKPOINTS).rmdir()
    return result
