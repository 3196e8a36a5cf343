"""zoo retrieve and zoo predict: a score for every post."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from zoo import registry
from zoo.atomic import replacing
from zoo.errors import ZooError
from zoo.paths import PathLike, local
from zoo.progress import note
from zoo.relevance import saved
from zoo.relevance.corpus import Corpus
from zoo.relevance.keywords import KeywordSource
from zoo.relevance.measures import Ranking, best_first, measure
from zoo.relevance.module import RelevanceModule
from zoo.relevance.scoring import forecast, ranking_of, score_corpus
from zoo.reports.report import Report
from zoo.reports.retrieval import retrieval_report
from zoo.reports.sheets import FOR_EXCEL, to_csv
from zoo.runs import SCORES, Run
from zoo.tables import Layout, Source
from zoo.tables.values import ROUNDED_ID, ROUNDED_REMEDY
from zoo.workflows.experiment import Experiment, Recipe
from zoo.workflows.inputs import fingerprint, located, run_config
from zoo.workflows.recording import Result, Wandb, dated_folder, recording
from zoo.workflows.trainer import quietly
from zoo.workflows.training import CHECKPOINTS, trained_experiment

_PARTS = "parts"
_SELECTED = "selected.csv"


@dataclass(frozen=True, kw_only=True)
class RetrievalResult(Result):
    @property
    def scores(self) -> pl.DataFrame:
        """`id`, `score` and `selected`, in the input's order."""
        assert self.folder, "only the first process has the result"
        return pl.read_parquet(self.folder / SCORES, glob=False)


def retrieve(
    posts: Source,
    keywords: KeywordSource | None = None,
    *,
    out: PathLike,
    run: PathLike | None = None,
    users: Source = None,
    recipe: Recipe = "default",
    encoder: registry.Spec | None = None,
    heads: Sequence[registry.Spec] | None = None,
    top: int | None = None,
    sample: int | None = None,
    substring: bool | None = None,
    use_gold: bool | None = None,
    devices: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **layout: Unpack[Layout],
) -> RetrievalResult:
    """Train on `keywords`, or reuse the model of `run`, and score every post.

    `top` selects that many instead of using the model's own cut-off. `settings` has the sections of
    a recipe, for anything that has no argument here. An interrupted run resumes when run again.
    """
    if (keywords is None) == (run is None):
        raise ZooError("Give either --keywords FILE, to train a model, or --run DIR, to reuse one.")
    if run is not None and (encoder or heads or use_gold):
        raise ZooError(
            "--run reuses a model as it is. Leave out --encoder, --heads and --use-gold."
        )
    data = {"posts": posts, "keywords": keywords, "users": users, "columns": layout or None}
    data |= {"sample": sample, "substring": substring, "use_gold": use_gold, "seed": seed}
    given = {
        "data": _given(data),
        "model": _given({"encoder": encoder, "heads": heads}),
        "trainer": _given({"devices": devices}),
    } | _given({"seed_everything": seed})
    # Nothing is held back unless it is needed: to stop early, or to judge gold labels trained on.
    whole = {"data": {"val_share": 0.0, "test_share": 0.1 if use_gold else 0.0}}
    with quietly():
        experiment = Experiment([whole, recipe, settings or {}, given], stage="retrieve")
        if not isinstance(experiment.model, RelevanceModule):
            raise ZooError(f"The recipe {recipe} does not train a relevance model. Use zoo fit.")
        if experiment.config["patience"] is not None and not experiment.datamodule.val_share:
            experiment.datamodule.val_share = 0.1
        if run is not None:
            experiment.model.load(saved.load_scorer(run))
        resolved = experiment.resolved()
        options = {"posts": located(posts), "keywords": resolved["data"]["keywords"]}
        options |= {"run": located(run), "top": top, "settings": resolved}
        return _score(experiment, "retrieve", options, None, out, overwrite, wandb)


def predict(
    *recipes: Recipe,
    out: PathLike | None = None,
    run: PathLike | None = None,
    ckpt_path: PathLike | None = None,
    top: int | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> RetrievalResult:
    """Score `data.posts` with a trained model, given as `run` or `ckpt_path`."""
    out = out or dated_folder("predict")
    with quietly():
        experiment, checkpoint = trained_experiment(
            "predict", [*recipes, settings], arguments, run, ckpt_path
        )
        if not isinstance(experiment.model, RelevanceModule):
            raise ZooError("A ratings run has no posts to score. Its factors.npz is for zoo elect.")
        options = experiment.resolved() | {"run": located(run), "ckpt_path": checkpoint, "top": top}
        return _score(experiment, "predict", options, checkpoint, out, overwrite, wandb)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _score(
    experiment: Experiment,
    command: str,
    options: dict[str, Any],
    checkpoint: str | None,
    out: PathLike,
    overwrite: bool,
    wandb: Wandb,
) -> RetrievalResult:
    module, data, trainer = experiment.model, experiment.datamodule, experiment.trainer
    if (top := options["top"]) is not None and top < 1:
        raise ZooError(f"--top is a number of posts, at least 1, not {top}.")
    stage, trains = Run(local(out)).stage, not options["run"] and not checkpoint
    model = stage / saved.FOLDER
    mine = out if trainer.is_global_zero else None
    with recording(mine, overwrite, experiment.wandb_options(wandb)) as recorder:
        config = run_config(command, options, *experiment.sources.values())
        if not trains:  # so that scores from a model since replaced are never resumed
            config["provenance"]["model"] = fingerprint(
                checkpoint or saved.heads_file(options["run"])
            )
        resume = Run(local(out)).continues(config)
        recorder.begin(config)
        experiment.attach(recorder)
        if trains:
            data.train_rows  # noqa: B018 - a mistake in the keywords comes before any estimate
        if trainer.is_global_zero:
            forecast(module, data, trainer.strategy.root_device)
        if trains and resume and model.exists():
            module.load(saved.load_scorer(model))
            module.findings = saved.read_findings(model)
        elif trains:
            slow = not module.scorer.encoder.frozen or experiment.config["patience"] is not None
            experiment.fit(stage / CHECKPOINTS if slow else None, resume)
            _save(module, model if recorder.run else None)
        parts = score_corpus(trainer, module, data, stage / _PARTS, resume, checkpoint)
        if not recorder.run:
            return RetrievalResult(report=Report("", ""))

        scored = parts.drop("id").collect()
        scores = scored["score"].to_numpy()
        order = best_first(scores, scored["row"].to_numpy())
        selected = scores >= float(module.scorer.cut_off)
        if top is not None:
            selected[:] = False
            selected[order[:top]] = True
            module.scorer.cut_off.fill_(scores[order[:top][-1]])  # --topic then agrees with it
        _save(module, model)
        table = parts.select("id", "score").collect().with_columns(selected=selected)
        table.write_parquet(stage / SCORES)
        _note_faulty_ids(table["id"])
        ranking = ranking_of(scored, selected)
        _write_selected(data.corpus, ranking, stage / _SELECTED)
        metrics = measure(ranking, data.corpus.groups, intervals=True) | module.findings
        report = replace(
            retrieval_report(data.corpus, ranking, order, metrics), simulated=experiment.simulated
        )
        recorder.finish(
            result := RetrievalResult(report=report, metrics=metrics, folder=recorder.folder)
        )
        for scratch in (_PARTS, CHECKPOINTS):
            shutil.rmtree(stage / scratch, ignore_errors=True)
    return result


def _save(module: RelevanceModule, folder: Path | None) -> None:
    if folder and folder.exists():
        saved.save_heads(module.scorer, folder)
    elif folder:
        with replacing(folder) as scratch:
            saved.save_scorer(module.scorer, scratch, module.findings)


def _note_faulty_ids(ids: pl.Series) -> None:
    if repeats := ids.count() - ids.drop_nulls().hash().n_unique():
        example = ids.filter(ids.is_duplicated()).drop_nulls()[0]
        note(f"{repeats:,} posts repeat an earlier id, such as {example!r}. All are scored.")
    if missing := ids.null_count():
        note(f"{missing:,} posts have no id. All are scored.")
    for example in ids.filter(ids.str.contains(ROUNDED_ID))[:1]:
        note(f"The id {example!r} {ROUNDED_REMEDY}")


def _write_selected(corpus: Corpus, ranking: Ranking, path: Path) -> None:
    """For people who work in a spreadsheet. In batches, as a broad topic can be gigabytes."""
    scores, written = ranking.score[ranking.selected], 0
    posts = corpus.posts.at_rows(ranking.row[ranking.selected])
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(FOR_EXCEL + "id,score,group,text\n")
        for batch in posts.batches():
            score = pl.Series(scores[written : (written := written + len(batch))]).round(6)
            file.write(to_csv(batch.select("id", score.alias("score"), "group", "text"), False))
