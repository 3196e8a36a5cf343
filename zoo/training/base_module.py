"""What the zoo's LightningModules share."""

import os
import pickle
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning import Callback, LightningDataModule, LightningModule

from zoo import registry
from zoo.errors import ZooError
from zoo.runs.folder import CONFIG
from zoo.runs.upgrade import upgrade_options, upgraded_config
from zoo.support.devices import announce
from zoo.support.paths import PathLike, local
from zoo.support.serial import plain, read_yaml
from zoo.training.notebooks import refuse_fork


class BaseModule(LightningModule):
    """Checkpoints that hold only plain values, and default callbacks that yield to the user's.

    Attributes:
        monitor: the validation metric that early stopping should watch. Lower is better.
        data_class: the data module that a recipe gets unless it names another.
    """

    monitor: ClassVar[str]
    data_class: ClassVar[type[LightningDataModule]]
    _announced = False

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: Any, *arguments: Any, weights_only: bool = True, **options: Any
    ) -> Self:
        """As in Lightning, but a checkpoint can never name a class to import."""
        if isinstance(checkpoint_path, str | os.PathLike) and local(checkpoint_path).is_file():
            checkpoint_path = local(checkpoint_path)
            if weights_only and "hyper_parameters" not in read_checkpoint(checkpoint_path):
                options = _options_beside(checkpoint_path, required=not options) | options
        options |= {"weights_only": weights_only, "_instantiator": None}
        return super().load_from_checkpoint(checkpoint_path, *arguments, **options)

    def resolved_options(self) -> dict[str, Any]:
        """The hyperparameters, with plugins' defaults written out."""
        return dict(self.hparams)

    def save(self, folder: Path) -> None:
        """Write the trained model into a run folder."""
        raise NotImplementedError

    def default_callbacks(self) -> list[Callback]:
        """What is measured unless the Trainer has a callback of the same class."""
        return []

    def configure_callbacks(self) -> list[Callback]:
        # Lightning lets a module's callback replace the Trainer's, which would drop the user's.
        # Only the defaults that an earlier module left in this Trainer should go.
        present = [
            callback
            for callback in self.trainer.callbacks  # type: ignore[attr-defined]
            if getattr(callback, "default_of", id(self)) == id(self)
        ]
        missing = [
            callback
            for callback in self.default_callbacks()
            if not any(isinstance(other, type(callback)) for other in present)
        ]
        for callback in missing:
            callback.default_of = id(self)  # type: ignore[attr-defined]
        return missing

    def setup(self, stage: str) -> None:
        refuse_fork()

    def announce_device(self) -> None:
        """Once, when the input has been checked and the work begins."""
        if self.trainer.is_global_zero and not self._announced:
            announce(self.trainer.strategy.root_device, self.trainer.world_size)
        self._announced = True

    def on_validation_start(self) -> None:
        self.announce_device()

    on_train_start = on_test_start = on_predict_start = on_validation_start

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Written out in full, so that a later release's defaults cannot change the model.
        taken = registry.init_parameters(type(self))  # a subclass may fix some options
        checkpoint["hyper_parameters"] = {
            key: plain(value) for key, value in self.resolved_options().items() if key in taken
        }
        own_classes = (base for base in type(self).__mro__ if base.__module__.startswith("zoo."))
        checkpoint["zoo_class"] = f"zoo.{next(own_classes).__name__}"

    def adam(self, learning_rate: float) -> torch.optim.Optimizer:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        # The fused step unscales gradients itself, which rules out clipping them.
        return torch.optim.Adam(trainable, learning_rate, fused=not self.trainer.gradient_clip_val)


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """Its tensors stay on disk until they are used."""
    try:
        checkpoint = torch.load(local(path), "cpu", weights_only=True, mmap=True)
    except (pickle.UnpicklingError, RuntimeError):
        checkpoint = None
    if not isinstance(checkpoint, dict) or "state_dict" not in checkpoint:
        raise ZooError(
            f"{path} is not a checkpoint of plain weights, so it is not loaded. Use a run's "
            "checkpoints/last.ckpt, or --run."
        )
    return checkpoint


def _options_beside(checkpoint: Path, required: bool) -> dict[str, Any]:
    """A checkpoint of format 1 has its hyperparameters only in its run's config."""
    path = checkpoint.absolute().parent.parent / CONFIG
    if path.exists():
        model = dict(upgraded_config(read_yaml(path)).get("model") or {})
        upgrade_options(model, {})
        return {key: value for key, value in model.items() if key != "class_path"}
    if required:
        raise ZooError(
            f"{checkpoint} holds no hyperparameters. Keep it in its run's checkpoints folder, or "
            "pass the model's options as arguments."
        )
    return {}
