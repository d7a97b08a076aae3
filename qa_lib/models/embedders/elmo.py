"""ELMo: a learned mix of the layers of a fixed language model."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from qa_lib.config import Config, EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.data.downloads import fetch
from qa_lib.errors import InputError, UnavailableError, spelled
from qa_lib.models.embedders.bilm import BiLM
from qa_lib.models.embedders.words import WordEmbedder, paragraph_words
from qa_lib.models.layers import LayerMix
from qa_lib.models.tokens import Batch
from qa_lib.progress import progress_of
from qa_lib.storage import cached

ADDRESS = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/{0}/elmo_{0}_{1}"
PUBLISHED = {"small": "2x1024_128_2048cnn_1xhighway", "original": "2x4096_512_2048cnn_2xhighway"}
HOME_TRAINED = {
    "char_cnn": {
        "activation": "relu",
        "embedding": {"dim": 16},
        "filters": [[1, 16], [2, 16], [3, 32], [4, 64]],
        "max_characters_per_token": 50,
        "n_characters": 262,
        "n_highway": 1,
    },
    "lstm": {
        "cell_clip": 3,
        "dim": 128,
        "n_layers": 2,
        "proj_clip": 3,
        "projection_dim": 32,
        "use_skip_connections": True,
    },
}
MEMORY_FOR_LAYERS = 2**31  # bytes


class Elmo(WordEmbedder):
    def __init__(self, config: EmbedderConfig, bilm: BiLM) -> None:
        super().__init__(config, bilm.width)
        self.bilm = bilm.requires_grad_(False)
        self.mix = LayerMix(bilm.depth)
        self.known: dict[tuple[str, ...], Tensor] = {}

    @classmethod
    def create(cls, config: Config, train: Dataset) -> Self:
        source = str(config.embedder.vectors)
        return cls(
            config.embedder, home_trained(train) if source == "train" else BiLM.read(*elmo_files(source))
        )

    @classmethod
    def restore(cls, config: Config, folder: Path) -> Self:
        return cls(config.embedder, BiLM(json.loads((folder / "options.json").read_bytes())))

    def save(self, folder: Path, head: nn.Module) -> None:
        (folder / "options.json").write_text(json.dumps(self.bilm.options))

    def precompute(self, texts: Sequence[np.ndarray]) -> None:
        """Keep as many texts' layers as fit: always the same ones, so that a resumed run rounds alike."""
        distinct = sorted(dict.fromkeys(map(tuple, texts)), key=len, reverse=True)
        sizes = np.cumsum([len(text) for text in distinct]) * self.bilm.depth * self.bilm.width * 4
        distinct, self.known = distinct[: sizes.searchsorted(MEMORY_FOR_LAYERS)], {}
        for first in range(0, len(distinct), 64):
            self.known |= zip(
                distinct[first : first + 64], self.bilm(distinct[first : first + 64]), strict=True
            )

    def encode(self, batch: Batch, side: str) -> Tensor:
        texts = list(map(tuple, batch["texts"][side]))
        layers = {text: self.known.get(text) if self.training else None for text in texts}
        if new := [text for text, found in layers.items() if found is None]:
            layers |= zip(new, self.bilm(new), strict=True)
        stacked = pad_sequence([layers[text] for text in texts], batch_first=True)  # type: ignore[misc]
        mixed = self.mix(stacked.unbind(2))
        return F.pad(mixed, (0, 0, 0, batch[side].shape[1] - mixed.shape[1]))  # empty contexts keep one place


def elmo_files(source: str) -> tuple[Path, Path]:
    """The options and weights of a published name or a folder."""
    if source in PUBLISHED:
        try:
            options, weights = (
                fetch(ADDRESS.format(PUBLISHED[source], name)) for name in ("options.json", "weights.hdf5")
            )
        except UnavailableError as error:
            raise UnavailableError(
                f"The {source} ELMo can't be downloaded. Supply a folder with its options.json and "
                f"weights.hdf5: {spelled('elmo', 'FOLDER')}, or the setting vectors=FOLDER."
            ) from error
        return options, weights
    folder = Path(source).expanduser()
    found = [list(folder.glob(pattern)) for pattern in ("*options.json", "*weights.hdf5")]
    if [len(files) for files in found] != [1, 1]:
        raise InputError(f"{source} must be a folder with one options.json and one weights.hdf5.")
    return found[0][0], found[1][0]


def home_trained(train: Dataset) -> BiLM:
    path = cached(
        f"elmo-{train.digest[:16]}.safetensors", lambda draft: save_file(pretrain(train).state_dict(), draft)
    )
    bilm = BiLM(HOME_TRAINED)
    bilm.load_state_dict(load_file(path))
    return bilm


def pretrain(train: Dataset, stretch: int = 20, batch_size: int = 32, vocabulary: int = 5000) -> BiLM:
    """A small model that predicts each word from both sides, in 15 passes or at most 5,000 steps."""
    words = list(chain.from_iterable(paragraph_words(train)))
    classes = {word: index for index, (word, _) in enumerate(Counter(words).most_common(vocabulary), 1)}
    targets = torch.tensor([classes.get(word, 0) for word in words])
    stretch = min(stretch, len(words))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        bilm = BiLM(HOME_TRAINED)
        output = nn.Linear(bilm.width // 2, len(classes) + 1)
        optimizer = torch.optim.Adam([*bilm.parameters(), *output.parameters()], 5e-3, fused=True)
        steps = min(5000, 15 * len(words) // (stretch * batch_size))
        for _ in progress_of("pretraining ELMo", range(steps)):
            firsts = torch.randint(len(words) - stretch + 1, (batch_size,))
            top = torch.stack(bilm([words[first : first + stretch] for first in firsts.tolist()]))[:, :, -1]
            ahead, behind = top.chunk(2, -1)
            gold = targets[firsts[:, None] + torch.arange(stretch)]
            guesses = output(torch.cat([ahead[:, :-1], behind[:, 1:]])).flatten(0, 1)
            F.cross_entropy(guesses, torch.cat([gold[:, 1:], gold[:, :-1]]).flatten()).backward()
            nn.utils.clip_grad_norm_(bilm.parameters(), 5.0)
            optimizer.step()
            optimizer.zero_grad()
    return bilm
