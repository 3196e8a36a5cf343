"""A frozen BERT on a CPU: no padding, and each thread runs small passes that fit its own cache."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from zoo.support import map_threads

_TOKENS_AT_ONCE = 448
_ROW_STEP = 16  # oneDNN compiles a kernel for each count of rows


def passes(lengths: np.ndarray) -> Iterator[list[list[int]]]:
    """Cut ascending lengths into passes. Each lists the indexes of its blocks of equal length."""
    number = (lengths.cumsum() - 1) // _TOKENS_AT_ONCE
    for _, indexes in groupby(range(len(lengths)), number.__getitem__):
        yield [list(block) for _, block in groupby(indexes, lengths.__getitem__)]


def supports(config: Any) -> bool:
    return config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder


def token_states(bert: Any, blocks: Sequence[Tensor]) -> list[Tensor]:
    """What `BertModel` gives for each block of ids. All but attention takes them as one matrix."""
    sizes, heads = [block.numel() for block in blocks], bert.config.num_attention_heads
    states = torch.cat([bert.embeddings(input_ids=block).flatten(0, 1) for block in blocks])
    states = pad(states, (0, 0, 0, -len(states) % _ROW_STEP))
    for layer in bert.encoder.layer:
        own, merge, shrink = layer.attention.self, layer.attention.output, layer.output
        projected = own.query.beside(own.key, own.value)(states).float().numpy()
        context = torch.from_numpy(_attend(projected, blocks, heads)).to(states.dtype)
        states = merge.LayerNorm(merge.dense(context).add_(states))
        wide = layer.intermediate.dense.with_gelu(states)
        states = shrink.LayerNorm(shrink.dense(wide).add_(states))
    parts = states[: sum(sizes)].split(sizes)
    return [rows.view(*block.shape, -1) for block, rows in zip(blocks, parts)]


def _attend(projected: np.ndarray, blocks: Sequence[Tensor], heads: int) -> np.ndarray:
    """NumPy multiplies such small strided matrices where they lie, at twice the speed of torch."""
    context, end = np.zeros((len(projected), projected.shape[1] // 3), np.float32), 0
    for block in blocks:
        start, end = end, end + block.numel()
        by_head = projected[start:end].reshape(*block.shape, 3, heads, -1)
        query, key, value = by_head.transpose(2, 0, 3, 1, 4)
        logits = query @ key.swapaxes(2, 3)
        logits *= query.shape[-1] ** -0.5
        out = context[start:end].reshape(*block.shape, heads, -1).swapaxes(1, 2)
        np.matmul(torch.from_numpy(logits).softmax(dim=-1).numpy(), value, out=out)
    return context


def on_own_threads(work: Callable[[Any], Tensor], jobs: Sequence[Any]) -> list[Tensor]:
    """Torch's own threads would share every small step, and mostly wait for each other."""
    threads = torch.get_num_threads()

    def alone(job: Any) -> Tensor:
        if torch.get_num_threads() > 1:  # each thread has its own setting
            torch.set_num_threads(1)
        return work(job)

    if threads == 1 or len(jobs) == 1:
        return [work(job) for job in jobs]
    try:
        return list(map_threads(alone, jobs))
    finally:
        torch.set_num_threads(threads)
