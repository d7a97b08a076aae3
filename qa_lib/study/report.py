"""What a notebook shows of its systems, all on the report half: tables, figures, verdicts, the explorer."""

import io
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Image
from matplotlib.figure import Figure

from qa_lib.analysis import plots
from qa_lib.analysis.comparisons import compare
from qa_lib.analysis.metrics import abstaining_f1, evaluate, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import rule_name
from qa_lib.data.dataset import Dataset
from qa_lib.explorer.pages import literal
from qa_lib.explorer.widget import Explorer, explore
from qa_lib.study.outputs import STAGING, Outputs

HEADINGS = {
    "train_questions": "trained on",
    "train_seconds": "seconds",
    "coverage": "words known %",
    "questions_per_second": "questions/s",
    "untuned_select_f1": "select F1, untuned",
    "select_f1": "select F1",
    "threshold": "threshold",
    "f1": "report F1",
    "exact": "EM",
    "avna": "AvNA",
    "span_f1": "span F1",
    "auroc": "AUROC",
}
OWN_HEADINGS = {name: heading for name, heading in HEADINGS.items() if name != "select_f1"} | {
    "untuned_select_f1": "F1 at its own threshold",
    "f1": "F1",
}
VERDICTS = {"better": "a real gain", "worse": "a real loss", "tie": "a tie"}


@dataclass
class Report:
    notebook: str
    label: str
    data: Dataset
    systems: dict[str, Predictions]
    records: dict[str, dict[str, Any]]
    out: Path | None
    tested: dict[str, Predictions] = field(default_factory=dict)  # scored in the systems' place
    method: str = ""  # how, if not on a report half

    def test_by(self, tested: dict[str, Predictions], method: str) -> None:
        self.tested, self.method = tested, method

    def comparison(self, names: Iterable[str], baseline: str | None = None) -> pd.DataFrame:
        table = compare(self.data, {name: (self.systems | self.tested)[name] for name in names}, baseline)
        if self.tested:  # whose margins are shifted, fold by fold
            table["auroc"] = compare(self.data, self.systems).auroc
        return table

    @property
    def part(self) -> str:
        return "your questions" if self.method else "the report half"

    @cached_property
    def abstain_f1(self) -> float:
        return abstaining_f1(self.data)

    def save_records(self) -> None:
        records = [each | {"notebook": self.notebook, "study": self.label} for each in self.records.values()]
        self._save("records", ".json", json.dumps(records).encode())

    def _save(self, folder: str, suffix: str, content: bytes) -> None:
        if self.out:
            outputs = Outputs(Path(os.environ.get(STAGING) or self.out).expanduser())
            outputs.write({f"{folder}/{self.notebook}{suffix}": content})

    def text(self, *sentences: str) -> HTML:
        """Sentences as a list, shown as typed."""
        return HTML("<ul>" + "".join(f"<li>{literal(each)}</li>" for each in sentences if each) + "</ul>")

    def table(self, frame: pd.DataFrame, caption: str) -> HTML:
        """Any table, under a caption that says where its numbers come from."""
        return HTML(self._table(frame, caption))

    def _table(self, frame: pd.DataFrame, caption: str) -> str:
        def cell(value: Any) -> str:
            if pd.isna(value):
                return ""
            if isinstance(value, float):
                return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:,.2f}"
            return literal(f"{value:,}" if isinstance(value, int) else str(value))

        header = "".join(f"<th>{cell(column)}</th>" for column in frame.columns)
        rows = (
            '<tr><td style="text-align:left">' + "</td><td>".join(map(cell, row)) + "</td></tr>"
            for row in frame.astype(object).itertuples(index=False)
        )
        title = literal(f"{caption} ({self.label})")
        return f"<p><b>{title}</b></p><table><tr>{header}</tr>{''.join(rows)}</table>"

    def results(self) -> HTML:
        """A row for each system, then the rows that didn't run, with the reason."""
        frame = (
            pd.DataFrame(self.records.values())
            .set_index("name")
            .join(self.comparison(self.systems).drop(columns="rule"))
        )
        headings = OWN_HEADINGS if self.method else HEADINGS
        ran = frame[frame.kind != "not run"].reindex(columns=list(headings)).dropna(axis=1, how="all")
        ran = ran.astype({column: "Int64" for column in ran if column == "train_questions"})
        how = (
            f"questions, {self.method}"
            if self.method
            else "report questions, at thresholds chosen on the select half"
        )
        caption = f"Scores by {rule_name(self.data.language)} on the {len(self.data):,} {how}"
        skipped = (
            f"{name}: not run. {r['note']}" for name, r in self.records.items() if r["kind"] == "not run"
        )
        return HTML(
            self._table(ran.rename(columns=headings).reset_index(), caption) + self.text(*skipped).data
        )

    def thresholds(self, name: str, choices: dict[str, float]) -> HTML:
        """One system's scores and errors at each of these thresholds."""
        rows = []
        for rule, threshold in choices.items():
            scores = evaluate(self.data, self.systems[name].at(threshold))
            answered = score(self.data, self.systems[name]).at(threshold)["answered"]
            errors = {f"type {n}": scores[f"type{n}"] for n in (1, 2, 3)}
            wrong = 100 * (errors["type 2"] + errors["type 3"]) / answered.sum() if answered.any() else None
            shares = {"answered %": 100 * answered.mean(), "of those, wrong %": wrong}
            rows.append({"rule": rule, "threshold": threshold, "F1": scores["f1"], **errors, **shares})
        return self.table(pd.DataFrame(rows), f"{name} on {self.part}, by {rule_name(self.data.language)}")

    def figure(self, plot: Callable[..., Figure], *arguments: Any, title: str) -> Image:
        """Draw one of `analysis.plots`, and keep it in the output folder."""
        png = io.BytesIO()
        plot(*arguments, title=f"{title} ({self.label})").savefig(
            png, format="png", metadata={"Software": None}
        )
        self._save("figures", f"-{plot.__name__}.png", png.getvalue())
        return Image(png.getvalue(), alt=title)

    def scores(self, title: str) -> Image:
        return self.figure(plots.scores, self.comparison(self.systems), self.abstain_f1, title=title)

    def verdict(self, question: str, name: str, baseline: str, optional: bool = False) -> str:
        """Whether `name` beats `baseline`. An optional question is dropped if either didn't run."""
        if absent := [each for each in (name, baseline) if each not in self.systems]:
            return "" if optional else f"{question} Can't be told here: {' and '.join(absent)} did not run."
        rows = self.comparison((name, baseline), baseline)
        row, spans = rows.loc[name], rows.span_f1[name] - rows.span_f1[baseline]
        if name == baseline:
            return f"{question} {name} is the baseline itself."
        interval = f"95% interval {row.difference_low:+.1f} to {row.difference_high:+.1f}"
        verdict = (
            f"({interval}): {VERDICTS[row.verdict]}."
            if pd.notna(row.difference_low)
            else "(one article: no interval)."
        )
        aside = f" Span F1: {spans:+.1f}." if pd.notna(spans) else ""
        return f"{question} {name} scores {row.difference:+.1f} F1 against {baseline} {verdict}{aside}"

    def explorer(self, first: str | None = None) -> Explorer:
        systems = ({first: self.systems[first]} if first else {}) | self.systems
        tuned = {name: each.threshold for name, each in systems.items() if each.margins is not None}
        widget = explore(self.data, systems, title=f"Errors on {self.part} ({self.label})", tuned=tuned)
        self._save("explorers", ".html", widget.html().encode())
        return widget
