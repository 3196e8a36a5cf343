"""Parameters and buffers whose shapes are known only once the data is."""

from typing import Any

from torch import Tensor, nn


def resize_on_load(module: nn.Module) -> None:
    """Let a module's own tensors take the shapes of a saved state, as a vocabulary's must.

    Args:
        module: the module to change, usually from its own `__init__`.

    Examples:
        >>> layer = nn.Linear(2, 1)
        >>> resize_on_load(layer)
        >>> _ = layer.load_state_dict(nn.Linear(5, 1).state_dict())
        >>> layer.weight.shape
        torch.Size([1, 5])
    """
    module.register_load_state_dict_pre_hook(_resize)


def _resize(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    for name, tensor in own:
        if (saved := state.get(prefix + name)) is not None and saved.shape != tensor.shape:
            tensor.data = tensor.new_empty(saved.shape)


def reuse_parameters(module: nn.Module, earlier: dict[str, nn.Parameter]) -> None:
    """Put a rebuilt module's values into its earlier parameters, which an optimizer may hold."""
    for name, parameter in list(module.named_parameters()):
        if name in earlier:
            earlier[name].data, earlier[name].grad = parameter.data, None
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, earlier[name])
