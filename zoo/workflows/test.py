"""zoo test: a trained model, measured on the test rows."""

from collections.abc import Sequence
from typing import Any

from zoo.reports.recording import Result, Wandb
from zoo.support.paths import PathLike
from zoo.training.notebooks import without_forking
from zoo.training.recipes import RecipeSource
from zoo.training.trained import trained_recipe
from zoo.workflows.validate import evaluate


@without_forking
def test(
    *recipes: RecipeSource,
    run: PathLike | None = None,
    ckpt_path: PathLike | None = None,
    out: PathLike | None = None,
    arguments: Sequence[str] = (),
    overwrite: bool = False,
    wandb: Wandb = None,
    **settings: Any,
) -> Result:
    """Measure a trained model on the test rows.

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
        >>> zoo.test(run="fit").metrics["split"]
        'test'
    """
    trained = trained_recipe("test", recipes, settings, arguments, run, ckpt_path)
    return evaluate("test", trained, out, overwrite, wandb)
