"""Products in 8-bit integers, with a scale for each token and each output.

Torch's and ONNX Runtime's own dynamic quantisation take one scale for the batch, which is less
exact and would let a post's score depend on its neighbours.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

_REORDER = {"reassoc", "contract", "nsz", "nnan", "arcp"}  # what lets the loops use vectors


class Int8Weights:
    """A linear layer's weights, rounded and laid out for the CPU."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 127
        rounded = (weight / self._scales[:, None]).round()
        self._packed = _packed(rounded)
        self._sums = (rounded.sum(dim=1) * self._scales).numpy()
        self._bias = np.zeros_like(self._sums) if bias is None else bias.numpy()

    def __call__(self, rows: Tensor) -> Tensor:
        rounded, ranges = np.empty(rows.shape, np.uint8), np.empty((len(rows), 2), np.float32)
        _round_rows(rows.contiguous().numpy(), np.float32(_levels()), rounded, ranges)
        outputs = _product(torch.from_numpy(rounded), self._packed, self._scales)
        _restore_rows(outputs.numpy(), ranges, self._sums, self._bias)
        return outputs


def _packed(rounded: Tensor) -> Tensor:
    return torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)


def _product(rows: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    zeros = torch.zeros(len(scales), dtype=torch.long)
    return torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def _levels() -> int:
    """Without VNNI, a CPU adds pairs of products in 16 bits, which holds only 7-bit inputs."""
    largest = torch.full((64, 64), 255, dtype=torch.uint8)
    sums = _product(largest, _packed(torch.full((64, 64), 127)), torch.ones(64))
    return 255 if (sums == 64 * 255 * 127).all() else 127


@njit(inline="always")
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def _round_rows(rows: Any, levels: Any, rounded: Any, ranges: Any) -> None:
    """Each row becomes its least value plus a whole number of steps."""
    bits, range_bits = rows.view(np.int32), ranges.view(np.int32)
    for at in range(len(rows)):
        least = most = _ordered(bits[at, 0])  # Numba compares only integers in vectors
        for column in range(rows.shape[1]):
            value = _ordered(bits[at, column])
            least, most = min(least, value), max(most, value)
        range_bits[at, 0], range_bits[at, 1] = _ordered(least), _ordered(most)
        low = ranges[at, 0]
        ranges[at, 1] = step = max(ranges[at, 1] - low, np.float32(1e-12)) / levels
        for column in range(rows.shape[1]):
            rounded[at, column] = np.int32((rows[at, column] - low) / step + np.float32(0.5))


@njit(cache=True, nogil=True, fastmath=_REORDER)
def _restore_rows(outputs: Any, ranges: Any, sums: Any, bias: Any) -> None:
    for at in range(len(outputs)):
        row, low, step = outputs[at], ranges[at, 0], ranges[at, 1]
        for column in range(len(row)):
            row[column] = row[column] * step + low * sums[column] + bias[column]
