"""Which number format a transformer runs in on this hardware, and its frozen linear layers."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from zoo.progress import note
from zoo.relevance.devices import best_device

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]

_USUAL_ROWS = 2048


def resolve_precision(wanted: Precision, trainable: bool) -> Precision:
    """The wanted format if the hardware has instructions for it, or else its fastest."""
    native: list[Precision]
    if best_device().type == "cuda":
        native = ["bfloat16"] if torch.cuda.is_bf16_supported(including_emulation=False) else []
        native += [] if trainable else ["float16"]  # training in it needs a gradient scaler
    else:
        has = torch.cpu.get_capabilities()
        native = ["bfloat16"] if has.get("avx512_bf16") or has.get("amx_bf16") else []
        native += ["int8"] if has.get("avx512_vnni") and not trainable else []
    native.append("float32")
    if wanted not in (*native, "auto"):
        note(f"{wanted} would be slow or inexact here; using {native[0]}.")
    return wanted if wanted in native else native[0]


class PackedLinear(nn.Module):
    """A frozen linear layer whose weights are laid out for the CPU once, not at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self._packed: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)
        return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self.bias, "none", [], "")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": None}  # it can be neither copied nor pickled


class Int8Linear(nn.Module):
    """A linear layer in 8-bit integers, with a scale for each token and each output.

    Torch's own dynamic quantisation takes one scale for the batch, which would let a post's score
    depend on its neighbours. The float weights stay, and are what gets saved.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        rounded, self._scales = _quantised(linear.weight.detach())
        self._rounded = rounded.T

    def forward(self, inputs: Tensor) -> Tensor:
        rounded, scales = _quantised(inputs.flatten(0, -2))
        outputs = torch._int_mm(rounded, self._rounded).float().mul_(scales).mul_(self._scales.T)
        if self.bias is not None:
            outputs += self.bias
        return outputs.unflatten(0, inputs.shape[:-1])


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales


def freeze_in(model: nn.Module, precision: Precision) -> None:
    """Convert a model that will not be trained to this format, and to its fastest layers."""
    if precision == "int8":
        _replace_linears(model, Int8Linear)
        return
    for weights in model.parameters():  # buffers, such as rotary angles, stay exact
        weights.data = weights.data.to(getattr(torch, precision))
    on_x86 = torch.cpu.get_capabilities().get("avx2") if best_device().type == "cpu" else False
    if on_x86 and torch.backends.mkldnn.is_available():
        _replace_linears(model, PackedLinear)


def _replace_linears(model: nn.Module, layer: Callable[[nn.Linear], nn.Module]) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, layer(child))
