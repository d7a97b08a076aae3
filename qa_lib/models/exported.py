"""A reader in ONNX, which answers without torch."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from shutil import copyfile

import numpy as np

from qa_lib.config import Config
from qa_lib.errors import InputError, optional_library
from qa_lib.models.predictor import Predictor
from qa_lib.models.subwords import Layout, Subwords
from qa_lib.models.windows import Windows

GRAPH, TOKENIZER, PACKING = FILES = ("model.onnx", "tokenizer.json", "packing.json")


class Exported(Predictor):
    def __init__(self, config: Config, folder: Path) -> None:
        from tokenizers import Tokenizer

        runtime = optional_library("onnxruntime", "An exported reader")
        self.config, self.folder = config, folder
        packing = json.loads((folder / PACKING).read_bytes())
        backend = Tokenizer.from_file(str(folder / TOKENIZER))
        self.embedder = Subwords().reads(backend, Layout(**packing["layout"]), packing["longest"])
        options = runtime.SessionOptions()
        threads = os.environ.get("OMP_NUM_THREADS", "")  # as torch heeds it
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        self.session = runtime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]

    def logits(self, windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One window at a time. A CPU gains nothing from more, and in int8 they would share their scales."""
        for rows in np.arange(len(windows))[:, None]:
            batch = self.embedder.pack(*windows.tokens(rows))
            yield rows, self.session.run(None, {name: batch[name] for name in self.inputs})[0]

    def save(self, folder: Path) -> None:
        for name in FILES:
            copyfile(self.folder / name, folder / name)


def require_weights(folder: Path, purpose: str) -> None:
    if (folder / GRAPH).exists():
        raise InputError(f"{purpose} needs the reader that {folder} was exported from.")
