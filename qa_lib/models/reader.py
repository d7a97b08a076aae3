"""A trained model with its threshold: ask it, run it over a data set, save it and load it."""

import copy
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from qa_lib.analysis.predictions import Predictions, abstains, checked_threshold
from qa_lib.config import SETTINGS, WORD_LEVEL, Config, Parts, checked, configure, typed
from qa_lib.data.dataset import Dataset, Example
from qa_lib.errors import InputError
from qa_lib.folders import current, open_folder, stored_folder
from qa_lib.models.attention import attention_map
from qa_lib.models.hardware import find_device
from qa_lib.models.model import Model
from qa_lib.models.predictor import TOP_K
from qa_lib.parts import Part

# Settings that need no training
READING = ("device", "precision", "window", "overlap", "max_question", "max_answer")


class Answer(NamedTuple):
    text: str  # context[start:end]; "" when the reader abstains
    start: int
    end: int
    score: float  # the start logit plus the end logit, of the span or of "no answer"
    margin: float  # the null score less the best span's


class Reader:
    def __init__(self, model: Model, threshold: float = 0.0, note: str = "") -> None:
        self.model = model.eval().requires_grad_(False)
        self.threshold = checked_threshold(threshold)
        self.note = note  # what is known of it at this threshold, such as whether its error is guaranteed
        self._kernels = ExitStack()  # held open for the reader's life
        self._kernels.enter_context(model.for_prediction())

    @classmethod
    def load(cls, source: str | os.PathLike[str], **settings: Any) -> "Reader":
        """A reader from a hub name, a checkpoint's or reader's folder, or a run or its folder.

        `device`, `precision`, `window`, `overlap`, `max_question` and `max_answer` replace the reader's own.
        A reader with an `embedder`, `head` or `attention` of your own needs that class again.
        """
        name = typed("A reader's source", source, str)
        if isinstance(config := getattr(source, "config", None), Config):  # a run, which may know their code
            settings = {"device": config.training.device, **config.parts.given()} | settings
        own = {each: Part.of(each, settings.pop(each)) for each in vars(Parts()) if settings.get(each)}
        settings = checked(settings, {setting: SETTINGS[setting] for setting in READING})
        folder = reader_folder(name)
        if (folder / "reader.json").exists() or (folder / "reader.safetensors").exists():
            manifest = open_folder(folder, "reader")
            for setting, part in own.items():
                if part.stored() != manifest["config"].get(setting):
                    raise InputError(
                        f"{folder} wasn't trained with this {setting}: the code of {part.name} differs."
                    )
            model = Model.restore(configure(**manifest["config"] | settings | own), folder)
            threshold, note = float(manifest["threshold"]), manifest.get("note", "")
        else:
            model, threshold, note = _fine_tuned_checkpoint(name, settings), 0.0, ""
        return cls(model.to(find_device(model.config.training.device)), threshold, note)

    @property
    def config(self) -> Config:
        return self.model.config

    def __repr__(self) -> str:
        return f"<Reader {self.config.embedder.name} + {self.config.head.name}, threshold {self.threshold:g}>"

    def at(self, threshold: float) -> "Reader":
        """The same reader at another threshold."""
        reader = copy.copy(self)
        reader.threshold = checked_threshold(threshold)
        reader.note = self.note if reader.threshold == self.threshold else ""
        return reader

    def _facts(self) -> dict[str, Any]:
        # The threshold is text, since JSON has no number for "never answer".
        return {"config": self.config.portable(), "threshold": repr(self.threshold), "note": self.note}

    def is_saved_in(self, folder: Path) -> bool:
        """Whether the reader there has these settings, this threshold and this note."""
        return self._facts().items() <= open_folder(current(folder), "reader").items()

    def save(self, folder: str | os.PathLike[str]) -> None:
        with stored_folder(Path(folder).expanduser(), "reader", self._facts()) as draft:
            self.model.save(draft)

    def predict(self, data: Dataset, top_k: int = TOP_K) -> Predictions:
        """Each question's best spans and null margin, at the reader's threshold."""
        if not isinstance(data, Dataset):
            raise InputError(f"predict needs a Dataset, as load_squad returns, not a {type(data).__name__}.")
        if not 1 <= (top_k := typed("top_k", top_k, int)) <= 1000:
            raise InputError(f"top_k must be between 1 and 1000, not {top_k}.")
        return self.model.predict(data, top_k, progress=len(data) > 50)[0].at(self.threshold)

    def attention(self, question: str, context: str) -> pd.DataFrame:
        """A row for each context token, which says how much it attends to each token of the question."""
        return attention_map(self.model, question, context)

    def __call__(
        self, question: str | Sequence[str], context: str | Sequence[str], top_k: int | None = None
    ) -> Any:
        """The `Answer`, or a list of the `top_k`. Lists of questions or contexts give a list of those."""
        columns = [[each] if _is_one(each) else list(each) for each in (question, context)]
        sizes = {
            len(column)
            for column, each in zip(columns, (question, context), strict=True)
            if not _is_one(each)
        }
        if len(sizes) > 1:
            raise InputError(f"There are {len(columns[0])} questions, but {len(columns[1])} contexts.")
        count = max(sizes, default=1)
        pairs = zip(*(column if len(column) == count else column * count for column in columns), strict=True)
        data = Dataset((Example(str(n), "", *pair) for n, pair in enumerate(pairs)), labelled=False)
        predictions = self.predict(data, 1 if top_k is None else top_k)
        ranked = (_ranked(predictions, key) for key in data.ids)
        results = [answers[0] if top_k is None else answers[: int(top_k)] for answers in ranked]
        return results if sizes else results[0]


def reader_folder(source: str) -> Path:
    """The folder itself or, for a run's, that of its reader."""
    folder = Path(source).expanduser()
    return current(folder / "reader" if (folder / "run.json").exists() else folder)


def stored_settings(source: str) -> dict[str, Any]:
    return open_folder(reader_folder(source), "reader")["config"]


def _is_one(texts: Any) -> bool:
    return isinstance(texts, str | bytes) or not hasattr(texts, "__iter__")


def _fine_tuned_checkpoint(name: str, settings: dict[str, Any]) -> Model:
    if (Path(name).expanduser() / "run.json").exists():
        raise InputError(f"The run in {name} holds predictions but no weights. Train it to get a reader.")
    model = None if name.lower() in WORD_LEVEL else Model.create(configure(name, **settings), Dataset([]))
    if model is None or not model.head_is_pretrained:
        raise InputError(
            f"{name!r} has no trained question-answering head. Fine-tune it first, with qa.train."
        )
    return model


def _ranked(predictions: Predictions, key: str) -> list[Answer]:
    """A question's spans, best first, with the abstention where the threshold puts it."""
    assert predictions.margins is not None
    margin = predictions.margins[key]
    answers = [Answer(*span, margin) for span in predictions.spans[key]]  # type: ignore[arg-type]
    best = answers[0].score if answers else 0.0
    ahead = sum(not abstains(margin + (best - answer.score), predictions.threshold) for answer in answers)
    answers.insert(ahead, Answer("", 0, 0, best + margin, margin))
    return answers
