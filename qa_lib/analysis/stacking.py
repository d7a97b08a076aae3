"""The stack: learn whether a question has an answer, and each candidate span's F1 if it has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from qa_lib.analysis.metrics import score_text
from qa_lib.analysis.predictions import Predictions, Span, abstains
from qa_lib.analysis.rules import normalise, overlap_f1
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError

TOP = 3  # spans taken from each member
FOLDS = 5


class Offer(NamedTuple):
    """What the members say about one question."""

    spans: dict[str, Span]  # by normalised text
    span_features: np.ndarray  # [span, feature]
    features: np.ndarray


def stack(members: Sequence[Predictions], fit_on: Dataset, data: Dataset) -> tuple[dict, dict]:
    """Spans scored by their expected F1, and margins: abstaining's expected F1 less the best span's.

    `members` is best first. Unless the stack beats the first by a standard error on articles that it hasn't
    seen, that member's answers get a head start of 1, so that they stand at threshold 0.
    """
    # Each system's margins have a scale of their own.
    scales = [np.median([abs(m.margins[key]) for key in fit_on.ids]) if m.margins else 0 for m in members]
    language, keys = fit_on.language, {*fit_on.ids, *data.ids}
    offers = {key: offer for key in keys if (offer := _offer(key, members, scales, language))}
    articles = pd.factorize(pd.Series(fit_on.articles))[0]
    expected, leader = _expected_f1(offers, fit_on, articles % FOLDS), members[0].answers()
    gains = np.zeros(len(fit_on))
    for row, (key, *_, golds) in enumerate(fit_on):
        if key in offers:
            ours = ["", *offers[key].spans][expected[key].argmax()]
            gains[row] = score_text(ours, golds, language)[1] - score_text(leader[key], golds, language)[1]
    residuals = np.bincount(articles, gains - gains.mean())
    head_start = gains.sum() <= np.sqrt(len(residuals) * residuals.var(ddof=1))

    spans: dict[str, tuple[Span, ...]] = dict.fromkeys(data.ids, ())
    margins = dict.fromkeys(data.ids, 2.0)
    for key in offers.keys() & data.ids:
        led = np.array(["", *offers[key].spans], object) == normalise(leader[key], language)
        null, *scores = (expected[key] + head_start * led).tolist()
        ranked = sorted(zip(scores, offers[key].spans.values(), strict=True), key=lambda pair: -pair[0])
        spans[key] = tuple(span._replace(score=value) for value, span in ranked[:5])
        margins[key] = null - max(scores)
    return spans, margins


def _offer(key: str, members: Sequence[Predictions], scales: Sequence[float], language: str) -> Offer | None:
    spans: dict[str, Span] = {}
    tops, views = [], []
    for member, scale in zip(members, scales, strict=True):
        top = [(normalise(span.text, language), span) for span in member.spans[key][:TOP]]
        spans |= {text: span for text, span in reversed(top) if text and text not in spans}
        tops.append([text for text, _ in top] or [""])
        margin = member.margins[key] if member.margins else -np.inf
        answered = bool(top) and not abstains(margin, member.threshold)
        views.append((answered, -np.tanh(margin / scale / 2) if scale else 0))
    if not spans:
        return None
    answers, sure = np.array(views, float).T
    rank = np.array([[1 / (1 + top.index(text)) if text in top else 0 for top in tops] for text in spans])
    overlap = np.array(
        [[overlap_f1(top[0], text, language) for top in tops] for text in spans]
    )  # [span, member]
    length, support = np.log([len(text.split()) for text in spans]), overlap.mean(1)
    overall = np.tile([answers.mean(), sure.mean(), np.log(len(spans))], (len(spans), 1))
    common = np.column_stack([overlap, support, length, overall])
    own = [rank, rank * sure, overlap * answers, rank.mean(1), length - length.mean()]
    return Offer(spans, np.column_stack([common, *own]), np.hstack([common[support.argmax()], answers, sure]))


def _expected_f1(offers: dict[str, Offer], fit_on: Dataset, folds: np.ndarray) -> dict[str, np.ndarray]:
    """For abstaining and then each span: the mean over the folds' models that never saw the question."""
    fold_of = dict(zip(fit_on.ids, folds, strict=True))
    guesses: dict[str, list[np.ndarray]] = {key: [] for key in offers}
    for fold in np.unique(folds):
        seen = [(offers[key], golds) for key, *_, golds in fit_on if key in offers and fold_of[key] != fold]
        answerable = [(offer, golds) for offer, golds in seen if golds]
        if not answerable:
            raise InputError("fit_on needs answerable questions, with spans, from several articles.")
        chance = _fit([offer.features for offer, _ in seen], [bool(golds) for _, golds in seen])
        quality = _fit(
            [offer.span_features for offer, _ in answerable],
            [
                score_text(text, golds, fit_on.language)[1]
                for offer, golds in answerable
                for text in offer.spans
            ],
        )
        if keys := sorted(key for key in offers if fold_of.get(key, fold) == fold):
            f1 = iter(quality([offers[key].span_features for key in keys]))
            for key, p in zip(keys, chance([offers[key].features for key in keys]), strict=True):
                guesses[key].append(np.array([1 - p, *(p * next(f1) for _ in offers[key].spans)]))
    return {key: np.mean(values, axis=0) for key, values in guesses.items()}


def _fit(rows: list[np.ndarray], targets: list[float]) -> Callable[[list[np.ndarray]], list[float]]:
    """A logistic regression on targets from 0 to 1: each row counts as a yes and as a no, in proportion."""
    scaler, y = StandardScaler(), np.array(targets, float)
    x = scaler.fit_transform(np.vstack(rows))
    model = LogisticRegression(alpha=50, max_iter=500)
    model.fit(np.r_[x, x], np.repeat([1, 0], len(y)), np.r_[y, 1 - y] + 1e-3)  # so that both labels occur
    return lambda new: model.predict_proba(scaler.transform(np.vstack(new)))[:, 1].tolist()
