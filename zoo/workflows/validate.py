"""zoo validate: a trained model, measured on the validation rows."""

from collections.abc import Sequence
from typing import Any

from zoo.reports.recording import Result, Wandb
from zoo.support.paths import PathLike
from zoo.training.notebooks import without_forking
from zoo.training.recipes import RecipeSource
from zoo.training.trained import Trained, trained_recipe
from zoo.training.trainer import quietly
from zoo.workflows.fit import experiment_of, finished, measured, running


@without_forking
def validate(
    *recipes: RecipeSource,
    run: PathLike | None = None,
    ckpt_path: PathLike | None = None,
    out: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> Result:
    """Measure a trained model on the validation rows.

    Posts that the model was trained on are never counted.

    Args:
        *recipes: a file, or a shipped recipe's name, whose settings override the run's.
        run: take the model and the settings from this run, or the model from this folder.
        ckpt_path: take the model from this checkpoint instead.
        out: a folder to write.
        arguments: flags of the Lightning CLI, as in ["--data.posts", "posts.csv"].
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **settings: sections of a recipe, such as `data={...}`.

    Returns:
        The metrics.

    Examples:
        >>> _ = zoo.fit("ngram", trainer={"max_epochs": 1}, out="fit")
        >>> zoo.validate(run="fit").metrics["split"]
        'validation'
    """
    trained = trained_recipe("validate", recipes, settings, arguments, run, ckpt_path)
    return evaluate("validate", trained, out, overwrite, wandb)


def evaluate(
    command: str, trained: Trained, out: PathLike | None, overwrite: bool, wandb: Wandb
) -> Result:
    with quietly():
        experiment = experiment_of(trained.recipe, command)
        with running(experiment, trained.options, out, overwrite, wandb) as (recorder, _):
            metrics = measured(experiment, command, trained.checkpoint)
            metrics["split"] = "test" if command == "test" else "validation"
            return finished(experiment, recorder, metrics)
