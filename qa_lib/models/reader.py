"""A trained model with its threshold: ask it, run it over a data set, save it and load it."""

import copy
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from qa_lib.analysis.predictions import Predictions, abstains, checked_threshold
from qa_lib.config import SETTINGS, WORD_LEVEL, Config, Parts, checked, configure, typed
from qa_lib.data.dataset import Dataset, Example, Origin
from qa_lib.data.sources import best_passages
from qa_lib.errors import InputError
from qa_lib.folders import current, open_folder, stored_folder
from qa_lib.models.exported import GRAPH, Exported, require_weights
from qa_lib.models.predictor import TOP_K, Predictor
from qa_lib.models.searching import merged, read
from qa_lib.parts import Part

if TYPE_CHECKING:  # an exported reader imports no torch
    from pandas import DataFrame

    from qa_lib.models.model import Model

# Settings that need no training
READING = ("device", "precision", "window", "overlap", "max_question", "max_answer", "passages_read")


class _Answer(NamedTuple):
    text: str  # context[start:end]; "" when the reader abstains
    start: int
    end: int
    score: float  # the start logit plus the end logit, of the span or of "no answer"
    margin: float  # the null score less the best span's


class Answer(_Answer):
    """One from documents also says where it is. Its offsets then count the characters of that file's text."""

    source: str | None = None  # the file's path inside the folder
    passage: str | None = None  # the text around it
    passage_start: int | None = None

    def __repr__(self) -> str:
        return super().__repr__().removesuffix(")") + f", source={self.source!r}" * bool(self.source) + ")"


class Reader:
    def __init__(self, model: Predictor, threshold: float = 0.0, note: str = "") -> None:
        self.model: Any = model if isinstance(model, Exported) else model.eval().requires_grad_(False)  # type: ignore[attr-defined]
        self.threshold = checked_threshold(threshold)
        self.note = note  # what is known of it at this threshold, such as whether its error is guaranteed
        self._kernels = ExitStack()  # held open for the reader's life
        self._kernels.enter_context(model.for_prediction())

    @classmethod
    def load(cls, source: str | os.PathLike[str], **settings: Any) -> "Reader":
        """A reader from a hub name, a run, or the folder of a checkpoint, a reader, an export or a run.

        `device`, `precision`, `window`, `overlap`, `max_question`, `max_answer` and `passages_read` replace
        the reader's own.
        A reader with an `embedder`, `head` or `attention` of your own needs that class again.
        """
        name = typed("A reader's source", source, str)
        if isinstance(config := getattr(source, "config", None), Config):  # a run, which may know their code
            settings = {"device": config.training.device, **config.parts.given()} | settings
        own = {each: Part.of(each, settings.pop(each)) for each in vars(Parts()) if settings.get(each)}
        settings = checked(settings, {setting: SETTINGS[setting] for setting in READING})
        folder = reader_folder(name)
        if not any((folder / each).exists() for each in ("reader.json", "reader.safetensors")):
            return cls(_fine_tuned_checkpoint(name, settings))
        manifest = open_folder(folder, "reader")
        for setting, part in own.items():
            if part.stored() != manifest["config"].get(setting):
                raise InputError(
                    f"{folder} wasn't trained with this {setting}: the code of {part.name} differs."
                )
        config = configure(**manifest["config"] | settings | own)
        if GRAPH not in manifest["files"]:
            from qa_lib.models.model import Model

            model: Predictor = Model.restore(config, folder).placed()
        else:
            fixed = {"device": "cpu", "precision": manifest["config"]["precision"]}
            if changed := [each for each, x in fixed.items() if settings.get(each, x) not in (x, "auto")]:
                require_weights(folder, f"Another {changed[0]}")
            model = Exported(config.but(**fixed), folder)
        return cls(model, float(manifest["threshold"]), manifest.get("note", ""))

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

    def export(self, folder: str | os.PathLike[str], int8: bool = False) -> None:
        """Write it as ONNX, which `Reader.load` opens without torch."""
        from qa_lib.models.export import require_exportable, write_export

        require_exportable(self.model)
        int8 = typed("int8", int8, bool)
        config = self.config.but(precision="fp32", device="cpu")
        facts = self._facts() | {"config": config.but(precision="int8" if int8 else "fp32").portable()}
        if int8 or self.config.training.precision == "int8":  # what was measured on other scores doesn't hold
            facts["note"] = ""
        with stored_folder(Path(folder).expanduser(), "reader", facts) as draft:
            with TemporaryDirectory(dir=draft) as plain:  # a copy, without this device and its kernels
                self.model.save(Path(plain))
                model = self.model.restore(config, Path(plain))
            write_export(model, draft, int8)

    def predict(self, data: Dataset, top_k: int = TOP_K) -> Predictions:
        """Each question's best spans and null margin, at the reader's threshold."""
        if not isinstance(data, Dataset):
            raise InputError(f"predict needs a Dataset, as load_squad returns, not a {type(data).__name__}.")
        if not 1 <= (top_k := typed("top_k", top_k, int)) <= 1000:
            raise InputError(f"top_k must be between 1 and 1000, not {top_k}.")
        if data.origin.documents:
            best = best_passages(data, self.config.windows.passages_read)
            return merged(read(self.model, data, best, top_k), best, top_k).at(self.threshold)
        return self.model.predict(data, top_k, progress=len(data) > 50)[0].at(self.threshold)

    def attention(self, question: str, context: str) -> "DataFrame":
        """A row for each context token, which says how much it attends to each token of the question."""
        if isinstance(self.model, Exported):
            require_weights(self.model.folder, "An attention map")
        from qa_lib.models.attention import attention_map

        return attention_map(self.model, question, context)

    def __call__(
        self, question: str | Sequence[str], context: Any, top_k: int | None = None, source: str | None = None
    ) -> Any:
        """The `Answer`, or a list of the `top_k`. Lists of questions or contexts give a list of those.

        The context may be `Documents`, and `source` then names the only one of them to search.
        """
        documents = context if hasattr(context, "rank") and isinstance(context, Mapping) else None
        if source and not documents:
            raise InputError("source names one of the documents, so it needs those in place of a context.")
        given = (question, "" if documents else context)
        columns = [[each] if _is_one(each) else list(each) for each in given]
        sizes = {len(column) for column, each in zip(columns, given, strict=True) if not _is_one(each)}
        if len(sizes) > 1:
            raise InputError(f"There are {len(columns[0])} questions, but {len(columns[1])} contexts.")
        count = max(sizes, default=1)
        pairs = zip(*(column if len(column) == count else column * count for column in columns), strict=True)
        examples = [Example(str(n), "", *pair) for n, pair in enumerate(pairs)]
        named = {each.id: source for each in examples if source}
        data = Dataset(examples, labelled=False, origin=Origin(documents=documents, named=named))
        predictions = self.predict(data, 1 if top_k is None else top_k)
        lists = (ranked(predictions, key, documents) for key in data.ids)
        results = [answers[0] if top_k is None else answers[: int(top_k)] for answers in lists]
        return results if sizes else results[0]


def reader_folder(source: str) -> Path:
    """The folder itself or, for a run's, that of its reader."""
    folder = Path(source).expanduser()
    return current(folder / "reader" if (folder / "run.json").exists() else folder)


def stored_settings(source: str) -> dict[str, Any]:
    return open_folder(reader_folder(source), "reader")["config"]


def _is_one(texts: Any) -> bool:
    return isinstance(texts, str | bytes) or not hasattr(texts, "__iter__")


def _fine_tuned_checkpoint(name: str, settings: dict[str, Any]) -> "Model":
    from qa_lib.models.model import Model

    if (Path(name).expanduser() / "run.json").exists():
        raise InputError(f"The run in {name} holds predictions but no weights. Train it to get a reader.")
    model = None if name.lower() in WORD_LEVEL else Model.create(configure(name, **settings), Dataset([]))
    if model is None or not model.head_is_pretrained:
        raise InputError(
            f"{name!r} has no trained question-answering head. Fine-tune it first, with qa.train."
        )
    return model.placed()


def ranked(predictions: Predictions, key: str, documents: Any = None) -> list[Answer]:
    """A question's spans, best first, with the abstention where the threshold puts it."""
    assert predictions.margins is not None
    margin = predictions.margins[key]
    answers = [Answer(*span, margin) for span in predictions.spans[key]]  # type: ignore[arg-type]
    for answer, passage in zip(
        answers, predictions.searches[key].found_in if documents else (), strict=False
    ):
        answer.source, answer.passage_start = passage.source, passage.start
        answer.passage = documents.text(passage)
    best = answers[0].score if answers else 0.0
    ahead = sum(not abstains(margin + (best - answer.score), predictions.threshold) for answer in answers)
    answers.insert(ahead, Answer("", 0, 0, best + margin, margin))
    return answers
