"""A fit's config, model and metrics, left in a run folder."""

from typing import Any

from lightning import Callback, Trainer

from zoo.runs.atomic import write_atomically
from zoo.runs.folder import METRICS, Run, open_run, refuse_occupied
from zoo.runs.provenance import run_config
from zoo.support.paths import local
from zoo.support.serial import to_json
from zoo.training.recipes import section_of


class RunFolder(Callback):
    """Writes a folder that `zoo.load`, `zoo compare` and `--run` can read, when the fit ends.

    The model is saved by the module's method `save(folder)`, if it has one. A test that follows
    the fit replaces the validation metrics with its own.

    Args:
        out: the folder.
        overwrite: replace the run that it holds.

    Examples:
        >>> from zoo.simulation import Platform
        >>> trainer = Trainer(max_epochs=1, callbacks=[RunFolder("run")])
        >>> data = zoo.PostsData(Platform().posts, ["rent", "tenant"])
        >>> trainer.fit(zoo.RelevanceModule(encoder="ngram"), data)
        >>> zoo.load("run")(["Rents are up"]).shape
        torch.Size([1])
    """

    def __init__(self, out: str, overwrite: bool = False) -> None:
        self.out, self.overwrite = out, overwrite
        self._staged: Run | None = None
        self._written = False

    @classmethod
    def within(cls, run: Run) -> "RunFolder":
        """For a command that holds the folder open, and writes all but the model itself."""
        callback = cls(str(run.folder))
        callback._staged = run
        return callback

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if stage == "fit" and not self._staged and not self.overwrite:
            refuse_occupied(self.out)

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not trainer.is_global_zero:
            return
        if self._staged:
            _save_model(pl_module, self._staged)
            return
        parts = {"model": pl_module, "data": trainer.datamodule}  # type: ignore[attr-defined]
        sections = {name: section_of(part) for name, part in parts.items() if part is not None}
        with open_run(self.out, self.overwrite) as run:
            run.begin(run_config("fit", sections))
            _save_model(pl_module, run)
            run.write_json(METRICS, fitted_metrics(trainer, logged_metrics(trainer)))
        self._written = True

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._written:
            metrics = fitted_metrics(trainer, logged_metrics(trainer), "test")
            write_atomically(local(self.out) / METRICS, to_json(metrics))


def logged_metrics(trainer: Trainer) -> dict[str, float]:
    return {name: float(value) for name, value in trainer.callback_metrics.items()}


def fitted_metrics(
    trainer: Trainer, measured: dict[str, float], split: str | None = None
) -> dict[str, Any]:
    """With what training itself found, and the name of the split that was measured."""
    split = split or ("validation" if sum(trainer.num_val_batches) else "training")
    return measured | getattr(trainer.lightning_module, "findings", {}) | {"split": split}


def _save_model(module: Any, run: Run) -> None:
    if hasattr(module, "save"):
        module.save(run.stage)
