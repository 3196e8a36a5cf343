"""ELMo's bidirectional language model, read from the official options and HDF5 weights."""

import json
from pathlib import Path

import h5py
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from zoo.errors import ZooError

_SENTENCE_MARKS = {"<S>": [256], "</S>": [257]}
_WORD_START, _WORD_END, _PADDING = 258, 259, 260
_REMEMBERED_WORDS = 100_000
_WORDS_AT_ONCE = 128


class BiLm(nn.Module):
    """Frozen and stateless: every sentence starts from zero, whatever came before it."""

    def __init__(self, options: Path, weights: Path) -> None:
        super().__init__()
        self._known: dict[torch.device, dict[str, Tensor]] = {}
        try:
            settings = json.loads(options.read_text("utf-8"))
            self.characters, self.lstm = settings["char_cnn"], settings["lstm"]
            self.dim, self.layers = self.lstm["projection_dim"], self.lstm["n_layers"]
            with h5py.File(weights) as file:
                file.visititems(self._adopt)
            self([["check"]])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise ZooError(
                f"{options} and {weights} are not a matching ELMo model ({error!r}). "
                "Give the official options.json and weights.hdf5."
            ) from None

    def forward(self, sentences: list[list[str]]) -> Tensor:
        """(sentences, layers + 1, longest + 2, 2 x dim), with the sentence marks at both ends."""
        marked = [["<S>", *words, "</S>"] for words in sentences]
        inputs = self._words([word for words in marked for word in words]).split(
            [*map(len, marked)]
        )
        forward = self._direction(0, list(inputs))
        backward = self._direction(1, [sentence.flip(0) for sentence in inputs])
        states = [
            torch.cat([forward[at, : len(words)], backward[at, : len(words)].flip(0)], dim=2)
            for at, words in enumerate(marked)
        ]
        return pad_sequence(states, batch_first=True).transpose(1, 2)

    def _adopt(self, name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset):
            if node.external or node.is_virtual:
                raise ValueError("the weights refer to other files")
            tensor = torch.from_numpy(node[...]).float()
            self.register_buffer(name.replace("/", "_"), tensor, persistent=False)

    def _weights(self, name: str) -> Tensor:
        return self.get_buffer(name.replace("/", "_"))

    def _words(self, words: list[str]) -> Tensor:
        """The character network's output, worked out once for each distinct word."""
        device = self._weights("char_embed").device
        known = self._known.setdefault(device, {})
        if len(known) > _REMEMBERED_WORDS:
            known.clear()
        new = [word for word in dict.fromkeys(words) if word not in known]
        for start in range(0, len(new), _WORDS_AT_ONCE):
            some = new[start : start + _WORDS_AT_ONCE]
            known.update(zip(some, self._spell(some)))
        return torch.stack([known[word] for word in words])

    def _spell(self, words: list[str]) -> Tensor:
        width = self.characters["max_characters_per_token"]
        spelled = [_SENTENCE_MARKS.get(word) or [*word.encode()[: width - 2]] for word in words]
        # Past the widest filter, more padding cannot change a maximum.
        widest = max(size for size, _ in self.characters["filters"])
        width = min(width, max(map(len, spelled)) + 2 + widest)
        ids = [[_WORD_START, *codes, _WORD_END, *[_PADDING] * width][:width] for codes in spelled]
        table = self._weights("char_embed")
        letters = table[torch.tensor(ids, device=table.device)]
        peaks = []
        for k, (size, _) in enumerate(self.characters["filters"]):
            runs = letters.unfold(1, size, 1).transpose(2, 3).flatten(2)
            responses = runs @ self._weights(f"CNN/W_cnn_{k}").flatten(0, 2)
            peaks.append(responses.amax(dim=1) + self._weights(f"CNN/b_cnn_{k}"))
        activation = torch.tanh if self.characters["activation"] == "tanh" else torch.relu
        x = activation(torch.cat(peaks, dim=1))
        for k in range(self.characters["n_highway"]):
            gate = self._affine(x, f"CNN_high_{k}", "carry").sigmoid()
            x = x.lerp(self._affine(x, f"CNN_high_{k}", "transform").relu(), gate)
        return self._affine(x, "CNN_proj", "proj")

    def _affine(self, x: Tensor, group: str, name: str) -> Tensor:
        return x @ self._weights(f"{group}/W_{name}") + self._weights(f"{group}/b_{name}")

    def _direction(self, direction: int, sentences: list[Tensor]) -> Tensor:
        """(sentences, longest, layers + 1, dim). Packed, so that no work goes into padding."""
        packed = pack_sequence(sentences, enforce_sorted=False)
        outputs = [packed.data]
        for layer in range(self.layers):
            cell = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
            states = self._recur(cell, outputs[-1], packed.batch_sizes.tolist())
            skips = layer > 0 and self.lstm["use_skip_connections"]
            outputs.append(states + outputs[-1] if skips else states)
        return pad_packed_sequence(packed._replace(data=torch.stack(outputs, 1)), True)[0]

    def _recur(self, cell: str, inputs: Tensor, batch_sizes: list[int]) -> Tensor:
        from_input, from_state = self._weights(f"{cell}/W_0").split(self.dim)
        projection = self._weights(f"{cell}/W_P_0")
        cell_clip, state_clip = self.lstm["cell_clip"], self.lstm["proj_clip"]
        state = inputs.new_zeros(batch_sizes[0], self.dim)
        memory = inputs.new_zeros(batch_sizes[0], len(projection))
        states = []
        for step in torch.addmm(self._weights(f"{cell}/B"), inputs, from_input).split(batch_sizes):
            gates = step.addmm_(state[: len(step)], from_state)
            enter, content, forget, show = gates.chunk(4, dim=1)
            memory = (forget + 1).sigmoid_() * memory[
                : len(step)
            ] + enter.sigmoid() * content.tanh()
            memory.clamp_(-cell_clip, cell_clip)
            state = ((show.sigmoid() * memory.tanh()) @ projection).clamp_(-state_clip, state_clip)
            states.append(state)
        return torch.cat(states)
