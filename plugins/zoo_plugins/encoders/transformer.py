"""Hugging Face text encoders."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from annotated_types import Ge
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from zoo.errors import ZooError
from zoo.relevance import Encoder
from zoo.support import note
from zoo_plugins.encoders import unpadded
from zoo_plugins.encoders.hub import load_pretrained, optional_file
from zoo_plugins.encoders.precision import Precision, freeze_in, native_formats
from zoo_plugins.encoders.sentence import SentenceLayers
from zoo_plugins.encoders.tokens import WindowCutter, Windows

Pooling = Literal["auto", "mean", "cls", "pooler"]
Window = Annotated[int, Ge(8)]

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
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
        pooling: `auto` follows a sentence-transformers model's own pooling, dense layers and
            prompt, and is otherwise `mean`. The others take the transformer alone: the mean of its
            tokens, its first token, or its pooler.
        window: the most tokens read at once. A longer post is the mean of its windows.
        precision: `auto` takes the fastest that the device supports.
        prefix: text to put before every post, such as E5's "query: ". By default it is the
            model's own prompt.
        revision: a branch, tag or commit on the Hub. The config records the commit.
    """

    def __init__(
        self,
        model: str,
        trainable: bool = False,
        pooling: Pooling = "auto",
        window: Window = 256,
        precision: Precision = "auto",
        prefix: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        pretrained = load_pretrained(model, revision)
        self.tokenizer, self.model = pretrained.tokenizer, pretrained.model
        self.revision = pretrained.commit or revision
        if pooling == "pooler" and getattr(self.model, "pooler", None) is None:
            raise ZooError(f"{model} has no pooler. Use pooling=mean or pooling=cls.")
        token_dim = self.model.config.hidden_size
        if pooling == "auto":
            find = partial(optional_file, model, pretrained)
            self.sentence = SentenceLayers.read(model, token_dim, find)
        else:
            self.sentence = SentenceLayers(token_dim, [pooling])
        self.dim, self.pooling, self.trainable = self.sentence.dim, pooling, trainable
        self.prefix = self.sentence.prompt if prefix is None else prefix
        positions = getattr(self.model.config, "max_position_embeddings", window + 2)
        limits = (
            positions - 2,
            self.tokenizer.model_max_length,
            self.sentence.max_tokens or window,
        )
        self.window = min(window, *limits)
        self.cut = WindowCutter(self.tokenizer, self.window, self.prefix, self.sentence.lower_case)
        self._is_default_model = model == _MINILM
        self.has_calibrated_cosines = self._is_default_model and not trainable
        frozen_tokens = not trainable and pooling != "pooler"
        self._is_plain_bert = frozen_tokens and unpadded.supports(self.model.config)
        self._wanted, self.precision = precision, "float32"
        self._device_type: str | None = None  # the kind of device that `precision` was chosen for
        self.requires_grad_(trainable)
        if trainable:
            self.learning_rate = 3e-5
            self._freeze_unused()

    def forward(self, texts: Sequence[str]) -> Tensor:
        self._follow_device()
        windows, device = self.cut(texts), self.model.device
        order = np.argsort(windows.lengths, kind="stable")
        if self._is_plain_bert and device.type == "cpu":
            pooled = self._pool_unpadded(windows, order)
        else:
            pooled = self._pool_padded(windows, order)
        weights = torch.tensor(windows.lengths[:, None], dtype=torch.float32).to(device)
        weighed = torch.cat(pooled)[torch.from_numpy(order.argsort())] * weights
        # Unlike index_add, this sums in a fixed order on a GPU too.
        counts = torch.from_numpy(windows.counts).to(device)
        sums = torch.segment_reduce(weighed, "sum", lengths=counts)
        if not self.trainable:
            return torch.nn.functional.normalize(sums)
        return sums / torch.segment_reduce(weights, "sum", lengths=counts).clamp(min=1)

    def unreadable(self, texts: Sequence[str]) -> list[bool]:
        """In an unknown script, words become the unknown token or are spelled letter by letter."""
        found = []
        for text in texts:
            tokens = self.tokenizer.tokenize(re.sub(r"[!-@_]+", " ", text[:1000]))
            lost = [
                t == self.tokenizer.unk_token or bool(re.fullmatch("##[^a-z]", t)) for t in tokens
            ]
            found.append(2 * sum(lost) > len(tokens))
        return found

    def settled_options(self) -> dict[str, Any]:
        if self._device_type is None:
            self._follow_device()
        return {"precision": self.precision, "revision": self.revision}

    def identity(self) -> str:
        self._follow_device()
        config = self.model.config.to_dict()
        for transient in ("_name_or_path", "architectures", "dtype"):
            config.pop(transient, None)
        settings = [self.pooling, self.window, self.precision, config, self.cut.rules()]
        settings += [self.prefix, self.sentence.configs]
        return json.dumps(settings, sort_keys=True, default=str)

    def save(self, folder: Path) -> dict[str, Any]:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.sentence.save(folder)
        return {"model": folder}

    def restore(self, folder: Path) -> None:
        """`__init__` has already read the weights from there."""

    def _follow_device(self) -> None:
        """Choose the number format for the device that the model is on, once it is used there."""
        device = self.model.device
        if device.type == self._device_type:
            return
        native = native_formats(device, self.trainable, self._is_default_model)
        if self._wanted not in (*native, "auto"):
            note(f"{self._wanted} would be slow or inexact on {device}; using {native[0]}.")
        self.precision = self._wanted if self._wanted in native else native[0]
        self._device_type = device.type
        if not self.trainable:
            with torch.inference_mode(False):  # so that a state can still be loaded into them
                freeze_in(self.model, self.precision, device)

    def _pool_padded(self, windows: Windows, order: np.ndarray) -> list[Tensor]:
        lengths, padding = windows.lengths[order].tolist(), self.tokenizer.pad_token_id or 0
        device, mixed = self.model.device.type, self.trainable and self.precision == "bfloat16"
        with torch.autocast(device, torch.bfloat16, enabled=mixed), sdpa_kernel(_ATTENTION):
            return [
                self._pool(*windows.padded(order[part], padding))
                for part in _similar_lengths(lengths, device)
            ]

    def _pool_unpadded(self, windows: Windows, order: np.ndarray) -> list[Tensor]:
        def pool(blocks: list[list[int]]) -> Tensor:
            ids = [torch.from_numpy(windows.padded(order[block], 0)[0]) for block in blocks]
            with torch.inference_mode():
                states = unpadded.token_states(self.model, ids)
                masks = (torch.ones_like(block, dtype=torch.bool) for block in ids)
                return torch.cat(list(map(self._pool_states, states, masks)))

        return unpadded.on_own_threads(pool, list(unpadded.passes(windows.lengths[order])))

    def _pool(self, ids: np.ndarray, mask: np.ndarray) -> Tensor:
        device = self.model.device
        real = torch.from_numpy(mask).to(device, non_blocking=True)
        outputs = self.model(
            input_ids=torch.from_numpy(ids).to(device, non_blocking=True),
            attention_mask=None if mask.all() else real,
        )
        if self.pooling == "pooler":
            return outputs.pooler_output.float()
        return self._pool_states(outputs.last_hidden_state, real)

    def _pool_states(self, states: Tensor, real: Tensor) -> Tensor:
        if not self.sentence.pools_prompt:
            real = real & (torch.arange(real.shape[1], device=real.device) >= self.cut.prefix_end)
        return self.sentence(states, real)

    def _freeze_unused(self) -> None:
        """DDP waits for a gradient from every trainable weight, and a pooler may never give one."""
        with torch.inference_mode(False), torch.enable_grad():
            self._pool(*self.cut(["probe"]).padded(np.arange(1), 0)).sum().backward()
        self.sentence.zero_grad()
        for weights in self.model.parameters():
            weights.requires_grad_(weights.grad is not None)
            weights.grad = None


class MiniLM(Transformer):
    """all-MiniLM-L6-v2, a small English sentence encoder: the default."""

    def __init__(
        self,
        model: str = _MINILM,
        trainable: bool = False,
        pooling: Pooling = "mean",
        window: Window = 256,
        precision: Precision = "auto",
        prefix: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(model, trainable, pooling, window, precision, prefix, revision)


class Bert(Transformer):
    """bert-base-uncased. The `bert` recipe fine-tunes it as Guo et al. do."""

    def __init__(
        self,
        model: str = "google-bert/bert-base-uncased",
        trainable: bool = False,
        pooling: Pooling = "mean",
        window: Window = 128,
        precision: Precision = "auto",
        prefix: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(model, trainable, pooling, window, precision, prefix, revision)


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
