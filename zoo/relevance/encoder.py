"""The contract for an encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import load_model, save_model
from torch import Tensor, nn

_WEIGHTS = "weights.safetensors"


class Encoder(nn.Module):
    """Turns posts into vectors. Set `dim`, write `forward`, and take options in `__init__`.

    An encoder without trainable parameters is frozen: its features are computed once and cached.
    """

    dim: int
    learning_rate: float = 1e-3  # unless the recipe names one

    def forward(self, texts: Sequence[str]) -> Tensor:
        """A float32 row for each text, of any length, that does not depend on the other texts."""
        raise NotImplementedError

    @property
    def frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.parameters())

    def adapt(self, texts: Sequence[str]) -> None:
        """See the training texts before training starts, to build a vocabulary for instance."""

    def settled_options(self) -> dict[str, Any]:
        """What options such as "auto" came to, for the saved config."""
        return {}

    def identity(self) -> str | None:
        """All that decides the features, besides weights and code. None stands for the options."""
        return None

    def save(self, folder: Path) -> dict[str, Any]:
        """Write all that is needed later. Returns the options to change, as paths in `folder`."""
        save_model(self, str(folder / _WEIGHTS))
        return {}

    def restore(self, folder: Path) -> None:
        """Read back what `save` wrote, after `__init__` has run with the changed options."""
        load_model(self, folder / _WEIGHTS)


def resize_on_load(module: nn.Module) -> None:
    """Let a module's own tensors take the shapes of a saved state, as a vocabulary's must."""

    def resize(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for name, tensor in own:
            if (saved := state.get(prefix + name)) is not None and saved.shape != tensor.shape:
                tensor.data = tensor.new_empty(saved.shape)

    module.register_load_state_dict_pre_hook(resize)
