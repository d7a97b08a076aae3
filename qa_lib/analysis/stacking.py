"""Learn how far to trust each member: P(answerable), and each candidate span's F1 if it is."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qa_lib.analysis.metrics import normalise, overlap_f1, score_text
from qa_lib.analysis.predictions import Predictions, Span
from qa_lib.data.dataset import Dataset, Example
from qa_lib.errors import InputError

TOP = 3  # spans taken from each member
FOLDS = 4
WORD = re.compile(r"\w+")
NEGATION = re.compile(r"\b(?:not|no|never|without|least)\b|n't", re.IGNORECASE)


def stack(members: Sequence[Predictions], fit_on: Dataset, data: Dataset) -> tuple[dict, dict]:
    """Spans scored by their expected F1, and margins: abstaining's expected F1 less the best span's."""
    for member in members:
        member.require_cover(fit_on)
    numbers = {article: number for number, article in enumerate(dict.fromkeys(fit_on.articles))}
    fold = {key: numbers[article] % FOLDS for key, article in zip(fit_on.ids, fit_on.articles, strict=True)}
    scales = [_scale(member, fit_on) for member in members]
    offers = {one.id: _candidates(one, members, scales) for one in {*fit_on, *data}}
    spans: dict[str, tuple[Span, ...]] = dict.fromkeys(data.ids, ())
    margins = dict.fromkeys(data.ids, 1.0)
    # A question that is also in `fit_on` gets a stack that has seen nothing of its article.
    for held in {fold.get(key) for key in data.ids}:
        keys = [key for key in data.ids if fold.get(key) == held and offers[key][0]]
        seen = [one for one in fit_on if fold[one.id] != held and offers[one.id][0]]
        answerable = [one for one in seen if one.answers]
        if not keys:
            continue
        if not answerable:
            raise InputError("fit_on has too few answerable questions with a span, outside data, to fit on.")
        f1 = [score_text(span.text, one.answers)[1] for one in answerable for span in offers[one.id][0]]
        quality = _fit(np.vstack([offers[one.id][1] for one in answerable]), np.array(f1))
        chance = _fit(
            np.array([_summary(offers[one.id][1]) for one in seen]),
            np.array([float(bool(one.answers)) for one in seen]),
        )
        expected = iter(quality(np.vstack([offers[key][1] for key in keys])).tolist())
        for key, p in zip(
            keys, chance(np.array([_summary(offers[key][1]) for key in keys])).tolist(), strict=True
        ):
            scored = [span._replace(score=p * next(expected)) for span in offers[key][0]]
            spans[key] = tuple(islice(sorted(scored, key=lambda span: -span.score), 5))
            margins[key] = 1 - p - spans[key][0].score
    return spans, margins


def _scale(member: Predictions, data: Dataset) -> float:
    """A typical margin's size, since systems score on scales of their own."""
    return float(np.median([abs(member.margins[key]) for key in data.ids]) or 1) if member.margins else 1.0


def _candidates(
    example: Example, members: Sequence[Predictions], scales: Sequence[float]
) -> tuple[list[Span], np.ndarray]:
    offers: dict[str, Span] = {}
    views = []
    for member, scale in zip(members, scales, strict=True):
        spans = member.spans[example.id][:TOP]
        texts = [normalise(span.text) for span in spans]
        for text, span in zip(texts, spans, strict=True):
            if text:
                offers.setdefault(text, span)
        margin = member.margins[example.id] if member.margins else 0.0
        answers = bool(spans) and margin <= (member.threshold if member.margins else 0)
        views.append((texts or [""], answers, np.tanh(margin / scale / 2)))
    asked = set(WORD.findall(example.question.lower()))
    rows = []
    for text, span in offers.items():
        row = []
        for texts, answers, margin in views:
            row += [
                1 / (1 + texts.index(text)) if text in texts else 0,
                overlap_f1(texts[0], text),
                answers,
                margin,
            ]
        start = example.context.find(span.text) if span.start is None else span.start
        near = set(WORD.findall(example.context[max(start - 100, 0) : start + len(span.text) + 100].lower()))
        rows.append(
            [
                *row,
                np.log(len(text.split())),
                len(asked & near) / (len(asked) + 1),
                bool(NEGATION.search(example.question)),
            ]
        )
    return list(offers.values()), np.array(rows, float)


def _summary(rows: np.ndarray) -> np.ndarray:
    return rows.mean(0)


def _fit(features: np.ndarray, target: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.05))
    labels, weights = np.repeat([1, 0], len(target)), np.r_[target, 1 - target] + 1e-3
    linear.fit(np.r_[features, features], labels, logisticregression__sample_weight=weights)
    trees = HistGradientBoostingRegressor(
        learning_rate=0.05,
        max_iter=60,
        max_depth=3,
        min_samples_leaf=100,
        early_stopping=False,
        random_state=0,
    )
    trees.fit(features, target - linear.predict_proba(features)[:, 1])
    return lambda rows: np.clip(linear.predict_proba(rows)[:, 1] + trees.predict(rows), 0, 1)
