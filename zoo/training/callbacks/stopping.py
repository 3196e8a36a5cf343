"""When a fit ends, and which weights it ends with."""

from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint


class StopWhenSolved(Callback):
    """Where the heads are solved outright, one step logs their loss and the fit is over."""

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if not getattr(pl_module, "needs_descent", True):
            trainer.should_stop = True


# Classes of their own, because Lightning refuses two callbacks of one class and settings, and a
# user may bring the stock ones.
class Patience(EarlyStopping):
    """The recipes' option `patience`."""


class LastCheckpoint(ModelCheckpoint):
    """What an interrupted fit resumes from."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "last", enable_version_counter=False, save_on_train_epoch_end=True)


class BestCheckpoint(ModelCheckpoint):
    """Keeps the best weights, and puts them back into the module when training ends."""

    def __init__(self, folder: Path, monitor: str) -> None:
        super().__init__(folder, "best", monitor, enable_version_counter=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_end(trainer, pl_module)
        if self.best_model_path:
            best = trainer.strategy.load_checkpoint(self.best_model_path, weights_only=True)
            pl_module.load_state_dict(best["state_dict"])
