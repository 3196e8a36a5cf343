"""zoo fit, validate and test: the Lightning CLI, with a run folder around it."""

import pickle
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.errors import ZooError
from zoo.paths import PathLike, local
from zoo.relevance.module import RelevanceModule
from zoo.relevance.saved import FOLDER, load_scorer, save_scorer
from zoo.reports.election import representation_section
from zoo.reports.relevance import training_report
from zoo.reports.report import Section, side_by_side
from zoo.reports.trends import trends_report
from zoo.runs import Run, read_run
from zoo.workflows.experiment import Experiment, Recipe
from zoo.workflows.inputs import located, run_config
from zoo.workflows.recording import Result, Wandb, dated_folder, recording
from zoo.workflows.trainer import quietly

CHECKPOINTS = "checkpoints"
_CLASS_SPEC = {"class_path", "init_args", "dict_kwargs"}


def fit(
    *recipes: Recipe,
    out: PathLike | None = None,
    test: bool = False,
    ckpt_path: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> Result:
    """Train from recipes (files, shipped names or dicts) and `settings` such as `data={...}`.

    An interrupted fit resumes when it is run again. With `test`, the metrics are the test split's.
    """
    out = local(out or dated_folder("fit"))
    with quietly():
        experiment = Experiment([*recipes, settings], arguments)
        module, trainer = experiment.model, experiment.trainer
        mine = out if trainer.is_global_zero else None
        with recording(mine, overwrite, experiment.wandb_options(wandb)) as recorder:
            options = experiment.resolved() | {
                "test": test,
                "ckpt_path": checked_checkpoint(ckpt_path),
            }
            config = run_config("fit", options, *experiment.sources.values())
            resume = Run(out).continues(config)
            recorder.begin(config)
            experiment.attach(recorder)
            experiment.fit(Run(out).stage / CHECKPOINTS, resume, ckpt_path)
            metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
            if test or experiment.config["patience"] is not None:
                metrics = _evaluate(experiment, "test" if test else "validate")
            if isinstance(module, RelevanceModule):
                metrics |= module.findings | {
                    "training_matches": int(module.data.train_set.label.sum())
                }
                if recorder.run:
                    shutil.rmtree(recorder.run.stage / FOLDER, ignore_errors=True)  # a killed run's
                    save_scorer(module.scorer, recorder.run.stage / FOLDER, module.findings)
            elif recorder.run:
                np.savez(recorder.run.stage / "factors.npz", **module.factors())
            recorder.finish(result := _result(experiment, "fit", metrics, recorder.folder))
    return result


def validate(*recipes: Recipe, **options: Any) -> Result:
    """Measure a trained model, given as `run` or `ckpt_path`, on the validation rows."""
    return _assess("validate", recipes, **options)


def test(*recipes: Recipe, **options: Any) -> Result:
    """Measure a trained model, given as `run` or `ckpt_path`, on the test rows."""
    return _assess("test", recipes, **options)


def trained_experiment(
    stage: str,
    recipes: Sequence[Recipe],
    arguments: Sequence[str],
    run: PathLike | None,
    ckpt_path: PathLike | None,
) -> tuple[Experiment, str | None]:
    """The experiment, and a checkpoint still to be loaded into it if it has no saved model."""
    if (run is None) == (ckpt_path is None) and not {"--help", "-h"} & set(arguments):
        raise ZooError(f"zoo {stage} needs one trained model: --run DIR, or --ckpt_path FILE.")
    inherited = {}
    if run is not None:
        # Only plain settings: a stranger's trainer section could name any class to import.
        config = read_run(run)[0]
        config = config.get("settings", config)
        inherited = {key: config[key] for key in ("task", "model", "data") if key in config}
        for section in ("model", "data"):
            given = inherited.get(section) or {}
            if not isinstance(given, dict) or given.keys() & _CLASS_SPEC:
                raise ZooError(f"The {section} settings of {run} are not plain. Train it again.")
    experiment = Experiment([inherited, *recipes], arguments, stage)
    if run is not None and isinstance(experiment.model, RelevanceModule):
        experiment.model.load(load_scorer(run))
    elif run is not None:
        ckpt_path = local(run) / CHECKPOINTS / "last.ckpt"
        ckpt_path = best if (best := ckpt_path.with_stem("best")).exists() else ckpt_path
    return experiment, checked_checkpoint(ckpt_path)


def checked_checkpoint(path: PathLike | None) -> str | None:
    if path is not None:
        try:
            torch.load(local(path), "cpu", weights_only=True, mmap=True)["state_dict"]
        except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError):
            raise ZooError(
                f"{path} is not a checkpoint of plain weights, so it is not loaded. Use a run's "
                "checkpoints/last.ckpt, or --run."
            ) from None
    return located(path)


def _assess(
    stage: str,
    recipes: Sequence[Recipe],
    *,
    run: PathLike | None = None,
    ckpt_path: PathLike | None = None,
    out: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> Result:
    with quietly():
        experiment, checkpoint = trained_experiment(
            stage, [*recipes, settings], arguments, run, ckpt_path
        )
        mine = out if experiment.trainer.is_global_zero else None
        with recording(mine, overwrite, experiment.wandb_options(wandb)) as recorder:
            options = experiment.resolved() | {"run": located(run), "ckpt_path": located(ckpt_path)}
            recorder.begin(run_config(stage, options, *experiment.sources.values()))
            experiment.attach(recorder)
            metrics = _evaluate(experiment, stage, checkpoint)
            recorder.finish(result := _result(experiment, stage, metrics, recorder.folder))
    return result


def _evaluate(experiment: Experiment, stage: str, ckpt_path: str | None = None) -> dict[str, float]:
    loop = getattr(experiment.trainer, stage)
    found = loop(
        experiment.model,
        datamodule=experiment.datamodule,
        ckpt_path=ckpt_path,
        verbose=False,
        weights_only=True,
    )
    if not found:
        raise ZooError("There are no validation rows. Raise data.val_share.")
    return dict(found[0])


def _result(
    experiment: Experiment, stage: str, metrics: dict[str, Any], folder: Path | None
) -> Result:
    more: list[Section] = []
    if stream := getattr(experiment.model, "stream", None):
        more = trends_report(stream, stream.ledger.metrics()).sections
    elif winners := getattr(experiment.model, "winners", None):
        lists = Section("Lists by rule", "Among the most rated items.", side_by_side(winners))
        more = [lists, representation_section(metrics, list(winners))]
    report = replace(training_report(stage, metrics, more), simulated=experiment.simulated)
    return Result(report=report, metrics=metrics, folder=folder)
