"""results.md: the claims' verdicts and every run's scores, computed from the published runs."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files

from qa_lib.analysis.comparisons import Interval, compare
from qa_lib.analysis.ensembles import ensemble, ensemble_variants
from qa_lib.analysis.metrics import ERRORS, evaluate
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.study.claims import CLAIMS, UNTOLD, Claim
from qa_lib.study.profiles import PROFILES, row_named
from qa_lib.study.study import Study

ROWS = PROFILES["cpu"]["notebooks"]
THRESHOLDS_ROW = "bert + linear"
EPOCHS_ROW = "minilm + linear + 3 epochs"
HOUR_ROW = "roberta + linear + one hour"
REPORTED_BEST = 77.07  # report 1's best ensemble, on the select half


def findings_page(data: str | None) -> str:
    names = dict.fromkeys(name for notebook in ROWS.values() for name in notebook)
    study = Study("results", {"profile": "published", "data": data, "runs": ",".join(names)})
    study.get_runs()
    study.search(row_named(ROWS["search"][0], study.parameters))
    members = {name: study.systems[name] for name in ROWS["ensembles"] if name in study.systems}
    systems = study.systems | _ensembles(study, members)
    return (
        (files(__package__) / "findings.md")
        .read_text("utf-8")
        .format(
            questions=len(study.report),
            abstain=study.show.abstain_f1,
            claims="\n\n".join(
                f"### {source}\n\n{_claims(claims, study.report, systems)}"
                for source, claims in CLAIMS.items()
            ),
            members=", ".join(f"`{name}`" for name in members),
            thresholds=_thresholds(study),
            frozen=_frozen(study),
            epochs=_epochs(study),
            hour=_hour(study),
            runs=_runs(study),
            absent=_absent([name for name in names if name not in study.runs]),
        )
    )


def _ensembles(study: Study, members: dict[str, Predictions]) -> dict[str, Predictions]:
    ranked = sorted(members, key=lambda name: -study.records[name]["select_f1"])
    strong = [members[name] for name in ranked if study.runs[name].config.embedder.family == "transformer"]
    variants = ensemble_variants(members, study.select, study.report)
    return variants | {"transformers' vote": ensemble(strong, study.report)}


def _table(heading: str, rows: Iterable[Sequence[object]]) -> str:
    columns = heading.split(" | ")
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _claims(claims: list[Claim], data: Dataset, systems: Mapping[str, Predictions]) -> str:
    def shown(gain: Interval | None) -> str:
        return "{:+.2f} ({:+.2f} to {:+.2f})".format(*gain) if gain else ""

    rows = []
    for claim in claims:
        found = claim.judge(data, systems)
        pairs = ["`{}` − `{}`".format(*pair) for pair in (claim.gain, claim.beyond) if pair]
        compared = ", less ".join(pairs) + f", {found.seeds} seeds" * (found.seeds > 1)
        verdict = f"**{found.verdict}**" if found.gain else found.verdict
        rows.append(
            (f"{claim.claim}<br>{compared}", claim.theirs, shown(found.gain), shown(found.span_gain), verdict)
        )
    return _table("Claim | Their gain | Our gain | In span F1 | Verdict", rows)


def _thresholds(study: Study) -> str:
    scores = {
        each: evaluate(study.report, study.systems[THRESHOLDS_ROW].at(each)) for each in (-3, -1, 0, 1, 3)
    }
    counts = {threshold: [each[name] for name in ERRORS] for threshold, each in scores.items()}
    trades = [low < high for low, high in zip(counts[-3], counts[3], strict=True)] == [False, True, True]
    rows = ((threshold, *each, sum(each)) for threshold, each in counts.items())
    return (
        f"The threshold trades type 1 errors against types 2 and 3: this **{_holds(trades)}** "
        f"for `{THRESHOLDS_ROW}`.\n\n{_table('Threshold | Type 1 | Type 2 | Type 3 | All', rows)}"
    )


def _frozen(study: Study) -> str:
    rows = []
    for name, run in study.runs.items():
        if run.config.embedder.frozen:
            answered = sum(map(bool, run.predictions.answers().values())) / len(study.dev)
            rows.append((f"`{name}`", f"{answered:.1%}", f"**{_holds(answered < 0.01)}**"))
    return _table("Row | Answers at threshold 0 | Verdict", rows)


def _epochs(study: Study) -> str:
    points = study.runs[EPOCHS_ROW].history.query("split == 'dev'")
    rising = points.f1.idxmax() == points.index[-1]
    verdict = UNTOLD if rising else "holds"
    rows = ((f"{each.epoch:g}", f"{each.f1:.1f}", f"{each.nll:.2f}") for each in points.itertuples())
    return f"For `{EPOCHS_ROW}` it **{verdict}**.\n\n{_table('Epoch | F1 | NLL', rows)}"


def _hour(study: Study) -> str:
    record = study.records[HOUR_ROW]
    columns = ("untuned_select_f1", "select_f1", "report_f1")
    rows = [
        ("Report 1's best ensemble", "5 GPU-hours an epoch, for each of six BERTs", "", REPORTED_BEST, ""),
        (
            f"`{HOUR_ROW}`",
            f"{record['train_seconds'] / 60:.1f} minutes on {record['device']}",
            *(f"{record[column]:.2f}" for column in columns),
        ),
    ]
    return _table("System | Training | Select F1, at threshold 0 | Select F1 | Report F1", rows)


def _absent(names: list[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in names)
    return f"Not run, for want of CPU time: {listed}." if names else "Every row of the `cpu` profile is here."


def _holds(true: bool) -> str:
    return "holds" if true else "doesn't hold"


def _runs(study: Study) -> str:
    scores, rows = compare(study.report, study.systems), []
    for name in sorted(study.runs):
        record, row = study.records[name], scores.loc[name]
        cost = f"{record['train_questions']:,}", f"{record['train_seconds'] / 60:.1f}", record["device"]
        figures = (f"{x:.2f}" for x in (record["select_f1"], row.f1, row.exact, row.span_f1))
        rows.append((f"`{name}`", *cost, *figures, f"{row.auroc:.3f}"))
    return _table("Row | Questions | Minutes | On | Select F1 | Report F1 | EM | Span F1 | AUROC", rows)
