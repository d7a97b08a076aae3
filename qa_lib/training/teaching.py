"""Soft labels from any system's predictions. They stand at character offsets, so tokenizers don't matter."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from qa_lib.analysis.predictions import NO_SPAN_MARGIN, Predictions
from qa_lib.config import Config
from qa_lib.data.dataset import Dataset, Example, Gold
from qa_lib.data.offsets import locate
from qa_lib.errors import InputError, some
from qa_lib.models.windows import Windows, labels_of

MOST_SPANS = 10

Lesson = list[tuple[tuple[Gold, ...], float]]  # answers, or none, each with its share of the loss


def taught(data: Dataset, teacher: Predictions, config: Config) -> tuple[Dataset, dict[str, Lesson]]:
    """The questions, with the teacher's answer where they have no label, and each one's lesson."""
    if not isinstance(teacher, Predictions):
        raise InputError("teacher must be predictions for the training questions, as reader.predict gives.")
    if config.parts.loss or data.origin.documents:
        raise InputError(
            "A teacher works neither with a loss of your own nor with questions about documents."
        )
    unlabelled = set(data.ids) - data.labelled_ids
    if (
        missing := sorted(unlabelled - teacher.spans.keys())
        or teacher.spans.keys().isdisjoint(data.ids) * data.ids
    ):
        raise InputError(
            f"The teacher has no answer to {len(missing):,} question(s) of {data.name}: {some(missing)}."
        )
    examples, lessons, share = [], {}, config.training.teacher_share
    for example in data:
        if example.id in teacher.spans:
            lesson = lessons[example.id] = opinion(example, teacher, config.training.temperature)
            if example.id in unlabelled:
                example = example._replace(answers=max(lesson, key=lambda each: each[1])[0])
            else:
                lesson[:] = [(example.answers, 1 - share), *((each, share * p) for each, p in lesson)]
        examples.append(example)
    return Dataset(examples, data.name, language=data.language), lessons


def opinion(example: Example, teacher: Predictions, temperature: float) -> Lesson:
    """The teacher's probabilities for "no answer", at its threshold, and for each of its spans."""
    spans = [span for span in teacher.spans[example.id][:MOST_SPANS] if span.text]
    if not spans:
        return [((), 1.0)]
    if any(span.score is None for span in spans):
        spans = [spans[0]._replace(score=0.0)]
    scores = [span.score or 0.0 for span in spans]
    margin = teacher.margins[example.id] - teacher.threshold if teacher.margins else -np.inf
    null = scores[0] + np.clip(margin, -NO_SPAN_MARGIN, NO_SPAN_MARGIN)
    answers = [(), *((locate(example.context, span.text, span.start),) for span in spans)]
    return list(zip(answers, softmax(np.array([null, *scores]) / temperature).tolist(), strict=True))


def with_lessons(windows: Windows, data: Dataset, lessons: Mapping[str, Lesson]) -> Windows:
    """Each answer of a lesson labels the windows as a gold answer would."""
    own = [lessons.get(example.id, [(example.answers, 1.0)]) for example in data]
    labels, shares = [], []
    for rank in range(max(map(len, own))):
        answers, share = zip(*(each[rank] if rank < len(each) else ((), 0.0) for each in own), strict=True)
        examples = [example._replace(answers=each) for example, each in zip(data, answers, strict=True)]
        found, trainable = labels_of(examples, windows.contexts, windows.example, windows.first, windows.size)
        labels.append(found)
        shares.append(np.array(share, np.float32)[windows.example] * trainable)
    total = np.sum(shares, 0)
    soft = {"labels": np.stack(labels, 1), "shares": np.stack(shares, 1) / total.clip(1e-6)[:, None]}
    return replace(windows, soft=soft, trainable=total >= 0.5)
