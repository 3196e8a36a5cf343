"""Hugging Face text encoders."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from annotated_types import Ge
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from zoo.errors import ZooError
from zoo.relevance import Encoder
from zoo_plugins.encoders.precision import Precision, freeze_in, resolve_precision
from zoo_plugins.encoders.tokens import WindowCutter

Pooling = Literal["mean", "cls", "pooler"]
Window = Annotated[int, Ge(8)]

# Tokens in one pass: on a CPU what its cache holds, on a GPU enough to keep it busy.
_TOKENS_AT_ONCE = {"cpu": 2048, "cuda": 65_536}
_PASS_COST = {"cpu": 48, "cuda": 8192}  # padding that is cheaper than one more pass
# Not cuDNN's, which plans anew for each shape, and these passes come in many.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Transformer(Encoder):
    """Any Hugging Face text encoder, by name or folder. Its own code, if any, is never run.

    Args:
        model: a name on the Hugging Face Hub, or a folder.
        trainable: fine-tune it.
        pooling: the mean of the tokens, the first token, or the model's own pooler.
        window: the most tokens read at once. A longer post is the mean of its windows.
        precision: `auto` takes the fastest that the hardware supports.
    """

    def __init__(
        self,
        model: str,
        trainable: bool = False,
        pooling: Pooling = "mean",
        window: Window = 256,
        precision: Precision = "auto",
    ) -> None:
        super().__init__()
        self.tokenizer, self.model = _download(model)
        self.dim = self.model.config.hidden_size
        self.pooling, self.trainable = pooling, trainable
        positions = getattr(self.model.config, "max_position_embeddings", window + 2)
        self.window = min(window, positions - 2, self.tokenizer.model_max_length)
        self.cut = WindowCutter(self.tokenizer, self.window)
        self.precision = resolve_precision(precision, trainable)
        if pooling == "pooler" and getattr(self.model, "pooler", None) is None:
            raise ZooError(f"{model} has no pooler. Use pooling=mean or pooling=cls.")
        self.model.requires_grad_(trainable)
        if trainable:
            self.learning_rate = 3e-5
            self._freeze_unused()
        else:
            freeze_in(self.model, self.precision)

    def forward(self, texts: Sequence[str]) -> Tensor:
        windows, device = self.cut(texts), self.model.device
        order = np.argsort(windows.lengths, kind="stable")
        lengths, padding = windows.lengths[order].tolist(), self.tokenizer.pad_token_id or 0
        mixed = self.trainable and self.precision == "bfloat16"
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed), sdpa_kernel(_ATTENTION):
            pooled = [
                self._pool(*windows.padded(order[part], padding))
                for part in _similar_lengths(lengths, device.type)
            ]
        weights = torch.tensor(windows.lengths[:, None], dtype=torch.float32).to(device)
        weighed = torch.cat(pooled)[torch.from_numpy(order.argsort())] * weights
        # Unlike index_add, this sums in a fixed order on a GPU too.
        counts = torch.from_numpy(windows.counts).to(device)
        sums = torch.segment_reduce(weighed, "sum", lengths=counts)
        if not self.trainable:
            return torch.nn.functional.normalize(sums)
        return sums / torch.segment_reduce(weights, "sum", lengths=counts).clamp(min=1)

    def settled_options(self) -> dict[str, Any]:
        return {"precision": self.precision}

    def identity(self) -> str:
        config = self.model.config.to_dict()
        for transient in ("_name_or_path", "architectures", "dtype"):
            config.pop(transient, None)
        settings = [self.pooling, self.window, self.precision, config, self.cut.rules()]
        return json.dumps(settings, sort_keys=True, default=str)

    def save(self, folder: Path) -> dict[str, Any]:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        return {"model": folder}

    def restore(self, folder: Path) -> None:
        """`__init__` has already read the weights from there."""

    def _pool(self, ids: np.ndarray, mask: np.ndarray) -> Tensor:
        device = self.model.device
        real = torch.from_numpy(mask).to(device, non_blocking=True)
        outputs = self.model(
            input_ids=torch.from_numpy(ids).to(device, non_blocking=True),
            attention_mask=None if mask.all() else real,
        )
        if self.pooling == "pooler":
            return outputs.pooler_output.float()
        if self.pooling == "cls":
            return outputs.last_hidden_state[:, 0].float()
        sums = (outputs.last_hidden_state * real[..., None]).sum(dim=1, dtype=torch.float32)
        return sums / real.sum(dim=1, keepdim=True).clamp(min=1)

    def _freeze_unused(self) -> None:
        """DDP waits for a gradient from every trainable weight, and a pooler may never give one."""
        with torch.inference_mode(False), torch.enable_grad():
            self(["probe"]).sum().backward()
        for weights in self.model.parameters():
            weights.requires_grad_(weights.grad is not None)
            weights.grad = None


class MiniLM(Transformer):
    """all-MiniLM-L6-v2, a small English sentence encoder: the default."""

    def __init__(
        self,
        model: str = "sentence-transformers/all-MiniLM-L6-v2",
        trainable: bool = False,
        pooling: Pooling = "mean",
        window: Window = 256,
        precision: Precision = "auto",
    ) -> None:
        super().__init__(model, trainable, pooling, window, precision)


class Bert(Transformer):
    """bert-base-uncased. The `bert` recipe fine-tunes it as the first paper does."""

    def __init__(
        self,
        model: str = "google-bert/bert-base-uncased",
        trainable: bool = False,
        pooling: Pooling = "mean",
        window: Window = 128,
        precision: Precision = "auto",
    ) -> None:
        super().__init__(model, trainable, pooling, window, precision)


def _similar_lengths(lengths: list[int], device: str) -> Iterator[slice]:
    """Cut ascending lengths into passes that waste little on padding."""
    budget, pass_cost = (
        limits.get(device, limits["cuda"]) for limits in (_TOKENS_AT_ONCE, _PASS_COST)
    )
    start = real = 0
    for at, length in enumerate(lengths):
        padded = (at - start) * length
        if at > start and (padded + length > budget or padded - real > pass_cost):
            yield slice(start, at)
            start, real = at, 0
        real += length
    yield slice(start, len(lengths))


def _download(name: str) -> tuple[Any, Any]:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    for offline in (True, False):  # a copy on disk saves asking the Hub about every file
        safely = {"trust_remote_code": False, "local_files_only": offline}
        try:
            # A config can name an attention kernel to download and run; None overrules it.
            model = AutoModel.from_pretrained(
                name, dtype=torch.float32, attn_implementation=None, **safely
            )
            tokenizer = AutoTokenizer.from_pretrained(name, **safely)
        except Exception as error:  # the Hub, its HTTP client and each file format have their own
            failure = str(error).strip().partition("\n")[0]
            continue
        if len(tokenizer) > len(tokenizer.all_special_ids):
            return tokenizer, model
        failure = "it has no tokenizer files"
    raise ZooError(
        f"Cannot load the model {name!r}: {failure} Check the name. To work offline, give a folder "
        "that holds the model (transformer:model=FOLDER), or use the ngram encoder."
    )
