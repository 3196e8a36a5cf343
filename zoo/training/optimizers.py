"""--optimizer and --lr_scheduler, either of which may be given alone."""

from functools import partial
from typing import Any

from lightning import LightningModule
from lightning.pytorch.cli import LightningCLI, instantiate_class
from torch.optim import Optimizer

from zoo.errors import ZooError


def override_optimizers(module: LightningModule, optimizer: Any, scheduler: Any) -> None:
    """Each is a `class_path` with `init_args`, or None."""
    if optimizer or scheduler:
        module.configure_optimizers = partial(_configured, module, optimizer, scheduler)  # type: ignore[method-assign]


def _configured(module: LightningModule, optimizer_spec: Any, scheduler_spec: Any) -> Any:
    if optimizer_spec:
        trainable = [weights for weights in module.parameters() if weights.requires_grad]
        optimizer = instantiate_class(trainable, optimizer_spec)
    elif not isinstance(optimizer := type(module).configure_optimizers(module), Optimizer):
        raise ZooError("This module sets up its own scheduler. To replace it, add --optimizer.")
    scheduler = instantiate_class(optimizer, scheduler_spec) if scheduler_spec else None
    return LightningCLI.configure_optimizers(module, optimizer, scheduler)
