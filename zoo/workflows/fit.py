"""zoo fit: the Lightning CLI, with a run folder around it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from zoo import registry
from zoo.errors import ZooError
from zoo.reports.recording import Recorder, Result, Wandb, dated_folder, recording, wandb_options
from zoo.reports.tracking import sortable
from zoo.reports.training import training_report
from zoo.runs.folder import Run
from zoo.runs.provenance import run_config
from zoo.simulation import stand_ins
from zoo.support.paths import PathLike, local
from zoo.tables.layout import is_path
from zoo.tables.sources import SIMULATED, fingerprint, located
from zoo.training.base_module import read_checkpoint
from zoo.training.callbacks.run_folder import fitted_metrics, logged_metrics
from zoo.training.cli import Experiment
from zoo.training.notebooks import without_forking
from zoo.training.recipes import Recipe, RecipeSource, merge_recipes
from zoo.training.trainer import quietly, run_fit
from zoo.training.wandb_logger import log_to, logger_options


@without_forking
def fit(
    *recipes: RecipeSource,
    out: PathLike | None = None,
    test: bool = False,
    ckpt_path: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> Result:
    """Train a recipe with the Lightning CLI.

    An interrupted fit resumes when it is run again.

    Args:
        *recipes: a file, or a shipped recipe's name. A later one overrides an earlier one.
        out: the folder to write. By default it is a new one under runs/.
        test: then measure on the test rows, and not the validation rows.
        ckpt_path: start from this checkpoint.
        arguments: flags of the Lightning CLI, as in ["--model.encoder", "bert"].
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **settings: sections of a recipe, such as `data={...}`, which override the recipes.

    Returns:
        The metrics and the folder.

    Examples:
        >>> result = zoo.fit("ngram", trainer={"max_epochs": 1}, test=True, out="fit")
        >>> result.metrics["split"], result.metrics["precision/at_n"] > 0.3
        ('test', True)
    """
    run = Run(local(out or dated_folder("fit")))
    if ckpt_path is not None:
        read_checkpoint(ckpt_path)
    with quietly():
        experiment = experiment_of(merge_recipes(recipes, settings, arguments), "fit", run)
        trainer, options = experiment.trainer, {"test": test, "ckpt_path": located(ckpt_path)}
        with running(experiment, options, run.folder, overwrite, wandb) as (recorder, resumed):
            run_fit(
                trainer,
                experiment.model,
                experiment.datamodule,
                run if resumed else None,
                ckpt_path,
            )
            metrics = logged_metrics(trainer)
            # Otherwise the last epoch's metrics would stand for the best epoch's weights.
            if test or experiment.settings["patience"] is not None:
                metrics = measured(experiment, "test" if test else "validate")
            metrics = fitted_metrics(trainer, metrics, "test" if test else None)
            return finished(experiment, recorder, metrics)


def experiment_of(recipe: Recipe, command: str, run: Run | None = None) -> Experiment:
    """Simulated data stands in where the recipe names no table."""
    recipe.stand_ins = stand_ins(recipe.data, registry.init_parameters(recipe.data_class))
    recipe.data |= dict.fromkeys(recipe.stand_ins.keys() - {"keywords"}, SIMULATED)
    if "keywords" in recipe.stand_ins:
        recipe.data["keywords"] = recipe.stand_ins.pop("keywords")
    return Experiment(recipe, command, run)


@contextmanager
def running(
    experiment: Experiment,
    options: Mapping[str, Any],
    out: PathLike | None,
    overwrite: bool,
    wandb: Wandb,
    provenance: Mapping[str, str] | None = None,
) -> Iterator[tuple[Recorder, bool]]:
    """Open the run's folder and W&B run, in the first process alone. Also says whether the folder
    holds an interrupted run of the same config."""
    trainer, tracking = experiment.trainer, wandb_options(wandb)
    if (of_logger := logger_options(trainer)) is not None:
        tracking = of_logger | (tracking or {})
    first = trainer.is_global_zero
    with recording(out if first else None, overwrite, tracking if first else None) as recorder:
        tables = [experiment.recipe.data.get(name) for name in ("posts", "events", "users")]
        tables += getattr(experiment.datamodule, "labels", [])
        if (
            is_path(exclude := experiment.recipe.data.get("exclude", ()))
            and local(exclude).exists()
        ):
            tables.append(exclude)
        read = None
        if corpus := getattr(experiment.datamodule, "corpus", None):  # its length takes the census
            read = corpus.posts.account.record()
        config = run_config(
            experiment.stage, {**experiment.resolved(), **options}, fingerprint(*tables), read
        )
        config["provenance"] |= provenance or {}
        resumed = out is not None and Run(local(out)).continues(config)
        recorder.begin(config)
        log_to(trainer, recorder.tracker and recorder.tracker.run, sortable)
        yield recorder, resumed


def measured(
    experiment: Experiment, loop: str, ckpt_path: PathLike | None = None
) -> dict[str, Any]:
    """The metrics of the Trainer's `validate` or `test`."""
    found = getattr(experiment.trainer, loop)(
        experiment.model,
        datamodule=experiment.datamodule,
        ckpt_path=ckpt_path and local(ckpt_path),
        verbose=False,
        weights_only=True,
    )
    if not found:
        raise ZooError("There are no validation rows. Train with a data.val_share above 0.")
    return dict(found[0])


def finished(experiment: Experiment, recorder: Recorder, metrics: dict[str, Any]) -> Result:
    callbacks = experiment.trainer.callbacks  # type: ignore[attr-defined]
    report = training_report(
        experiment.stage, metrics, callbacks, bool(experiment.recipe.stand_ins)
    )
    recorder.finish(result := Result(report=report, metrics=metrics, folder=recorder.folder))
    return result
