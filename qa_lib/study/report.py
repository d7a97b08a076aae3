"""What a notebook shows of its systems, all on the report half: tables, figures, verdicts, the explorer."""

import inspect
import io
import json
import os
import re
from collections import UserDict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from qa_lib.analysis import plots
from qa_lib.analysis.comparisons import compare
from qa_lib.analysis.metrics import abstaining_f1, evaluate, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import rule_name
from qa_lib.data.dataset import Dataset
from qa_lib.explorer.pages import literal
from qa_lib.explorer.widget import Explorer, explore
from qa_lib.storage import cache_dir
from qa_lib.study.claims import SEED, Claim, Finding
from qa_lib.study.outputs import STAGING, Outputs
from qa_lib.study.paths import ShortPaths
from qa_lib.study.phone import ON_PHONE, for_phone

HEADINGS = {
    "train_questions": "trained on",
    "train_seconds": "seconds",
    "coverage": "words known %",
    "passages_read": "passages read",
    "questions_per_second": "questions/s",
    "untuned_select_f1": "select F1, untuned",
    "select_f1": "select F1",
    "threshold": "threshold",
    "f1": "report F1",
    "spread": "± over seeds",
    "exact": "EM",
    "avna": "AvNA",
    "span_f1": "span F1",
    "auroc": "AUROC",
}
KEPT = [
    "name",
    "run",
    "train_questions",
    "train_seconds",
    "device",
    "select_f1",
    "f1",
    "exact",
    "span_f1",
    "auroc",
]
OWN_HEADINGS = HEADINGS | {"untuned_select_f1": "F1 at its own threshold", "f1": "F1", "select_f1": ""}


class StoredReaders(UserDict[str, Any]):
    """Folders by system. Each becomes its reader only when a question is put to it."""

    def __getitem__(self, name: str) -> Any:
        from qa_lib.models.reader import Reader

        if isinstance(self.data[name], Path):
            self.data[name] = Reader.load(self.data[name])
        return self.data[name]


@dataclass
class Report:
    notebook: str
    label: str
    data: Dataset
    systems: dict[str, Predictions]
    records: dict[str, dict[str, Any]]
    out: Path | None
    changed: bool  # whether a parameter has changed the profile's rows
    findings: dict[str, tuple[Claim, Finding]] = field(default_factory=dict)
    tested: dict[str, Predictions] = field(default_factory=dict)  # scored in the systems' place
    method: str = ""  # how, if not on a report half
    top: Any = None  # the place for the notebook's answer

    @property
    def home(self) -> Path:
        return self.out or cache_dir() / "study"

    @property
    def part(self) -> str:
        return "your questions" if self.method else "the report half"

    @cached_property
    def abstain_f1(self) -> float:
        return abstaining_f1(self.data)

    def comparison(self, names: Iterable[str], baseline: str | None = None) -> pd.DataFrame:
        table = compare(self.data, {name: (self.systems | self.tested)[name] for name in names}, baseline)
        if self.tested:  # whose margins are shifted, fold by fold
            table["auroc"] = compare(self.data, self.systems).auroc
        return table

    def save(self, name: str, content: str | bytes, always: bool = False) -> None:
        """Write a file into the output folder, if there is one."""
        if self.out or always:
            outputs = Outputs(Path((self.out and os.environ.get(STAGING)) or self.home))
            outputs.write({name: content.encode() if isinstance(content, str) else content})

    def save_records(self) -> None:
        records = [each | {"notebook": self.notebook, "study": self.label} for each in self.records.values()]
        self.save(f"records/{self.notebook}.json", json.dumps(records))

    def text(self, *sentences: str) -> HTML:
        """Sentences as paragraphs, shown as typed."""
        return HTML("".join(f"<p>{literal(each)}</p>" for each in sentences if each))

    def source(self, code: Any) -> Markdown:
        """A class or function of the library, as it stands there."""
        return Markdown(f"```python\n{inspect.getsource(code)}```")

    def table(self, frame: pd.DataFrame, caption: str, *notes: str) -> HTML:
        """Any table, under a caption that says where its numbers come from. It is saved as LaTeX too."""
        cells = frame.astype(object).map(_cell)
        name = "_".join(re.findall(r"[^\W_]+", caption.lower())[:2])
        self.save(f"tables/{self.notebook}-{name}.tex", cells.to_latex(index=False, escape=True))
        with pd.option_context("display.max_colwidth", None):
            html = (
                cells.map(literal)
                .rename(columns=literal)
                .to_html(index=False, escape=False, border=0, justify="left")
            )
        html = re.sub("<(t[dh])>", r'<\1 style="text-align:left">', html)
        return HTML(f"<p><b>{literal(f'{caption} ({self.label})')}</b></p>{html}{self.text(*notes).data}")

    def figure(self, plot: Callable[..., Figure], *arguments: Any, title: str, **options: Any) -> Image:
        """Draw one of `analysis.plots`, and keep it in the output folder as PNG and as PDF."""
        named = map(ShortPaths(self.records).in_labels, arguments)
        figure, png = plot(*named, title=f"{title} ({self.label})", **options), io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        self.save(f"figures/{self.notebook}-{plot.__name__}.png", png.getvalue())
        if self.out:
            figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            self.save(f"figures/{self.notebook}-{plot.__name__}.pdf", pdf.getvalue())
        narrow = for_phone(figure) if STAGING in os.environ else None  # only the command makes a page
        return Image(png.getvalue(), alt=title, metadata=narrow and {ON_PHONE: narrow})

    def _scores(self) -> pd.DataFrame:
        records = pd.DataFrame(self.records.values()).set_index("name")
        return records.join(self.comparison(self.systems).drop(columns="rule"), how="inner")

    def results(self) -> HTML:
        """A row for each system, then the rows that didn't run, with the reason."""
        headings = {name: x for name, x in (OWN_HEADINGS if self.method else HEADINGS).items() if x}
        ran = _over_seeds(self._scores()).reindex(columns=list(headings)).dropna(axis=1, how="all")
        ran = ran.astype(
            {column: "Int64" for column in ran if column in ("train_questions", "passages_read")}
        )
        how = (
            f"questions, {self.method}"
            if self.method
            else "report questions, at thresholds chosen on the select half"
        )
        return self.table(
            ran.rename(columns=headings).reset_index(),
            f"Scores by {rule_name(self.data.language)} on the {len(self.data):,} {how}",
            *self.not_run(),
        )

    def not_run(self) -> list[str]:
        """A sentence for each row that didn't run, with the reason. One that covers its seeds is enough."""
        notes = {name: each["note"] for name, each in self.records.items() if each["kind"] == "not run"}
        return [
            f"{name}: not run. {note}"
            for name, note in notes.items()
            if not (SEED.search(name) and SEED.sub("", name) in notes)
        ]

    def scores(self, title: str) -> Image:
        return self.figure(
            plots.scores, _over_seeds(self.comparison(self.systems)), self.abstain_f1, title=title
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
        return self.table(
            pd.DataFrame(rows), f"Thresholds of {name} on {self.part}, by {rule_name(self.data.language)}"
        )

    def await_answer(self) -> None:
        """Keep a place here, at the notebook's top, for `answer` to fill."""
        self.top = display(
            self.text("The answer will appear here once the cells below have run."), display_id=True
        )

    def answer(self, *sentences: str) -> HTML:
        """The notebook's answer, over the table of its claims. Both are kept for the results notebook."""
        said = " ".join(filter(None, sentences)) or "The rows that would answer it did not run."
        if self.top:
            self.top.update(HTML(f"<p><b>The answer ({literal(self.label)}).</b> {literal(said)}</p>"))
        claims = [asdict(claim) | {"finding": asdict(finding)} for claim, finding in self.findings.values()]
        if self.notebook != "results" and (self.systems or claims):
            self._keep_verdicts(said, claims)
        cells = claims_table(claims).replace("", None).dropna(axis=1, how="all")
        table = self.table(cells, "The claims, each with its gain and 95% interval").data if claims else ""
        return HTML(f"<p><b>{literal(said)}</b></p>{table}")

    def _keep_verdicts(self, said: str, claims: list[dict[str, Any]]) -> None:
        runs = self._scores().query("kind != 'ensemble'") if self.systems else pd.DataFrame()
        scores = runs.reset_index().reindex(columns=KEPT)
        if "published" in self.label:  # they are found by their names, wherever the project is
            scores["run"] = [Path(folder).name for folder in scores.run]
        stored = {"study": self.label, "changed": self.changed, "answer": said, "claims": claims}
        stored["rows"] = json.loads(scores.to_json(orient="records", double_precision=6))
        self.save(f"verdicts/{self.notebook}.json", json.dumps(stored, indent=1) + "\n", always=True)

    def explorer(self, first: str | None = None) -> Explorer:
        """The explorer of all systems. Those whose weights are here can be asked "What if"."""
        short = ShortPaths(self.records)
        names = sorted(self.systems, key=lambda name: name != first)
        systems = {short(name): self.systems[name] for name in names}
        tuned = {name: each.threshold for name, each in systems.items() if each.margins is not None}
        folders = {short(name): _reader_folder(self.records.get(name, {})) for name in names}
        readers = StoredReaders({name: folder for name, folder in folders.items() if folder})
        return self.explore(self.data, systems, self.part, tuned=tuned, reader=readers)

    def explore(
        self, data: Dataset, systems: dict[str, Predictions], part: str = "", **more: Any
    ) -> Explorer:
        """An explorer of any questions, which the page shows too."""
        widget = explore(data, systems, title=f"Errors{f' on {part}' * bool(part)} ({self.label})", **more)
        self.save(f"explorers/{self.notebook}.html", widget.html())
        return widget


def _reader_folder(record: dict[str, Any]) -> Path | None:
    if "saved" in record:
        return Path(record["saved"])
    return folder if "run" in record and (folder := Path(record["run"], "reader")).is_dir() else None


def claims_table(claims: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """A row for each claim, as `Report.answer` stores them."""
    rows = []
    for claim in claims:
        found = Finding(**claim["finding"])
        pairs = ("{} against {}".format(*pair) for pair in (claim["gain"], claim["beyond"]) if pair)
        rows.append(
            {
                "Claim": claim["claim"],
                "From": claim["source"],
                "Verdict": found.verdict,
                "Our gain": f"{found}{' in EM' * (claim['figure'] == 'exact')}",
                "Their gain": claim["theirs"],
                "In span F1": str(Finding("", found.span_gain)),
                "Compared": ", less ".join(pairs) + f", {found.basis}{found.doubt}" * bool(found.seeds),
            }
        )
    return pd.DataFrame(rows)


def _over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """One row for all the seeds of a system: their mean, and the standard deviation of their F1."""
    seeds = table.select_dtypes("number").groupby(table.index.str.replace(SEED, "", regex=True), sort=False)
    merged = seeds.mean().assign(spread=seeds.f1.std())
    names = {name: f"{name} ({count} seeds)" for name, count in seeds.size().items() if count > 1}
    return merged.rename(index=names).rename_axis("name")


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
