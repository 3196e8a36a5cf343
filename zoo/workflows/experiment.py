"""A recipe turned into a module, its data and a Trainer, by the Lightning CLI."""

import argparse
import copy
import gc
import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import set_parsing_settings
from lightning import Callback
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.accelerators import MPSAccelerator
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import WandbLogger

from zoo.errors import ZooError, choices_hint
from zoo.paths import PathLike, local
from zoo.progress import note
from zoo.relevance.data import PostsData
from zoo.relevance.module import RelevanceModule
from zoo.serial import plain, read_yaml
from zoo.simulation import Platform, simulate_ratings
from zoo.trending.factor_data import RatingsData
from zoo.trending.factor_module import FactorModule
from zoo.trending.joint import JointModule
from zoo.workflows.inputs import SIMULATED, is_simulated, located, shipped
from zoo.workflows.recording import Recorder, Wandb, wandb_options
from zoo.workflows.trainer import EpochBar, WholeCheckpoints, repeatably

Recipe = PathLike | Mapping[str, Any]

TASKS: dict[str, tuple[Any, Any]] = {
    "relevance": (RelevanceModule, PostsData),
    "joint": (JointModule, PostsData),
    "ratings": (FactorModule, RatingsData),
}
_TABLES = ("posts", "events", "users")
_NOT_FOR_LIGHTNING = ("command", "provenance", "run", "test", "ckpt_path", "top")
_TRAINER = {
    "devices": 1,
    "max_epochs": 3,
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
_LARGE = 10**7  # trainable weights
_WATCHED = {"ratings": "preferences/rmse"}


class Experiment(LightningCLI):
    """Later recipes override earlier ones, and `arguments`, in the Lightning CLI's syntax, all."""

    def __init__(
        self, recipes: Sequence[Recipe], arguments: Sequence[str] = (), stage: str = "fit"
    ) -> None:
        layers = [dict(r) if isinstance(r, Mapping) else read_yaml(shipped(r)) for r in recipes]
        self.task = next(
            (layer["task"] for layer in reversed(layers) if "task" in layer), "relevance"
        )
        if self.task not in TASKS:
            raise ZooError(f"There is no task {self.task!r}. {choices_hint(str(self.task), TASKS)}")
        frames: dict[str, Any] = {}
        flags = [
            f"--config={json.dumps(plain(_without_frames(layer, frames)))}" for layer in layers
        ]
        # A plugin's options are plain values: a class_path among them must not be imported.
        set_parsing_settings(instantiate_subclass_spec_in_any=False)
        try:
            super().__init__(
                *TASKS[self.task],
                args=[*flags, *arguments],
                run=False,
                save_config_callback=None,
                seed_everything_default=0,
                trainer_defaults=_TRAINER,
                load_from_checkpoint_support=False,  # a checkpoint could name classes to import
                parser_kwargs={"prog": f"zoo {stage}", "exit_on_error": False},
            )
        except (
            argparse.ArgumentError,
            MisconfigurationException,
            ValueError,
            TypeError,
            OverflowError,
        ) as error:
            raise ZooError(f"{error}\nSee zoo {stage} --help for the options.") from None
        vars(self.datamodule).update(frames)
        self.sources = {name: getattr(self.datamodule, name, None) for name in _TABLES}
        self.simulated = self._fall_back_on_simulation()

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--task",
            type=str,
            default=self.task,
            help="Set it in the recipe: relevance, joint or ratings.",
        )
        parser.add_argument(
            "--patience",
            type=int | None,
            default=None,
            help="Stop after this many epochs without a better held-out loss, and keep the best.",
        )

    def before_instantiate_classes(self) -> None:
        trainer = self.config["trainer"]
        # Lightning would choose a Mac's GPU, which lacks the float64 that scores are kept in.
        if MPSAccelerator.is_available() and trainer["accelerator"] in ("auto", "gpu", "mps"):
            trainer["accelerator"] = "cpu"

    def resolved(self) -> dict[str, Any]:
        """Every setting, with plugins' defaults filled in and paths made absolute."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        data = config["data"]
        data |= {name: located(self.sources[name]) for name in _TABLES if name in data}
        if isinstance(self.model, RelevanceModule):
            keywords = self.datamodule.corpus.keywords
            data["keywords"] = keywords and keywords.words
            scorer = self.model.load()
            config["model"]["encoder"] = scorer.choice.as_spec()
            config["model"]["heads"] = [head.as_spec() for head in scorer.head_choices]
        return config

    def wandb_options(self, wandb: Wandb) -> Any:
        """What to start W&B with: a recipe's WandbLogger then joins that run."""
        options = wandb_options(wandb)
        for logger in self.trainer.loggers:
            if isinstance(logger, WandbLogger):
                given = logger._wandb_init.items()
                options = {k: v for k, v in given if v is not None and k != "resume"} | dict(
                    options or {}
                )
        return options if self.trainer.is_global_zero else None

    def attach(self, recorder: Recorder) -> None:
        """Log curves to the recorder's W&B run, or to no W&B at all if it could not start."""
        loggers = [log for log in self.trainer.loggers if not isinstance(log, WandbLogger)]
        if recorder.tracker and recorder.tracker.run:
            own = [log for log in self.trainer.loggers if isinstance(log, WandbLogger)]
            loggers += own or [WandbLogger(experiment=recorder.tracker.run)]
        self.trainer.loggers = loggers

    def fit(
        self, checkpoints: Path | None, resume: bool, ckpt_path: PathLike | None = None
    ) -> None:
        """With `resume`, go on from the last checkpoint in the folder, if there is one."""
        trainer, patience = self.trainer, self.config["patience"]
        callbacks: list[Callback] = [EpochBar()]
        stock = ModelCheckpoint().state_key  # the one that Lightning adds by itself
        callbacks += [c for c in trainer.callbacks if c.state_key != stock or c.dirpath]  # type: ignore[attr-defined]
        watched = _WATCHED.get(self.task, "loss/held_out_relevance")
        best = ModelCheckpoint(checkpoints, "best", watched, enable_version_counter=False)
        if checkpoints:
            trainer.strategy.checkpoint_io = WholeCheckpoints()
            if patience is not None:
                callbacks += [EarlyStopping(watched, patience=patience), best]
            callbacks.append(
                ModelCheckpoint(
                    checkpoints, "last", enable_version_counter=False, save_on_train_epoch_end=True
                )
            )
            if resume and (checkpoints / "last.ckpt").exists():
                note("Resuming from the last finished epoch.")
                ckpt_path = checkpoints / "last.ckpt"
        trainer.callbacks = callbacks  # type: ignore[attr-defined]
        if (
            sum(weights.numel() for weights in self.model.parameters() if weights.requires_grad)
            > _LARGE
        ):
            gc.collect()  # an earlier call's model may still be waiting in a cycle
        frozen = isinstance(self.model, RelevanceModule) and self.model.load().encoder.frozen
        with nullcontext() if frozen else repeatably(trainer.strategy.root_device):
            trainer.fit(
                self.model,
                datamodule=self.datamodule,
                ckpt_path=local(ckpt_path) if ckpt_path else None,
                weights_only=True,
            )
        # A Trainer is full of cycles, so this memory would otherwise outlive the call.
        self.model.zero_grad()
        for optimizer in trainer.optimizers:
            optimizer.state.clear()
        if best.best_model_path:
            saved = trainer.strategy.load_checkpoint(best.best_model_path, weights_only=True)
            self.model.load_state_dict(saved["state_dict"])
            if isinstance(self.model, RelevanceModule):
                self.model.to(trainer.strategy.root_device).finish_training()

    def _fall_back_on_simulation(self) -> bool:
        data, main = self.datamodule, "events" if self.task == "ratings" else "posts"
        if self.sources[main] is None:
            self.sources[main] = SIMULATED
        if not is_simulated(self.sources[main]):
            return False
        if self.task == "ratings":
            data.events = simulate_ratings()
        else:
            town = Platform()
            data.posts, data.keywords = town.posts, data.keywords or list(town.keywords)
        return True


def _without_frames(layer: dict[str, Any], frames: dict[str, Any]) -> dict[str, Any]:
    """The parser takes text, so data frames go round it."""
    if not isinstance(data := copy.copy(layer.get("data") or {}), dict):
        raise ZooError(f"data takes settings, as in {{posts: posts.csv}}, not {data!r:.80}.")
    for name in _TABLES:
        if name in data:
            frames.pop(name, None)
        if hasattr(data.get(name), "columns"):
            frames[name] = data.pop(name)
    kept = {key: value for key, value in layer.items() if key not in _NOT_FOR_LIGHTNING}
    return kept | ({"data": data} if "data" in layer else {})
