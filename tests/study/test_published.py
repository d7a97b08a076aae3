"""The committed runs, and the published figure of a fine-tuned checkpoint."""

import re

import pytest

import qa_lib as qa
from qa_lib.errors import UnavailableError
from qa_lib.study import places
from qa_lib.study.findings import findings_page
from qa_lib.study.parameters import Parameters
from qa_lib.study.places import NOTEBOOKS, RESULTS_PAGE, published_run
from qa_lib.study.profiles import row_named
from qa_lib.study.publishing import publish_runs

PAGE = RESULTS_PAGE.read_text("utf-8")
ROWS = re.findall(r"(?m)^\| `([^`]+)` \|.* \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \| [\d.]+ \| [\d.]+ \|$", PAGE)


def test_the_results_page_lists_every_stored_run_and_they_stay_small():
    results = NOTEBOOKS / "results"
    assert {published_run(name) for name, *_ in ROWS} == set(results.iterdir())
    assert sum(path.stat().st_size for path in results.rglob("*")) < 20e6


@pytest.mark.parametrize(("name", "select_f1", "report_f1", "report_exact"), ROWS)
def test_each_published_score_follows_from_its_predictions(
    squad_dev, name, select_f1, report_f1, report_exact
):
    run, halves = qa.Run(published_run(name), squad_dev), squad_dev.split()
    row = row_named(name.partition(", best of")[0], Parameters("cpu", glove=run.config.embedder.vectors))
    winner = max(run.provenance.get("trials", [{"f1": 0, "settings": {}}]), key=lambda each: each["f1"] or 0)
    assert run.config == row.config.but(**winner["settings"])
    tuned = run.predictions.at(qa.tune_threshold(halves[0], run.predictions))
    select, report = (qa.evaluate(half, tuned) for half in halves)
    assert [f"{x:.2f}" for x in (select["f1"], report["f1"], report["exact"])] == [
        select_f1,
        report_f1,
        report_exact,
    ]


def test_the_results_page_is_what_the_runs_give(shared):
    found, stored = (
        [
            line for line in page.splitlines() if "`stack`" not in line
        ]  # its fit varies with scikit-learn's version
        for page in (findings_page(str(shared / "squad")), PAGE)
    )
    assert found == stored


def test_a_published_search_shows_the_trials_that_ran(squad_folder, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(places, "NOTEBOOKS", tmp_path)
    given = {"data": str(squad_folder), "minilm": tiny["bert"], "trials": 2, "train_questions": 8}
    trained, published = (qa.Study("search", given | {"profile": each}) for each in ("cpu", "published"))
    with pytest.raises(UnavailableError, match="--profile cpu"):
        published.search()
    ran = trained.search()
    publish_runs(list(trained.records.values()))
    shown = published.search()
    assert len(ran.trials) == 2 and shown.trials.equals(ran.trials)
    assert shown.best.predictions.answers() == ran.best.predictions.answers()


def test_minilm_on_all_questions_reaches_69_f1(squad_dev):
    row = row_named("minilm + linear + all questions", Parameters("cpu"))
    run = qa.Run(published_run(row.name), squad_dev)
    assert run.config == row.config
    assert qa.evaluate(squad_dev, run.predictions)["f1"] >= 69


def test_roberta_agrees_with_an_independent_run(shared, squad_dev):
    data, files = (
        squad_dev.sample(100),
        [shared / "predictions" / f"roberta{end}.json" for end in ("", ".null_odds")],
    )
    ours, theirs = (
        qa.Reader.load("deepset/roberta-base-squad2", max_answer=30).predict(data),
        qa.load_predictions(*files),
    )
    assert sum(ours.spans[key][0].text == theirs.spans[key][0].text.strip() for key in data.ids) >= 95
    assert ours.margins == pytest.approx({key: theirs.margins[key] for key in data.ids}, abs=1.5)


def test_roberta_gives_a_long_answer_whole(shared):
    data = qa.load_squad(shared / "cases" / "long-answer.jsonl")
    assert qa.evaluate(data, qa.Reader.load("deepset/roberta-base-squad2").predict(data))["f1"] == 100
