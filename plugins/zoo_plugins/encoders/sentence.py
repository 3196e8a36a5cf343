"""What a sentence-transformers model does around its transformer: prompt, pooling, dense layers."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from zoo.errors import ZooError

_MODULES, _SETTINGS = "modules.json", "sentence_bert_config.json"
_PROMPTS = "config_sentence_transformers.json"
# The flags of older configs, in the order in which their vectors are joined.
_POOLING_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


def pool(states: Tensor, real: Tensor, mode: str) -> Tensor:
    """One float32 vector for each row of token states. `real` marks the tokens that count."""
    if mode in ("cls", "lasttoken"):
        ranks = real.cumsum(dim=1)
        at = (ranks if mode == "lasttoken" else ranks.clamp(max=1)).argmax(dim=1)
        return states[torch.arange(len(states)), at].float()
    if mode == "max":
        return states.masked_fill(~real[..., None], -torch.inf).amax(dim=1).float()
    weights = real
    if mode == "weightedmean":
        weights = real * torch.arange(1.0, real.shape[1] + 1, device=real.device)
    sums = (states * weights[..., None]).sum(dim=1, dtype=torch.float32)
    total = weights.sum(dim=1, keepdim=True).clamp(min=1)
    return sums / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class SentenceLayers(nn.Module):
    """Pools token states, and passes them through the model's own layers, if it has any."""

    def __init__(self, token_dim: int, modes: Sequence[str] = ("mean",)) -> None:
        super().__init__()
        self.modes, self.dim = list(modes), token_dim * len(modes)
        self.layers = nn.Sequential()
        self.prompt, self.pools_prompt, self.lower_case = "", True, False
        self.max_tokens: int | None = None
        self.configs: dict[str, Any] = {}  # the files that were read, by their paths

    @classmethod
    def read(
        cls, name: str, token_dim: int, find: Callable[[str], Path | None]
    ) -> "SentenceLayers":
        """`find` gives one of the model's files, or None. A plain model is pooled by its mean."""
        sentence = cls(token_dim)
        try:
            if modules := sentence._config(find, _MODULES):
                sentence._read_prompt(find)
                for module in modules:
                    sentence._add(module["type"].rpartition(".")[2], module["path"], find)
        except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise ZooError(
                f"Cannot follow the sentence-transformers settings of {name} ({error!r}). To use "
                "its transformer alone, name a pooling, as in pooling=mean."
            ) from None
        if len(sentence.layers) and isinstance(sentence.layers[-1], _Normalize):
            del sentence.layers[-1]  # the encoder does that, once it has joined a post's windows
        return sentence

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        return self.layers(torch.cat([pool(states, real, mode) for mode in self.modes], dim=1))

    def save(self, folder: Path) -> None:
        """In the layout that `read` and sentence-transformers both take."""
        for path, config in self.configs.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(json.dumps(config), "utf-8")
        for layer in self.layers:
            if isinstance(layer, _Dense):
                save_file(layer.state_dict(), folder / layer.path / "model.safetensors")

    def _config(self, find: Callable[[str], Path | None], path: str) -> Any:
        if file := find(path):
            self.configs[path] = json.loads(file.read_text("utf-8"))
        return self.configs.get(path, {})

    def _read_prompt(self, find: Callable[[str], Path | None]) -> None:
        settings, prompts = self._config(find, _SETTINGS), self._config(find, _PROMPTS)
        self.max_tokens = settings.get("max_seq_length")
        self.lower_case = bool(settings.get("do_lower_case"))
        if default := prompts.get("default_prompt_name"):
            self.prompt = prompts["prompts"][default]

    def _add(self, kind: str, path: str, find: Callable[[str], Path | None]) -> None:
        if Path(path).is_absolute() or ".." in Path(path).parts:
            raise ValueError(f"the path {path} leaves the model's folder")
        if kind == "Pooling":
            config = self._config(find, f"{path}/config.json")
            flagged = [
                m for m, flag in _POOLING_FLAGS.items() if config.get(f"pooling_mode_{flag}")
            ]
            modes = config.get("pooling_mode") or flagged
            self.modes = [modes] if isinstance(modes, str) else modes
            if not self.modes or not set(self.modes) <= _POOLING_FLAGS.keys():
                raise ValueError(f"the pooling {self.modes} is not supported")
            self.dim *= len(self.modes)
            self.pools_prompt = config.get("include_prompt", True)
        elif kind == "Dense":
            dense = _Dense(path, self._config(find, f"{path}/config.json"))
            dense.load_state_dict(_weights(path, find))
            self.layers.append(dense)
            self.dim = dense.linear.out_features
        elif kind == "Normalize":
            self.layers.append(_Normalize())
        elif kind != "Transformer":
            raise ValueError(f"a {kind} module is not supported")


class _Dense(nn.Module):
    def __init__(self, path: str, config: dict[str, Any]) -> None:
        super().__init__()
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        on_tokens = config.get("module_input_name", "sentence_embedding") != "sentence_embedding"
        if activation not in _ACTIVATIONS or config.get("use_residual") or on_tokens:
            raise ValueError(f"the dense layer {config} is not supported")
        self.path = path
        self.linear = nn.Linear(config["in_features"], config["out_features"], config["bias"])
        self.activation = getattr(nn, activation)()

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(self.linear(vectors)).float()


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def _weights(path: str, find: Callable[[str], Path | None]) -> dict[str, Tensor]:
    if file := find(f"{path}/model.safetensors"):
        return load_file(file)
    if file := find(f"{path}/pytorch_model.bin"):
        return torch.load(file, "cpu", weights_only=True)
    raise ValueError(f"the weights of {path} are missing")
