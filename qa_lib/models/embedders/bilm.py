"""ELMo's bidirectional language model (Peters et al., 2018), on the weights as they were published."""

import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_sequence

from qa_lib.errors import InputError, optional_library

# Character ids, after the 256 bytes
BEGIN_TEXT, END_TEXT, BEGIN_WORD, END_WORD, PADDING = range(256, 261)


def cell(direction: int, layer: int) -> str:
    return f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell/"


def weight_shapes(options: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """Each array of a weights.hdf5."""
    cnn, lstm = options["char_cnn"], options["lstm"]
    letter, width, memory = cnn["embedding"]["dim"], lstm["projection_dim"], lstm["dim"]
    filters = sum(count for _, count in cnn["filters"])
    shapes = {
        "char_embed": (PADDING + 1, letter),
        "CNN_proj/W_proj": (filters, width),
        "CNN_proj/b_proj": (width,),
    }
    for index, (kernel, count) in enumerate(cnn["filters"]):
        shapes |= {f"CNN/W_cnn_{index}": (1, kernel, letter, count), f"CNN/b_cnn_{index}": (count,)}
    for index in range(cnn["n_highway"]):
        for gate in ("carry", "transform"):
            shapes |= {
                f"CNN_high_{index}/W_{gate}": (filters, filters),
                f"CNN_high_{index}/b_{gate}": (filters,),
            }
    for name in (cell(direction, layer) for direction in (0, 1) for layer in range(lstm["n_layers"])):
        shapes |= {
            name + "W_0": (2 * width, 4 * memory),
            name + "B": (4 * memory,),
            name + "W_P_0": (memory, width),
        }
    return shapes


class BiLM(nn.Module):
    """Starts every text from a zero state, so a result never depends on what ran before."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        self.options = options
        self.width = 2 * options["lstm"]["projection_dim"]
        self.depth = 1 + options["lstm"]["n_layers"]
        self.weights = nn.ParameterDict()
        for name, shape in weight_shapes(options).items():
            spread = 1 if name == "char_embed" else np.prod(shape[:-1]) ** -0.5 * (len(shape) > 1)
            self.weights[name] = nn.Parameter(torch.randn(shape) * spread)

    @classmethod
    def read(cls, options: Path, weights: Path) -> "BiLM":
        h5py = optional_library("h5py", "Reading ELMo's weights.hdf5")
        try:
            bilm = cls(json.loads(options.read_bytes()))
            with h5py.File(weights) as file:
                bilm.weights.load_state_dict(
                    {name: torch.from_numpy(file[name][...]) for name in bilm.weights}
                )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"{options} and {weights.name} aren't a matching pair of ELMo files: {cause}"
            ) from error
        return bilm

    def embed(self, words: Sequence[str]) -> Tensor:
        """The character CNN's vectors for the two text boundaries, then for each word."""
        cnn, weights = self.options["char_cnn"], self.weights
        letters = cnn["max_characters_per_token"]
        spellings = [[BEGIN_TEXT], [END_TEXT], *(word.encode()[: letters - 2] for word in words)]
        # Windows of padding all give one value, so one of each width stands for the rest.
        used = min(letters, max(map(len, spellings)) + 2 + max(kernel for kernel, _ in cnn["filters"]))
        ids = np.full((len(spellings), used), PADDING)
        for row, spelling in zip(ids, spellings, strict=True):
            row[: len(spelling) + 2] = [BEGIN_WORD, *spelling, END_WORD]
        characters = F.embedding(
            torch.from_numpy(ids).to(weights["char_embed"].device), weights["char_embed"]
        )
        matches = []
        for index, (kernel, _) in enumerate(cnn["filters"]):
            scores = characters.unfold(1, kernel, 1).mT.flatten(2) @ weights[f"CNN/W_cnn_{index}"].flatten(
                0, 2
            )
            matches.append(scores.amax(1) + weights[f"CNN/b_cnn_{index}"])
        x = {"relu": torch.relu, "tanh": torch.tanh}[cnn["activation"]](torch.cat(matches, 1))
        for index in range(cnn["n_highway"]):
            gate, changed = (self._affine(x, f"CNN_high_{index}", name) for name in ("carry", "transform"))
            x = torch.lerp(x, changed.relu(), gate.sigmoid())
        return self._affine(x, "CNN_proj", "proj")

    def _affine(self, x: Tensor, group: str, name: str) -> Tensor:
        return x @ self.weights[f"{group}/W_{name}"] + self.weights[f"{group}/b_{name}"]

    def _lstm(self, layer: int, inputs: Tensor, sizes: list[int]) -> Tensor:
        """Both directions at once, over [2, tokens, width] inputs with `sizes[t]` texts at step t."""
        options = self.options["lstm"]
        dtype = torch.bfloat16 if torch.is_autocast_enabled(inputs.device.type) else inputs.dtype
        weight, bias, projection = (
            torch.stack([self.weights[cell(direction, layer) + name] for direction in (0, 1)]).to(dtype)
            for name in ("W_0", "B", "W_P_0")
        )
        forgets_slowly = F.pad(bias.new_ones(options["dim"]), (2 * options["dim"], options["dim"]))
        bias = (bias + forgets_slowly)[:, None]  # TensorFlow adds this 1 at run time
        state = weight.new_zeros(2, sizes[0], inputs.shape[2])
        memory = inputs.new_zeros(2, sizes[0], options["dim"])
        outputs = []
        for step, size in zip(inputs.to(dtype).split(sizes, 1), sizes, strict=True):
            gates = torch.baddbmm(bias, torch.cat([step, state[:, :size]], 2), weight).float()
            admit, new, keep, show = gates.chunk(4, 2)
            memory = torch.addcmul(keep.sigmoid() * memory[:, :size], admit.sigmoid(), _tanh(new))
            memory = _clip(memory, options["cell_clip"])
            state = _clip(torch.bmm(show.sigmoid() * _tanh(memory), projection), options["proj_clip"])
            outputs.append(state)
        return torch.cat(outputs, 1).float()

    def forward(self, texts: Sequence[Sequence[str]]) -> list[Tensor]:
        """Each text's layers, [T, depth, width]: the words' own vectors first, then each LSTM's."""
        rows = {word: row for row, word in enumerate(dict.fromkeys(chain(*texts)), 2)}
        vectors = self.embed(list(rows))
        words = torch.tensor([row for text in texts for row in (0, *map(rows.__getitem__, text), 1)])
        lengths = [len(text) + 2 for text in texts]
        places = torch.arange(len(words)).split(lengths)
        packed = pack_sequence(
            [torch.stack([each, each.flip(0)], 1) for each in places], enforce_sorted=False
        )
        order = packed.data.T  # [2, tokens]: the place that each direction reads at each step
        back = order.argsort(1).to(vectors.device)

        layers = [F.embedding(words[order].to(vectors.device), vectors)]
        for layer in range(self.depth - 1):
            output = self._lstm(layer, layers[-1], packed.batch_sizes.tolist())
            layers.append(output + layers[-1] if layer else output)
        directions = zip(torch.stack(layers, 2), back, strict=True)
        joined = torch.cat([states.index_select(0, places) for states, places in directions], -1)
        return [text[1:-1] for text in joined.split(lengths)]


def _tanh(x: Tensor) -> Tensor:
    """Through the sigmoid, which the CPU computes several times as fast."""
    return (2 * x).sigmoid() * 2 - 1


def _clip(x: Tensor, limit: float | None) -> Tensor:
    return x.clamp(-limit, limit) if limit else x
