"""zoo predict: a score for every post, from a trained model."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from zoo.errors import ZooError
from zoo.relevance import saved
from zoo.relevance.answers import FOUND
from zoo.relevance.evaluation import Ranking, best_first, measure
from zoo.relevance.forecast import forecast
from zoo.relevance.screen import screen_metrics
from zoo.reports.methods import methods_paragraph
from zoo.reports.recording import Recorder, Wandb, dated_folder
from zoo.reports.report import Report
from zoo.reports.retrieval import retrieval_report
from zoo.reports.retrieval_result import RetrievalResult, note_faulty_ids, write_selected
from zoo.reports.verdict import Basis
from zoo.runs.folder import ANSWERED, METHODS, MODEL, SCORES, Run
from zoo.support.paths import PathLike, local
from zoo.tables.frames import is_pandas
from zoo.tables.sources import fingerprint
from zoo.training.base_module import read_checkpoint
from zoo.training.cli import Experiment
from zoo.training.notebooks import without_forking
from zoo.training.prediction import measured_split, score_corpus
from zoo.training.recipes import Recipe, RecipeSource
from zoo.training.relevance_module import RelevanceModule
from zoo.training.trained import Trained, trained_recipe
from zoo.training.trainer import quietly
from zoo.workflows.fit import experiment_of, running

_PARTS = "parts"


class Selection(NamedTuple):
    """The options that say how posts are selected from a model's scores."""

    top: int | None
    screen: bool


@without_forking
def predict(
    *recipes: RecipeSource,
    run: PathLike | None = None,
    ckpt_path: PathLike | None = None,
    top: int | None = None,
    screen: bool = True,
    out: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> RetrievalResult:
    """Score posts with a trained model.

    Args:
        *recipes: a file, or a shipped recipe's name, whose settings override the run's.
        run: take the model and the settings from this run, or the model from this folder.
        ckpt_path: take the model from this checkpoint instead.
        top: select this many posts, instead of those above the model's cut-off.
        screen: of a large corpus, encode only the posts that may be selected.
        out: the folder to write. By default it is a new one under runs/.
        arguments: flags of the Lightning CLI, as in ["--data.posts", "posts.csv"].
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **settings: sections of a recipe, such as `data={"posts": ...}`.

    Returns:
        The scores, the metrics and the folder.

    Examples:
        >>> _ = zoo.fit("ngram", trainer={"max_epochs": 1}, out="fit")
        >>> posts = pl.DataFrame({"text": ["Tenants need rent control", "We won the cup"]})
        >>> zoo.predict(run="fit/model", data={"posts": posts}, top=1).scores["selected"].to_list()
        [True, False]
    """
    trained = trained_recipe("predict", recipes, settings, arguments, run, ckpt_path)
    folder = out or dated_folder("predict")
    return score_with("predict", trained, Selection(top, screen), folder, overwrite, wandb)


def score_with(
    command: str,
    trained: Trained,
    selection: Selection,
    out: PathLike,
    overwrite: bool,
    wandb: Wandb,
) -> RetrievalResult:
    check_scoring(trained.recipe, selection.top)
    with quietly():
        experiment = experiment_of(trained.recipe, command)
        module = experiment.model
        if trained.checkpoint:
            module.on_load_checkpoint(checkpoint := read_checkpoint(trained.checkpoint))
            module.load_state_dict(checkpoint["state_dict"])
        # So that scores from a model since replaced are never resumed.
        weights = trained.checkpoint or saved.heads_file(trained.options["run"])
        options, provenance = trained.options | selection._asdict(), {"model": fingerprint(weights)}
        with running(experiment, options, out, overwrite, wandb, provenance) as (recorder, _):
            announce_cost(experiment, selection.screen)
            return score_and_report(experiment, recorder, Run(local(out)), selection, {})


def check_scoring(recipe: Recipe, top: int | None) -> None:
    if not issubclass(recipe.model_class, RelevanceModule):
        raise ZooError(
            f"A {recipe.model_class.__name__} scores no posts. Use zoo fit to train it; its "
            "factors serve zoo elect and zoo trends."
        )
    if top is not None and top < 1:
        raise ZooError(f"--top is a number of posts, at least 1, not {top}.")


def announce_cost(experiment: Experiment, screen: bool) -> None:
    if experiment.trainer.is_global_zero:
        device = experiment.trainer.strategy.root_device
        forecast(experiment.model.scorer, experiment.datamodule.corpus, device, screen)


def score_and_report(
    experiment: Experiment,
    recorder: Recorder,
    run: Run,
    selection: Selection,
    findings: dict[str, float],
    judged: pl.DataFrame = FOUND,
) -> RetrievalResult:
    """Score every post, select, and write the run's files. `judged` are a judge's new answers."""
    module, data, (top, screen) = experiment.model, experiment.datamodule, selection
    parts = score_corpus(experiment.trainer, module, data, run.stage / _PARTS, screen, top)
    if not recorder.run:
        return RetrievalResult(report=Report("", ""))

    answers = pl.concat([data.answers, judged]).drop_nulls("label").unique("row", keep="last")
    answer = pl.col("row").replace_strict(
        answers["row"], answers["label"], default=None, return_dtype=pl.Float64
    )
    parts = parts.with_columns(score=answer.fill_null(pl.col("score")))
    scored = parts.drop("id", "keywords").collect()
    if len(scored) < len(data.corpus):
        raise ZooError(
            "Some processes' scores are missing. Give --out a folder that they all share."
        )
    scores = scored["score"].to_numpy()
    order = best_first(scores, scored["row"].to_numpy())
    selected = scores >= module.threshold
    if top is not None:
        selected[:] = False
        selected[order[:top]] = True
        answered = scored["answered"].to_numpy()
        selected[answered] = scores[answered] > 0.5
        lowest = scores[selected].min(initial=1.0)
        module.scorer.cut_off.threshold.fill_(lowest)  # --topic then agrees with the selection
    if (run.stage / MODEL).exists():
        saved.save_heads(module.scorer, run.stage / MODEL)
    else:
        module.save(run.stage)
    table = (
        parts.select("id", "score")
        .collect()
        .with_columns(selected=selected, encoded=scored["encoded"])
    )
    table.write_parquet(run.stage / SCORES)
    note_faulty_ids(table["id"])
    sources = answers.select("row", "source").lazy()
    given = parts.filter("answered").select("row", "id", label=pl.col("score") > 0.5)
    taught = given.join(sources, on="row", how="left", maintain_order="left").collect()
    taught.write_parquet(run.stage / ANSWERED)
    ranking = Ranking.of(scored, selected)
    write_selected(data.corpus.posts, ranking.row[selected], scores[selected], run.stage)
    metrics: dict[str, Any] = {**measure(ranking, data.corpus.groups, intervals=True), **findings}
    metrics |= (screening := screen_metrics(scored, data.corpus.groups))
    metrics["split"] = measured_split(module, data)
    used = parts.select(pl.col("keywords").explode().drop_nulls().unique()).collect().to_series()
    basis = Basis(run.folder, data.about, taught["source"], set(used), screening)
    methods = methods_paragraph(
        recorder.config, metrics, module.threshold, data.corpus.groups, taught["source"]
    )
    run.write(METHODS, methods)
    report = retrieval_report(data.corpus, ranking, order, metrics, basis, methods)
    report = replace(report, simulated=bool(experiment.recipe.stand_ins))
    result = RetrievalResult(report=report, metrics=metrics, methods=methods, folder=run.stage)
    if is_pandas(data.posts):
        result = result.for_pandas(data.posts, data.corpus.posts.positions(ranking.row))
    recorder.finish(result := replace(result, folder=run.folder))
    shutil.rmtree(run.stage / _PARTS)
    return result
