"""Which number format a transformer runs in on this hardware, and the int8 layer."""

from typing import Literal

import torch
from torch import Tensor, nn

from zoo.progress import note

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]


def resolve_precision(wanted: Precision, trainable: bool) -> Precision:
    """The wanted format if the hardware has instructions for it, or else its fastest."""
    native: list[Precision]
    if torch.cuda.is_available():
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


def quantise(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Linear(child))
