"""From questions to predictions, whatever computes the logits."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from qa_lib.analysis.predictions import Predictions
from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.models.decoding import Candidates, decode
from qa_lib.models.tokens import Packer
from qa_lib.models.windows import Windows, cut_windows
from qa_lib.progress import progress_of

TOP_K = 5


class Predictor:
    config: Config
    embedder: Packer
    device_name = "cpu"

    def logits(self, windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each batch's window numbers, and its start and end logits, [B, 1 + C, 2]."""
        raise NotImplementedError

    def for_prediction(self) -> AbstractContextManager[None]:
        """Faster kernels, valid while the weights don't change."""
        return nullcontext()

    def save(self, folder: Path) -> None:
        raise NotImplementedError

    def cut(self, data: Dataset) -> Windows:
        return cut_windows(data, self.embedder, self.config.windows)

    def predict(self, data: Dataset, top_k: int = TOP_K, progress: bool = False) -> tuple[Predictions, float]:
        """The predictions, and the gold spans' mean negative log-likelihood."""
        windows = self.cut(data)
        candidates, losses = Candidates.empty(len(windows), top_k), np.zeros(len(windows))
        with progress_of("predicting", total=len(windows), disable=not progress) as bar:
            for rows, logits in self.logits(windows):
                if not np.isfinite(logits).all():
                    raise InputError(
                        "The model's scores aren't finite: its weights are damaged or have diverged."
                    )
                blank = windows.blank(rows, logits.shape[1] - 1)
                candidates.fill(rows, logits, blank, self.config.windows.max_answer)
                gold = np.take_along_axis(log_softmax(logits, 1), windows.labels[rows, None], 1)
                losses[rows] = -gold.sum((1, 2))
                bar.update(len(rows))
        nll = losses[windows.trainable].sum() / max(1, windows.trainable.sum())
        return decode(data, windows, candidates, top_k), float(nll)
