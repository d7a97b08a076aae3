"""The figures, in one colour-blind-safe style. None touches pyplot or the user's settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle, product
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#000000"]
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#666666"
ERRORS = {
    "type1": "type 1: missed an answer",
    "type2": "type 2: invented an answer",
    "type3": "type 3: wrong span",
}
RATES = {"risk": "Risk: answers that are wrong", "coverage": "Coverage: questions answered"}
TRAIN: Any = {"ls": ":", "lw": 1.2, "ms": 2}
STYLE: Any = {
    **sns.axes_style("whitegrid", {"grid.color": "#ebebeb"}),
    **sns.plotting_context("paper", font_scale=1.1),
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.titlelocation": "left"},
    **{"legend.frameon": False, "lines.linewidth": 1.8, "font.family": "DejaVu Sans"},
    **{"text.parse_math": False, "text.usetex": False},  # a name may hold dollar signs
}


@contextmanager
def _panels(
    title: str, size: tuple[float, float], columns: int = 1, rows: int = 1, **grid: Any
) -> Iterator[Any]:
    with rc_context(STYLE):
        figure = Figure(size, dpi=110, layout="constrained")
        figure.suptitle(fill(title, int(9 * size[0])), x=0.01, ha="left", size=12, weight="bold")
        yield figure, figure.subplots(rows, columns, **grid)
        figure.draw_without_rendering()  # ticks are made when first drawn, and must take this style too


def _wrapped(name: str, letters: int = 34) -> str:
    return fill(str(name), letters)


def label_inches(labels: Iterable[str]) -> np.ndarray:
    """The height of the row that each label needs."""
    return np.array([0.26 + 0.18 * label.count("\n") for label in labels])


@contextmanager
def _listing(title: str, names: Iterable[str], letters: int, columns: int = 1, **grid: Any) -> Iterator[Any]:
    """Panels with a row for each name, as high as the name's lines need. It gives the rows' places too."""
    labels = [_wrapped(name, letters) for name in names]
    inches = label_inches(labels)
    rows = inches.cumsum() - inches / 2
    with _panels(title, (10, 1.6 + inches.sum()), columns, sharey=True, **grid) as (figure, axes):
        figure.axes[0].set_yticks(rows, labels)
        figure.axes[0].set_ylim(inches.sum(), 0)
        yield figure, axes, rows
        _legend(figure, *figure.axes)


def _guide(line: Callable[..., Any], value: float, label: str | None = None, dashes: str = "--") -> None:
    line(value, color=GREY, linestyle=dashes, linewidth=1, label=label, zorder=1.5)


def _legend(figure: Figure, *axes: Axes) -> None:
    entries = {
        label: mark for ax in axes for mark, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    columns = min(4, max(1, int(12 * figure.get_figwidth()) // (max(map(len, entries)) + 8)))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def _at_least(limits: tuple[float, float], width: float) -> tuple[float, float]:
    """Where every row only abstains, an axis would otherwise blow up differences of a hundredth."""
    middle, reach = sum(limits) / 2, max(limits[1] - limits[0], width) / 2
    return middle - reach, middle + reach


def _percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def scores(comparison: pd.DataFrame, abstain_f1: float, title: str) -> Figure:
    """`compare`'s F1 with its intervals, beside span F1 and AUROC."""
    panels = {"f1": "F1, with 95% interval", "span_f1": "Span F1", "auroc": "Answerability AUROC"}
    with _listing(title, comparison.index, 34, 3, width_ratios=[2, 1, 1]) as (figure, axes, rows):
        axes[0].hlines(rows, comparison.f1_low, comparison.f1_high, color=BLUE, alpha=0.35, linewidth=5)
        _guide(axes[0].axvline, abstain_f1, f"always abstain ({abstain_f1:.1f})")
        axes[2].axvline(0.5, color=GREY, linestyle=":", linewidth=1, label="chance")
        for ax, (column, label), colour in zip(axes, panels.items(), COLOURS, strict=False):
            ax.scatter(comparison[column], rows, 45, colour, zorder=3)
            for row, value in zip(rows, comparison[column], strict=True):
                text = "n/a" if np.isnan(value) else f"{value:.{3 if column == 'auroc' else 1}f}"
                ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", color=colour)
            ax.set_title(label)
        axes[0].set_xlim(_at_least(axes[0].get_xlim(), 10))
        axes[1].set_xlim(-5, 105)  # whole scales, since these two have no interval to put a gap in proportion
        axes[2].set_xlim(min(0.5, comparison.auroc.min()) - 0.04, 1.03)
    return figure


def tradeoff(sweep: pd.DataFrame, tuned: float, abstain_f1: float, title: str) -> Figure:
    """F1, EM and the three error counts against the threshold."""
    finite = sweep.threshold[np.isfinite(sweep.threshold)]
    low, high = finite.quantile([0.005, 0.995], interpolation="nearest") if len(finite) else (0, 0)
    low, high = (min(low, tuned), max(high, tuned)) if np.isfinite(tuned) else (low, high)
    pad = (high - low) / 20 or 1
    # The first and last outcomes hold for ever, so both run on to the edges.
    steps = pd.concat([sweep, sweep.tail(1).assign(threshold=np.inf)], ignore_index=True)
    x = steps.threshold.clip(low - pad, high + pad)
    note = f"tuned ({tuned:.2f})" if np.isfinite(tuned) else "tuned (abstains on all)"
    with _panels(title, (10, 4.2), 2) as (figure, axes):
        lines = [
            (axes[0], "f1", "F1"),
            (axes[0], "exact", "EM"),
            *((axes[1], *item) for item in ERRORS.items()),
        ]
        for (ax, column, label), colour in zip(lines, np.take(COLOURS, [2, 6, 0, 1, 3]), strict=True):
            ax.step(x, steps[column], where="post", color=colour, label=label)
        _guide(axes[0].axhline, abstain_f1, f"always abstain ({abstain_f1:.1f})")
        for ax, heading in zip(axes, ["Score", "Errors"], strict=True):
            ax.axvline(max(tuned, low - pad / 2), color="black", linestyle=":", linewidth=1.2, label=note)
            ax.set(title=heading, xlabel="Threshold (higher answers more)", xlim=(low - pad, high + pad))
        axes[1].yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        _legend(figure, *axes)
    return figure


def risk_coverage(sweeps: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """How many of the answers are wrong, as each system answers more."""
    with _panels(title, (9, 4.4)) as (figure, ax):
        for index, (name, sweep) in enumerate(sweeps.items()):
            shown = sweep[sweep.coverage >= 0.02]  # the risk of the first few answers is noise
            style = {"color": COLOURS[index % 8], "ls": "-" if index < 8 else "--"}
            ax.plot(shown.coverage, shown.risk, marker="o" if len(shown) < 30 else "", **style, label=name)
        ax.set(xlabel=RATES["coverage"], ylabel=RATES["risk"], xlim=(0, 1.01))
        ax.set_ylim(bottom=0)
        _percent(ax.xaxis, ax.yaxis)
        figure.legend(ax.lines, map(_wrapped, sweeps), loc="outside right center")
    return figure


def reliability(frame: pd.DataFrame, title: str) -> Figure:
    """Accuracy against calibrated confidence, over the number of questions in each bin."""
    with _panels(title, (6, 6), rows=2, sharex=True, height_ratios=[4, 1]) as (figure, (ax, counts)):
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="perfectly calibrated")
        ax.vlines(
            frame.confidence, frame.low, frame.high, color=BLUE, alpha=0.35, linewidth=5, label="95% interval"
        )
        sns.lineplot(frame, x="confidence", y="accuracy", color=BLUE, marker="o", markersize=7, ax=ax)
        ax.set(ylabel="Exact matches", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        _percent(ax.xaxis, ax.yaxis)
        counts.bar(frame.confidence, frame.questions, width=0.03, color=GREY)
        counts.set(xlabel="Calibrated confidence", ylabel="Questions")
    return figure


def guarantee(trials: pd.DataFrame, max_error: float, title: str) -> Figure:
    """Each trial's true risk and coverage, for each way to choose the threshold."""
    shares = trials.assign(silent=trials.coverage == 0).groupby("method")[["broken", "silent"]].mean()
    labels = {name: f"{name}\nbroken in {a:.1%}\nno answers in {b:.1%}" for name, a, b in shares.itertuples()}
    row = trials.method.map(list(labels).index)
    y = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(trials))
    with _panels(title, (10, 3.8), 2, sharey=True) as (figure, axes):
        for ax, (column, heading) in zip(axes, RATES.items(), strict=True):
            for broken, label, colour, mark in [(False, "kept", BLUE, "o"), (True, "broken", RED, "X")]:
                shown = trials.broken == broken
                ax.scatter(
                    trials[column][shown], y[shown], 20, colour, marker=mark, alpha=0.6, lw=0, label=label
                )
            ax.set_title(heading)
            _percent(ax.xaxis)
        _guide(axes[0].axvline, max_error, f"the promise: at most {100 * max_error:g}% wrong")
        axes[0].set_yticks(range(len(labels)), labels.values())
        axes[0].invert_yaxis()
        _legend(figure, *axes)
    return figure


def shared_errors(matrix: pd.DataFrame, title: str) -> Figure:
    """Which members give the same wrong answers."""
    numbers = range(1, len(matrix) + 1)
    names = [_wrapped(f"{name} ({number})") for number, name in zip(numbers, matrix, strict=True)]
    with _panels(title, (5.5 + 0.4 * len(matrix), 1.6 + 0.45 * len(matrix))) as (figure, ax):
        hidden = np.eye(len(matrix), dtype=bool) & (len(matrix) > 1)
        style = {"annot": True, "fmt": ".0%", "cmap": "Blues", "linewidths": 2, "cbar": False}
        sns.heatmap(matrix, mask=hidden, vmin=0, xticklabels=numbers, yticklabels=names, **style, ax=ax)
        ax.set_title("Same wrong answer, where either is wrong")
        ax.tick_params(rotation=0)
        ax.grid(False)
    return figure


def history(frame: pd.DataFrame, abstain_f1: float, title: str) -> Figure:
    """NLL, F1 and AvNA over the epochs: dev solid, train dotted. A row of panels has at most five runs."""
    panels, names = {"nll": "Loss (NLL)", "f1": "F1", "avna": "AvNA"}, frame["name"].unique()
    groups = np.array_split(names, -(-len(names) // 5))
    with _panels(title, (11, 1 + 2.4 * len(groups)), 3, len(groups), squeeze=False) as (figure, grid):
        for group, axes in zip(groups, grid, strict=True):
            for name, colour in zip(group, COLOURS, strict=False):
                for (split, part), (ax, column) in product(
                    frame[frame["name"] == name].groupby("split"), zip(axes, panels, strict=True)
                ):
                    style = {"color": colour, "marker": "o", "ms": 4} | (TRAIN if split == "train" else {})
                    ax.plot(part.epoch, part[column], **style)
            for ax, label in zip(axes, panels.values(), strict=True):
                ax.set(title=label, xlabel="Epoch", xlim=(0, None))
            _guide(axes[1].axhline, abstain_f1)
            for ax in axes[1:]:
                ax.set_ylim(_at_least(ax.get_ylim(), 10))
            marks = [Line2D([], [], color=colour) for colour in COLOURS[: len(group)]]
            axes[2].legend(marks, map(_wrapped, group), loc="center left", bbox_to_anchor=(1, 0.5))
        marks = [Line2D([], [], color=GREY, ls=style) for style in ("-", ":", "--")]
        figure.legend(
            marks, ["dev", "train", f"always abstain ({abstain_f1:.1f})"], loc="outside lower center", ncols=3
        )
    return figure


def attention(weights: pd.DataFrame | Mapping[str, pd.DataFrame], title: str) -> Figure:
    """`Reader.attention` as a heat map, or several by name, with the context's first 80 tokens below."""
    maps = {"": weights} if isinstance(weights, pd.DataFrame) else weights
    tokens, rows = next(iter(maps.values()))[:80].shape
    darkest = max(each[:80].max(axis=None) for each in maps.values())
    size = (max(6, 2.5 + 0.16 * tokens), 1.3 + (0.7 + 0.25 * rows) * len(maps))
    with _panels(title, size, 1, len(maps), squeeze=False) as (figure, axes):
        for (name, each), ax in zip(maps.items(), axes.flat, strict=True):
            style = {"cmap": "Blues", "vmin": 0, "vmax": darkest, "cbar_kws": {"label": "Share", "pad": 0.01}}
            sns.heatmap(each[:80].T, xticklabels=ax is axes[-1, 0], yticklabels=True, **style, ax=ax)
            ax.set(title=name, xlabel="")
            ax.tick_params("x", rotation=90)
            ax.tick_params("y", rotation=0)
    return figure


def claims(frame: pd.DataFrame, title: str) -> Figure:
    """Each `claim`'s `gain`, with its interval from `low` to `high`, coloured by its `verdict`."""
    colours = {"holds": BLUE, "doesn't hold": RED}
    kinds = frame.verdict.where(frame.verdict.isin(colours), "not settled")
    with _listing(title, frame.claim, 56) as (figure, ax, rows):
        for kind, part in frame.set_axis(rows).groupby(kinds.to_numpy()):
            ax.hlines(part.index, part.low, part.high, color=colours.get(kind, GREY), alpha=0.4, linewidth=5)
            ax.scatter(part.gain, part.index, 30, colours.get(kind, GREY), label=kind, zorder=3)
        _guide(ax.axvline, 0)
        ax.set_xlabel("Gain, with its 95% interval")
    return figure


def learning_time(
    history: pd.DataFrame, finals: pd.DataFrame, marks: Mapping[str, float], title: str
) -> Figure:
    """F1 against training time: each run's history, its final score, and the scores to beat."""
    with _panels(title, (10, 5)) as (figure, ax):
        for (name, run), colour in zip(finals.iterrows(), cycle(COLOURS)):
            points = history[(history["name"] == name) & (history.split == "dev")]
            ax.plot(points.seconds / 60, points.f1, color=colour, marker=".", linewidth=1.2)
            label = f" {name}, on {run.device}"  # the blank keeps a name that starts with "_"
            ax.scatter(run.train_seconds / 60, run.select_f1, 60, colour, marker="D", label=label, zorder=3)
        for (label, f1), dashes in zip(marks.items(), cycle(["--", "-.", ":"])):
            _guide(ax.axhline, f1, f"{label} ({f1:.1f})", dashes)
        ax.set(xlabel="Minutes of training", ylabel="F1 on the select half", xlim=(0, None))
        ax.set_ylim(_at_least(ax.get_ylim(), 10))
        ax.set_title("Lines: a sample, at threshold 0. Diamonds: the whole half, at the tuned threshold")
        _legend(figure, ax)
    return figure


def search(trials: pd.DataFrame, importances: Mapping[str, float], abstain_f1: float, title: str) -> Figure:
    """Each trial's F1 with the best so far, beside each setting's importance."""
    trials = trials.sort_values("number")
    with _panels(title, (10, 4.2), 2, width_ratios=[2, 1]) as (figure, (ax, bars)):
        best = trials.f1.where(trials.state == "complete").cummax().ffill()
        ax.step(trials.number, best, where="post", color=GREEN, label="best so far")
        for state, colour, mark in [("complete", BLUE, "o"), ("pruned", RED, "X")]:
            part = trials[trials.state == state]
            ax.scatter(part.number, part.f1, 40, colour, marker=mark, linewidths=0, zorder=3, label=state)
        _guide(ax.axhline, abstain_f1, f"always abstain ({abstain_f1:.1f})")
        ax.set(title="F1", xlabel="Trial")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        if importances:
            sns.barplot(
                pd.Series(importances).sort_values(ascending=False),
                orient="y",
                color=BLUE,
                saturation=1,
                ax=bars,
            )
        else:
            bars.text(0.5, 0.5, "Too few trials to tell", ha="center", color=GREY)
            bars.set_axis_off()
        bars.set(title="Importance", ylabel="")
        _legend(figure, ax)
    return figure


def frontier(
    points: pd.DataFrame, labels: tuple[str, str], marks: Mapping[str, float], title: str, log: bool = False
) -> Figure:
    """`score` against `cost`, with a line for each name in the index and a `note` at each point."""
    with _panels(title, (9, 5)) as (figure, ax):
        for (name, line), colour in zip(points.groupby(level=0, sort=False), cycle(COLOURS)):
            ax.plot(line.cost, line.score, color=colour, marker="o", markersize=6, label=f" {name}")
            for point in line.itertuples():
                place = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
                ax.annotate(str(point.note), (point.cost, point.score), color=colour, **place)
        for (label, value), dashes in zip(marks.items(), cycle(["--", "-.", ":"])):
            _guide(ax.axhline, value, f"{label} ({value:.1f})", dashes)
        if log:
            ax.set_xscale("log")
            ax.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,g}", minor_formatter=""
            )
        ax.margins(0.08)
        ax.set(xlabel=labels[0], ylabel=labels[1], ylim=_at_least(ax.get_ylim(), 10))
        ax.set_xlim(left=max(0, ax.get_xlim()[0]))
        _legend(figure, ax)
    return figure
