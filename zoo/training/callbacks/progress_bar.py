"""The zoo's own progress bar, over the steps of a fit."""

from contextlib import ExitStack
from typing import Any

from lightning import Callback, Trainer

from zoo.support.progress import progress


class StepBar(Callback):
    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._bar = ExitStack()
        steps = min(trainer.estimated_stepping_batches - trainer.global_step, 2**62)
        self._advance = self._bar.enter_context(progress("Training", int(steps)))

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        self._advance(trainer.is_global_zero)

    def teardown(self, *_: Any, **__: Any) -> None:
        vars(self).pop("_bar", ExitStack()).close()

    on_exception = on_train_end = teardown
