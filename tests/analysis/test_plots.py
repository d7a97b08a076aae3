import io
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import qa_lib as qa
from qa_lib.analysis import plots
from qa_lib.analysis.calibration import reliability
from qa_lib.analysis.ensembles import shared_errors
from qa_lib.analysis.thresholds import guarantee_trials, sweep
from qa_lib.study.phone import for_phone

NAME = r"_$\oops$"  # matplotlib would hide it from a legend, and fail to parse it
CURVE = {"name": NAME, "split": ["train", "dev"], "epoch": 1.0, "nll": 2, "exact": 5, "f1": 6, "avna": np.nan}
TRIALS = {"number": [0, 1], "f1": [60, np.nan], "state": ["complete", "pruned"]}
ARGUMENTS = {
    "scores": lambda data, preds: (qa.compare(data, {NAME: preds, "b": qa.Predictions(preds.spans)}), 33.3),
    "tradeoff": lambda data, preds: (sweep(data, preds), -np.inf, 33.3),
    "risk_coverage": lambda data, preds: ({NAME: sweep(data, preds)},),
    "reliability": lambda data, preds: (reliability(*data.split(), preds),),
    "guarantee": lambda data, preds: (guarantee_trials(data, preds, trials=5), 0.2),
    "shared_errors": lambda data, preds: (shared_errors(data, {NAME: preds}),),
    "history": lambda *_: (pd.DataFrame(CURVE), 33.3),
    "learning_time": lambda *_: (
        pd.DataFrame(CURVE | {"seconds": 3}),
        pd.DataFrame({"train_seconds": 3, "select_f1": 7, "device": "cpu"}, [NAME]),
        {"always abstain": 33.3, "a long name " * 5: 80},
    ),
    "attention": lambda *_: (pd.DataFrame({NAME: [1.0]}),),
    "claims": lambda *_: (
        pd.DataFrame({"claim": [NAME], "verdict": "holds", "gain": 1, "low": 0, "high": 2}),
    ),
    "frontier": lambda *_: (pd.DataFrame({"cost": 1, "score": 2, "note": ""}, [NAME]), ("x", "y"), {}),
    "search": lambda *_: (pd.DataFrame(TRIALS), {NAME: 1.0}, 33.3),
}


@pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "error::matplotlib.MatplotlibDeprecationWarning"
)
@pytest.mark.parametrize("plot", ARGUMENTS)
def test_figures_show_names_literally_and_leave_matplotlib_alone(trees, system, plot):
    settings, open_figures = dict(plt.rcParams.copy()), plt.get_fignums()
    figure = getattr(plots, plot)(*ARGUMENTS[plot](trees.sample(100), system(2, 0)), title=NAME)
    figure.savefig(io.BytesIO(), format="png")
    assert (dict(plt.rcParams.copy()), plt.get_fignums()) == (settings, open_figures)
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert sum(NAME in text for text in texts) > (plot not in ("tradeoff", "reliability", "guarantee"))
    assert ("always abstain (33.3)" in texts) == (
        plot in ("scores", "tradeoff", "history", "learning_time", "search")
    )
    for_phone(figure)  # matplotlib warns if its text leaves the panels no room


def labels_overlap(figure):
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    return any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


@pytest.mark.parametrize("plot", ["scores", "claims"])
def test_long_names_neither_overlap_nor_crowd_out_the_dots(plot):
    names = [f"{n} " + "a word " * words for n, words in enumerate([1, 16, 15, 1, 4, 4, 16])]
    figures = dict.fromkeys(["f1", "f1_low", "f1_high", "span_f1", "auroc", "gain", "low", "high"], 0.7)
    frame = pd.DataFrame(figures | {"claim": names, "verdict": "holds"}, names)
    figure = plots.scores(frame, 50, "Long") if plot == "scores" else plots.claims(frame, "Long")
    assert figure.axes[0].get_position().x0 < 0.5
    assert not labels_overlap(figure)
    for_phone(figure)
    assert not labels_overlap(figure)


def test_the_tradeoff_of_a_system_without_spans_is_flat(build):
    figure = plots.tradeoff(sweep(*build([([], "", 0), (["oak"], "", 0)])), -np.inf, 50, "Mute")
    assert set(figure.axes[0].lines[0].get_ydata()) == {50}


def test_a_history_of_many_silent_rows_stays_legible():
    rows = [pd.DataFrame(CURVE | {"name": f"row {n}", "f1": 50 + n / 1000}) for n in range(18)]
    for ax in plots.history(pd.concat(rows), 50, "Mute").axes[1::3]:
        assert len({line.get_color() for line in ax.lines}) <= 6 and np.ptp(ax.get_ylim()) >= 10
