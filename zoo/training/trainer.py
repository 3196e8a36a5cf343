"""The Trainer as the zoo's commands set it up, around whatever the user has asked for."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import CheckpointIO, ClusterEnvironment, TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only

from zoo.errors import ZooError
from zoo.runs.atomic import replacing
from zoo.runs.folder import CHECKPOINTS, Run
from zoo.support.devices import best_device
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.training.callbacks.progress_bar import StepBar
from zoo.training.callbacks.run_folder import RunFolder
from zoo.training.callbacks.stopping import BestCheckpoint, LastCheckpoint, Patience
from zoo.training.cluster import cluster_environment
from zoo.training.notebooks import ForkError

DEFAULTS = {
    "devices": 1,
    "max_epochs": 3,
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
_MANY_WEIGHTS = 10**7


def build_trainer(
    options: dict[str, Any], module: Any, run: Run | None, patience: int | None, resumable: bool
) -> Trainer:
    """`run` is the folder of a fit, and `resumable` keeps its last epoch's checkpoint there."""
    callbacks, plugins = _listed(options["callbacks"]), _listed(options["plugins"])
    if run is not None:
        resumable &= options["enable_checkpointing"] is not False
        folder = run.stage / CHECKPOINTS
        for callback in callbacks:
            homeless = isinstance(callback, ModelCheckpoint) and callback.dirpath is None
            if homeless and not options["default_root_dir"]:
                callback.dirpath = str(folder.absolute())
        callbacks += [StepBar(), RunFolder.within(run)]
        if patience is not None:
            callbacks += _early_stopping(module, patience, folder, options["enable_checkpointing"])
        if resumable:
            callbacks.append(LastCheckpoint(folder))
    if not any(isinstance(callback, ModelCheckpoint) for callback in callbacks):
        options = options | {"enable_checkpointing": False}  # or Lightning adds one of its own
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(_WholeCheckpoints())
    accelerator = _accelerator(options["accelerator"])
    if not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        processes = _count(options["devices"], accelerator) * options["num_nodes"]
        plugins += filter(None, [cluster_environment(processes, options["num_nodes"])])
    changes = {"callbacks": callbacks, "plugins": plugins, "accelerator": accelerator}
    trainer = Trainer(**options | changes)
    if getattr(trainer.strategy, "_start_method", None) in ("fork", "forkserver"):
        raise ForkError
    # Lightning's first guess is SLURM_PROCID, which would silence an independent task's loggers.
    rank_zero_only.rank = trainer.global_rank  # type: ignore[attr-defined]
    return trainer


def run_fit(
    trainer: Trainer,
    module: LightningModule,
    data: LightningDataModule,
    resume_from: Run | None = None,
    ckpt_path: PathLike | None = None,
) -> None:
    """Fit, going on from the last checkpoint of an interrupted run if it left one."""
    if resume_from and (last := resume_from.stage / CHECKPOINTS / "last.ckpt").exists():
        note("Resuming from the last finished epoch.")
        ckpt_path = last
    if sum(part.numel() for part in module.parameters() if part.requires_grad) > _MANY_WEIGHTS:
        gc.collect()  # an earlier call's model may still be waiting in a cycle
    descends = getattr(module, "needs_descent", True)
    with repeatably(trainer.strategy.root_device) if descends else nullcontext():
        trainer.fit(
            module,
            datamodule=data,
            ckpt_path=local(ckpt_path) if ckpt_path else None,
            weights_only=True,
        )
    # A Trainer is full of cycles, so this memory would otherwise outlive the call.
    module.zero_grad()
    for optimizer in trainer.optimizers:
        optimizer.state.clear()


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
            warnings.filterwarnings("ignore", module=r"(lightning|torchmetrics|jsonargparse)\b")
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


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning moves a checkpoint in from the temporary folder, which a full disk cuts short."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint, file)


def _early_stopping(module: Any, patience: int, folder: Path, saves: bool | None) -> list[Callback]:
    if not getattr(module, "needs_descent", True):
        raise ZooError("These heads are solved outright, so patience has no effect. Leave it out.")
    if saves is False or not hasattr(module, "monitor"):
        raise ZooError(
            "patience keeps the best checkpoint by the module's `monitor`. Leave checkpoints on, "
            "and give the module that attribute."
        )
    return [Patience(module.monitor, patience=patience), BestCheckpoint(folder, module.monitor)]


def _accelerator(asked: Any) -> Any:
    """Lightning would choose a Mac's GPU, which lacks the float64 that scores are kept in."""
    if asked == "auto" or (asked in ("gpu", "mps") and torch.backends.mps.is_available()):
        return best_device().type
    return asked


def _count(devices: Any, accelerator: Any) -> int:
    if isinstance(devices, list):
        return len(devices)
    if str(devices) in ("auto", "-1"):
        return torch.cuda.device_count() if accelerator in ("cuda", "gpu") else 1
    if "," in str(devices):  # as in "0,2"
        return len([index for index in devices.split(",") if index])
    return int(devices)


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]
