"""Joining a recipe's WandbLogger to the one W&B run that a command starts."""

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


def log_to(trainer: Trainer, wandb_run: Any) -> None:
    """Log curves to this W&B run or, if it is None, to no W&B at all."""
    own = [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]
    others = [logger for logger in trainer.loggers if logger not in own]
    if wandb_run is not None:
        others += own or [WandbLogger(experiment=wandb_run)]
    trainer.loggers = others
