"""Joining a recipe's WandbLogger to the one W&B run that a command starts."""

from collections.abc import Callable
from typing import Any

from lightning import Trainer
from lightning.pytorch.loggers import WandbLogger


def logger_options(trainer: Trainer) -> dict[str, Any] | None:
    """What a WandbLogger of the Trainer would pass to `wandb.init`, if there is one."""
    for logger in trainer.loggers:
        if isinstance(logger, WandbLogger):
            given = logger._wandb_init.items()
            options = {key: value for key, value in given if value is not None and key != "resume"}
            return options | ({"mode": "offline"} if logger._offline else {})
    return None


def log_to(trainer: Trainer, wandb_run: Any, rename: Callable[[Any], dict[str, Any]]) -> None:
    """Log curves to this W&B run, under names that W&B can sort, or to no W&B if it is None."""
    own = [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]
    others = [logger for logger in trainer.loggers if logger not in own]
    if wandb_run is not None:
        for logger in own or [WandbLogger(experiment=wandb_run)]:
            others.append(_renaming(logger, rename))
    trainer.loggers = others


def _renaming(logger: Any, rename: Callable[[Any], dict[str, Any]]) -> WandbLogger:
    """The user's own instance is kept, since its options and its class are theirs."""
    log = logger.log_metrics
    logger.log_metrics = lambda metrics, step=None: log(rename(metrics), step)
    return logger
