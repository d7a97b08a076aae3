"""Lay a figure out again for a phone, where shrinking it would leave its text too small to read."""

import io
from base64 import b64encode
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qa_lib.analysis.plots import STYLE, label_inches

ON_PHONE = "on_phone"  # in an image's metadata
WIDTH = 4.2  # inches, at which text of 9 points is 11 pixels high on a screen of 390
DPI = 180
LABEL_LETTERS, TITLE_LETTERS = 22, 38  # on a line


def for_phone(figure: Figure) -> dict[str, Any]:
    """A PNG in base64, with the panels one below the other. It changes `figure`.

    Panels that belong together, as a heat map and its colour bar do, get only a width at which to scroll.
    """
    places = {ax.get_subplotspec() for ax in figure.axes if ax.get_label() != "<colorbar>"} - {None}
    if not places or len(places) < len(figure.axes):
        return {"width": round(85 * figure.get_figwidth())}
    with rc_context(STYLE):
        figure.suptitle(
            _wrapped(figure.get_suptitle(), TITLE_LETTERS), x=0.01, ha="left", size=11, weight="bold"
        )
        heights = [_narrowed(ax) for ax in figure.axes]
        grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
        for row, ax in enumerate(figure.axes):
            ax.set_subplotspec(grid[row])
        lines = _move_legends(figure)
        figure.set_size_inches(WIDTH, 0.7 + sum(heights) + 0.6 * len(heights) + 0.2 * lines)
        figure.savefig(png := io.BytesIO(), format="png", dpi=DPI, metadata={"Software": None})
    return {"png": b64encode(png.getvalue()).decode()}


def _wrapped(text: str, letters: int) -> str:
    return fill(text, letters) if max(map(len, text.split("\n"))) > letters else text


def _narrowed(ax: Axes) -> float:
    """Wraps a panel's text, and gives the inches of height that it then needs."""
    ax.set_title(_wrapped(ax.get_title("left"), TITLE_LETTERS - 8), loc="left")
    ax.tick_params(labelleft=True, labelbottom=True)  # it may have shared a neighbour's
    labels = [label.get_text() for label in ax.get_yticklabels()]
    if not any(letter.isalpha() for label in labels for letter in label):
        return 2.0
    labels = [_wrapped(label, LABEL_LETTERS) for label in labels]
    ax.set_yticks(places := ax.get_yticks(), labels)
    inches = label_inches(labels)
    gaps = np.abs(np.diff(places) / np.ptp(ax.get_ylim()))  # as shares of the panel
    return np.max((inches[1:] + inches[:-1]) / 2 / gaps, initial=1.2)


def _move_legends(figure: Figure) -> int:
    """Each goes below what it explains, in one column. This gives their lines of text."""
    lines = 0
    for legend in filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)]):
        marks: Any = legend.legend_handles
        labels = [_wrapped(text.get_text(), TITLE_LETTERS) for text in legend.get_texts()]
        owner, lines = legend.axes, lines + sum(label.count("\n") + 1 for label in labels)
        legend.remove()
        if owner:
            owner.legend(marks, labels, loc="upper left", bbox_to_anchor=(0, -0.25))
        else:
            figure.legend(marks, labels, loc="outside lower left")
    return lines
