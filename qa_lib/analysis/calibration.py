"""Turn margins into the probability that an answer is right."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv
from sklearn.isotonic import IsotonicRegression

from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError


def calibrate(data: Dataset, predictions: Predictions) -> Callable[[ArrayLike], np.ndarray]:
    """A function from a margin, or many, to the probability that the best span is an exact match."""
    fit = IsotonicRegression(increasing=False).fit(*_outcomes(data, predictions))
    return lambda margins: np.interp(np.asarray(margins, float), fit.X_thresholds_, fit.y_thresholds_)


def reliability(fit_on: Dataset, data: Dataset, predictions: Predictions) -> pd.DataFrame:
    """Each tenth of the confidence scale that occurs in `data`, with its accuracy and a 95% interval."""
    margins, exact = _outcomes(data, predictions)
    frame = pd.DataFrame({"confidence": calibrate(fit_on, predictions)(margins), "accuracy": exact})
    bins = frame.groupby(np.minimum(frame.confidence.to_numpy() * 10, 9).astype(int))
    table = bins.mean().assign(questions=bins.size()).reset_index(drop=True)
    right, wrong = table.questions * table.accuracy, table.questions * (1 - table.accuracy)
    low, high = (betaincinv(right + 0.5, wrong + 0.5, tail) for tail in (0.025, 0.975))  # Jeffreys
    return table.assign(low=np.minimum(low, table.accuracy), high=np.maximum(high, table.accuracy))


def _outcomes(data: Dataset, predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    predictions.require_scores()
    scored = score(data, predictions)
    if not scored.has_span.any():
        raise InputError(f"The predictions offer no span in {data.name}, so there is nothing to calibrate.")
    return scored.margin[scored.has_span], scored.span_exact[scored.has_span]
