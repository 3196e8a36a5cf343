"""Where Lightning's Trainer is made to behave like the rest of zoo."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from zoo.atomic import replacing
from zoo.progress import progress


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning moves a checkpoint in from the temporary folder, which a full disk cuts short."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint, file)


class EpochBar(Callback):
    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._bar = ExitStack()
        steps = int(trainer.estimated_stepping_batches - trainer.global_step)
        self._advance = self._bar.enter_context(progress("Training", steps))

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        self._advance(trainer.is_global_zero)

    def teardown(self, *_: Any, **__: Any) -> None:
        vars(self).pop("_bar", ExitStack()).close()

    on_exception = on_train_end = teardown


@contextmanager
def quietly() -> Iterator[None]:
    """Without Lightning's banners, tips and warnings about choices that are made on purpose."""
    loggers = [
        logging.getLogger(name) for name in ("lightning", "lightning.pytorch", "lightning.fabric")
    ]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", module=r"(lightning|torch|torchmetrics|jsonargparse)\b"
            )
            warnings.filterwarnings("ignore", ".*LightningCLI's args parameter")
            yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)


@contextmanager
def repeatably(device: torch.device) -> Iterator[None]:
    """A GPU adds up some gradients in whatever order its threads finish, unless told not to."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)  # a plugin may have no such kernel
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
