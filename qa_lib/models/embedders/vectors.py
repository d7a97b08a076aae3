"""Word vectors from a published name, a file, or the training paragraphs."""

import contextlib
import gzip
import io
import logging
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from qa_lib.config import EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError, UnavailableError, optional_library, spelled
from qa_lib.models.embedders.words import training_words
from qa_lib.progress import progress_of
from qa_lib.storage import cached, exclusive

# A reader keeps this many of a file's first (commonest) words, and any others of its training set.
COMMONEST = 400_000
PUBLISHED_NAME = re.compile(r"(glove|word2vec|fasttext|conceptnet)-[\w-]+")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")  # a tenth of the bytes of a binary file, and none of text
DECIMAL = re.compile(rb"-?\d+\.\d+(e-?\d+)?")


def load_vectors(config: EmbedderConfig, train: Dataset) -> tuple[list[str], np.ndarray]:
    source = str(config.vectors)
    if source == "train":
        path = cached(f"word2vec-{train.digest[:16]}.bin", lambda draft: train_word2vec(train, draft))
    elif not (path := Path(source).expanduser()).is_file():
        if not PUBLISHED_NAME.fullmatch(source):
            raise InputError(f"{source}: there is no such file of word vectors.")
        path = download(source, config.name)
    words = set(chain.from_iterable(training_words(train)))
    return read_vectors(path, words | {word.lower() for word in words})


def train_word2vec(train: Dataset, path: Path) -> None:
    models = optional_library("gensim.models", "Training word2vec")
    sentences = [[word.lower() for word in words] for words in training_words(train)]
    # One worker, because several would give other vectors on each run.
    model = models.Word2Vec(sentences, vector_size=64, sg=1, min_count=1, epochs=20, workers=1, seed=0)
    vectors = model.wv.vectors - model.wv.vectors.mean(0)  # on a small corpus they all lean one way
    model.wv.vectors = vectors / (2 * vectors.std())  # about the spread of published ones
    model.wv.save_word2vec_format(str(path), binary=True)


class GensimsBar(io.TextIOBase):
    """gensim prints its bar again after every 8 kB. This passes its figures on, at our own pace."""

    def __init__(self, bar: Any) -> None:
        self.bar = bar

    def write(self, text: str) -> int:
        if megabytes := re.search(r"([\d.]+)/([\d.]+)MB", text):
            self.bar.total = round(float(megabytes[2]))
            self.bar.update(int(float(megabytes[1])) - self.bar.n)
        return len(text)


def download(name: str, embedder: str) -> Path:
    downloader = optional_library("gensim.downloader", f"Downloading {name}")
    logging.getLogger(downloader.__name__).setLevel(logging.CRITICAL)  # it logs a traceback when offline
    try:
        with (
            exclusive(Path(downloader.BASE_DIR) / "information.json"),  # which every call writes again
            progress_of(f"downloading {name}, in MB") as bar,
            contextlib.redirect_stdout(GensimsBar(bar)),  # type: ignore[type-var]
        ):
            return Path(downloader.load(name, return_path=True))
    except Exception as error:  # gensim raises a bare one for a wrong checksum
        raise UnavailableError(
            f"gensim can't download {name!r} ({str(error).rstrip('.')}). "
            f"Supply the vectors: {spelled(embedder, 'FILE')}, or the setting vectors=FILE."
        ) from error


def read_vectors(path: Path, needed: set[str]) -> tuple[list[str], np.ndarray]:
    """Text with or without a header line, or word2vec's binary format; gzipped too."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            lines = ((n, line.removeprefix(BOM_UTF8)) for n, line in enumerate(file, 1) if line.strip())
            first = next(lines, (1, b""))
            if first[1].startswith(b"\x80"):
                raise ValueError(
                    "it is a pickle, which could run code. Save it with gensim's save_word2vec_format."
                )
            fields = first[1].split()
            if len(fields) == 2 and all(map(bytes.isdigit, fields)):
                (count, width), first = map(int, fields), next(lines, (2, b""))
                binary = bool(CONTROL.search(first[1] + file.peek(1000)[:1000]))
            else:
                count, width, binary = 0, len(fields) - 1, False
            rows = _binary_rows(path) if binary else _text_rows(chain([first], lines), width, count, needed)
            table: dict[str, np.ndarray] = {}
            for rank, (word, vector) in enumerate(rows):
                if rank < COMMONEST or word in needed:
                    table.setdefault(word, vector)
    except UnavailableError:
        raise
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read as word vectors: {error}") from error
    return list(table), np.stack(list(table.values()))


def _binary_rows(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    models = optional_library("gensim.models", "Reading word2vec's binary format")
    loaded = models.KeyedVectors.load_word2vec_format(str(path), binary=True, unicode_errors="replace")
    return zip(loaded.index_to_key, loaded.vectors, strict=True)


def _text_rows(
    lines: Iterable[tuple[int, bytes]], width: int, count: int, needed: set[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Ours, since gensim fails on words with blanks and spreads a one-number row over the whole vector."""
    rank = 0
    for rank, (number, line) in enumerate(lines, 1):
        fields = line.split()
        if (
            width < 2
            or len(fields) <= width
            or (len(fields) > width + 1 and DECIMAL.fullmatch(fields[-width - 1]))
        ):
            raise ValueError(f"line {number} isn't a word and {width if width > 1 else 'several'} numbers.")
        word = b" ".join(fields[:-width]).decode(errors="replace")
        if rank <= COMMONEST or word in needed:
            try:
                vector = np.asarray_chkfinite(list(map(float, fields[-width:])), np.float32)
            except ValueError as error:
                raise ValueError(f"line {number} holds something that isn't a finite number.") from error
            yield word, vector
    if rank < count:
        raise ValueError(f"it ends after {rank:,} of the {count:,} words that its header promises.")
