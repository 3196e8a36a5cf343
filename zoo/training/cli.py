"""A recipe turned into a module, its data and a Trainer, by the Lightning CLI."""

import argparse
from typing import Any

import yaml
from jsonargparse import set_parsing_settings
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from torch.optim import Optimizer

from zoo.errors import ZooError
from zoo.runs.folder import Run
from zoo.training import trainer
from zoo.training.optimizers import override_optimizers
from zoo.training.recipes import Recipe, section_of

_MISTAKES = (
    argparse.ArgumentError,
    MisconfigurationException,
    ValueError,
    TypeError,
    OverflowError,
)


class Experiment(LightningCLI):
    """Builds `model`, `datamodule` and `trainer`. A fit also names the `run` that it writes."""

    def __init__(self, recipe: Recipe, stage: str, run: Run | None = None) -> None:
        self.recipe, self.stage, self.run = recipe, stage, run
        # A plugin's options are plain values: a class_path among them must not be imported.
        set_parsing_settings(instantiate_subclass_spec_in_any=False)
        try:
            super().__init__(
                recipe.model_class,
                recipe.data_class,
                args=recipe.arguments(),
                run=False,
                save_config_callback=None,
                seed_everything_default=0,
                trainer_defaults=trainer.DEFAULTS,
                auto_configure_optimizers=False,  # it ignores a scheduler that comes alone
                load_from_checkpoint_support=False,  # a checkpoint could name classes to import
                parser_kwargs={"prog": f"zoo {stage}", "exit_on_error": False},
            )
        except _MISTAKES as error:
            raise ZooError(f"{error}\nSee zoo {stage} --help for the options.") from None

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_optimizer_args((Optimizer,))
        parser.add_lr_scheduler_args()
        about = "Stop after this many epochs without a better monitored metric, and keep the best."
        parser.add_argument("--patience", type=int | None, default=None, help=about)

    def before_instantiate_classes(self) -> None:
        self.settings = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        if self.settings.get("optimizer") and "learning_rate" in self.recipe.stated:
            raise ZooError("With --optimizer, learning_rate has no effect. Use --optimizer.lr.")
        for name, frame in self.recipe.frames.items():
            self.config["data"][name] = frame

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        optimizer, scheduler = (self.config_init.get(key) for key in ("optimizer", "lr_scheduler"))
        override_optimizers(self.model, optimizer, scheduler)
        # A retrieval that fits in seconds is not worth a checkpoint.
        resumable = self.stage == "fit" or getattr(self.model, "needs_descent", True)
        options = {**self.config_init["trainer"], **kwargs}
        return trainer.build_trainer(
            options, self.model, self.run, self.config["patience"], resumable
        )

    def resolved(self) -> dict[str, Any]:
        """Every setting, with plugins' defaults filled in and paths made absolute."""
        self.model.to(self.trainer.strategy.root_device)  # the number format depends on the device
        data = section_of(self.datamodule, self.settings.get("data") or {})
        data |= {name: self.recipe.data[name] for name in self.recipe.stand_ins}
        model = section_of(self.model, self.settings.get("model") or {})
        return self.settings | {"model": model, "data": data}
