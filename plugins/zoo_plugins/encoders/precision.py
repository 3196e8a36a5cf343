"""Which number format a transformer runs in on a device, and its frozen linear layers."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import torch
from torch import Tensor, nn

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]

_USUAL_ROWS = 2048


def native_formats(device: torch.device, trainable: bool) -> list[Precision]:
    """The formats that the device has instructions for, the fastest first."""
    native: list[Precision] = []
    if device.type == "cuda":
        if torch.cuda.get_device_capability(device) >= (8, 0):
            native.append("bfloat16")
        if not trainable:  # training in it needs a gradient scaler
            native.append("float16")
    elif device.type == "cpu":
        has = torch.cpu.get_capabilities()
        if has.get("avx512_bf16") or has.get("amx_bf16"):
            native.append("bfloat16")
        if has.get("avx512_vnni") and not trainable and _works(Int8Linear, torch.float32):
            native.append("int8")
    return [*native, "float32"]


class _FrozenLinear(nn.Module):
    """Keeps the float weights, which are what gets saved, and derives its own form when called."""

    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self._derived: Any = None

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self._derived = None
        super()._load_from_state_dict(*arguments, **options)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_derived": None}  # packed weights cannot be copied


class PlainLinear(_FrozenLinear):
    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.weight, self.bias)


class PackedLinear(_FrozenLinear):
    """A linear layer whose weights are laid out for the CPU once, not at every call."""

    def forward(self, inputs: Tensor) -> Tensor:
        if self._derived is None:
            self._derived = torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)
        return torch.ops.mkldnn._linear_pointwise(inputs, self._derived, self.bias, "none", [], "")


class Int8Linear(_FrozenLinear):
    """A linear layer in 8-bit integers, with a scale for each token and each output.

    Torch's own dynamic quantisation takes one scale for the batch, which would let a post's score
    depend on its neighbours.
    """

    def forward(self, inputs: Tensor) -> Tensor:
        if self._derived is None:
            self._derived = [part.T for part in _quantised(self.weight.detach())]
        weights, weight_scales = self._derived
        rounded, scales = _quantised(inputs.flatten(0, -2))
        outputs = torch._int_mm(rounded, weights).float().mul_(scales).mul_(weight_scales)
        if self.bias is not None:
            outputs += self.bias
        return outputs.unflatten(0, inputs.shape[:-1])


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales


def freeze_in(model: nn.Module, precision: Precision, device: torch.device) -> None:
    """Convert a model that will not be trained to this format, and to its fastest layers."""
    dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
    for weights in model.parameters():  # buffers, such as rotary angles, stay exact
        weights.data = weights.data.to(dtype)
    layer: type[_FrozenLinear] = PlainLinear
    if precision == "int8":
        layer = Int8Linear
    elif device.type == "cpu" and torch.cpu.get_capabilities().get("avx2"):
        layer = PackedLinear if _works(PackedLinear, dtype) else PlainLinear
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear or isinstance(child, _FrozenLinear):
                setattr(parent, name, layer(child))


@cache
def _works(layer: Callable[[nn.Linear], nn.Module], dtype: torch.dtype) -> bool:
    """These layers call private operators, which any release of torch may change or remove."""
    linear = nn.utils.skip_init(nn.Linear, 32, 32, dtype=dtype).requires_grad_(False)
    inputs = torch.linspace(-1, 1, 32 * 32, dtype=dtype).view(32, 32)
    linear.weight.copy_(inputs.cos() / 32)
    linear.bias.copy_(inputs[:, 0])
    try:
        with torch.autocast("cpu", enabled=False):
            return torch.allclose(layer(linear)(inputs[None])[0], linear(inputs), atol=0.03)
    except Exception:
        return False
