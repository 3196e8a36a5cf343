import shutil
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, Any
from urllib.request import urlretrieve

import torch
from annotated_types import Interval
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.runs import cached_folder
from zoo.support import local, note
from zoo_plugins.encoders.bilm import BiLm
from zoo_plugins.encoders.recurrent import RecurrentEncoder

_HOME = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo"
_OFFICIAL = {
    "small": "2x1024_128_2048cnn_1xhighway",
    "medium": "2x2048_256_2048cnn_1xhighway",
    "original": "2x4096_512_2048cnn_2xhighway",
    "original_5.5B": "2x4096_512_2048cnn_2xhighway_5.5B",
}
_OPTIONS, _WEIGHTS = "options.json", "weights.hdf5"


class Elmo(RecurrentEncoder):
    """Frozen ELMo, a learned mix of its layers, and a BiLSTM.

    Peters et al., "Deep Contextualized Word Representations".

    Args:
        weights: small, medium, original or original_5.5B, or the path of an HDF5 file.
        options: the path of the options file; by default options.json beside the weights.
        hidden: the BiLSTM's size in each direction.
        dropout: after the BiLSTM.
        input_dropout: before the BiLSTM; by default the same as after it.
    """

    def __init__(
        self,
        weights: str = "original",
        options: str | None = None,
        hidden: Annotated[int, Interval(ge=1, le=4096)] = 300,
        dropout: Annotated[float, Interval(ge=0, lt=1)] = 0.5,
        input_dropout: Annotated[float, Interval(ge=0, lt=1)] | None = None,
    ) -> None:
        path = local(weights)
        if weights in _OFFICIAL:
            path = cached_folder(f"elmo-{weights}", lambda out: _download(weights, out)) / _WEIGHTS
        files = {_OPTIONS: local(options) if options else path.with_name(_OPTIONS), _WEIGHTS: path}
        bilm = BiLm(*files.values())
        super().__init__(2 * bilm.dim, hidden, dropout, input_dropout)
        self.files, self.bilm = files, bilm
        self.mix = nn.Parameter(torch.zeros(bilm.layers + 1))
        self.gamma = nn.Parameter(torch.ones(()))

    def embed(self, sentences: list[list[str]]) -> Tensor:
        with torch.no_grad(), torch.autocast(self.mix.device.type, enabled=False):
            layers = self.bilm(sentences)[:, :, 1:-1]
        return self.gamma * torch.einsum("l,slwd->swd", self.mix.softmax(0), layers)

    def save(self, folder: Path) -> dict[str, Any]:
        super().save(folder)
        for name, source in self.files.items():
            shutil.copyfile(source, folder / name)
        return {"weights": folder / _WEIGHTS, "options": folder / _OPTIONS}


def _download(size: str, folder: Path) -> None:
    stem = f"{_HOME}/{_OFFICIAL[size]}/elmo_{_OFFICIAL[size]}"
    note(f"Downloading ELMo ({size}), once.")
    try:
        for name in (_OPTIONS, _WEIGHTS):
            urlretrieve(f"{stem}_{name}", folder / name)
        BiLm(folder / _OPTIONS, folder / _WEIGHTS)  # an error page must not be kept
    except (OSError, HTTPException, ZooError) as error:
        raise ZooError(
            f"Cannot download ELMo from {stem}_{_WEIGHTS} ({type(error).__name__}). To work "
            "offline, get that file and its options, and use elmo:weights=FILE,options=FILE."
        ) from None
