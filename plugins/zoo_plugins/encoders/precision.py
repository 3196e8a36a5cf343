"""Which number format a transformer runs in on a device, and its frozen linear layers."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from zoo_plugins.encoders.int8 import Int8Weights

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]

_USUAL_ROWS = 512


def native_formats(device: torch.device, trainable: bool, takes_int8: bool) -> list[Precision]:
    """The formats that the device has instructions for, the preferred first.

    int8 is the fastest on a CPU, but how much it costs in accuracy depends on the model. It comes
    first only if the model `takes_int8`, which means that this was measured.
    """
    native: list[Precision] = []
    if device.type == "cuda":
        if torch.cuda.get_device_capability(device) >= (8, 0):
            native.append("bfloat16")
        if not trainable:  # training in it needs a gradient scaler
            native.append("float16")
    elif device.type == "cpu":
        has = get_host_cpu_features()
        if has.get("avx512bf16") or has.get("amx-bf16"):
            native.append("bfloat16")
        if has.get("avx2") and not trainable and _works(Int8Linear, torch.float32):
            if takes_int8:
                return ["int8", *native, "float32"]
            if not has.get("avx512vnni"):  # the inputs then have 7 bits
                return [*native, "float32", "int8"]
            native.append("int8")
    return [*native, "float32"]


class FrozenLinear(nn.Module):
    """Keeps the float weights, which are what gets saved, and derives its own form when called."""

    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self._derived: dict[str, Any] = {}

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.weight, self.bias)

    def with_gelu(self, inputs: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(self(inputs))

    def beside(self, *others: "FrozenLinear") -> "FrozenLinear":
        """One layer that gives this one's outputs and then the others', in a single product."""
        if "joined" not in self._derived:
            layers = (self, *others)
            weight, bias = (torch.cat([getattr(x, n) for x in layers]) for n in ("weight", "bias"))
            self._derived["joined"] = type(self)(SimpleNamespace(weight=weight, bias=bias))
        return self._derived["joined"]

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self._derived = {}
        super()._load_from_state_dict(*arguments, **options)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_derived": {}}  # packed weights cannot be copied


class PackedLinear(FrozenLinear):
    """A linear layer whose weights are laid out for the CPU once, not at every call."""

    def forward(self, inputs: Tensor, then: str = "none") -> Tensor:
        mkldnn = torch.ops.mkldnn
        if "packed" not in self._derived:
            self._derived["packed"] = mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)
        return mkldnn._linear_pointwise(
            inputs, self._derived["packed"], self.bias, then, [], "none"
        )

    def with_gelu(self, inputs: Tensor) -> Tensor:
        return self(inputs, "gelu")


class Int8Linear(FrozenLinear):
    def forward(self, inputs: Tensor) -> Tensor:
        if "rounded" not in self._derived:
            self._derived["rounded"] = Int8Weights(self.weight, self.bias)
        return self._derived["rounded"](inputs.flatten(0, -2)).view(*inputs.shape[:-1], -1)


def freeze_in(model: nn.Module, precision: Precision, device: torch.device) -> None:
    """Convert a model that will not be trained to this format, and to its fastest layers."""
    dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
    for weights in model.parameters():  # buffers, such as rotary angles, stay exact
        weights.data = weights.data.to(dtype)
    layer = FrozenLinear
    if precision == "int8":
        layer = Int8Linear
    elif device.type == "cpu" and get_host_cpu_features().get("avx2"):
        layer = PackedLinear if _works(PackedLinear, dtype) else FrozenLinear
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear or isinstance(child, FrozenLinear):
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
