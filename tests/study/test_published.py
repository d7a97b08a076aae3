"""The committed runs, and the published figure of a fine-tuned checkpoint."""

import json
import re

import pytest
from optuna.distributions import FloatDistribution

import qa_lib as qa
from qa_lib.errors import UnavailableError
from qa_lib.study import places
from qa_lib.study.claims import Claim
from qa_lib.study.parameters import Parameters
from qa_lib.study.places import NOTEBOOKS, RESULTS_PAGE, published_run
from qa_lib.study.profiles import PROFILES, model_of, row_named, split_lesson
from qa_lib.study.publishing import publish_runs
from qa_lib.training.search import search

PAGE = re.sub(" +", " ", RESULTS_PAGE.read_text("utf-8"))
ROWS = re.findall(r"(?m)^\| ([^|]+) \|.* \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \| [\d.]+ \| [\d.]+ \|$", PAGE)


def test_the_results_page_lists_every_stored_run_and_they_stay_small():
    results = NOTEBOOKS / "results"
    assert {published_run(name) for name, *_ in ROWS} == set(results.iterdir())
    assert sum(path.stat().st_size for path in results.rglob("*")) < 20e6


@pytest.mark.parametrize(("name", "select_f1", "report_f1", "report_exact"), ROWS)
def test_each_published_score_follows_from_its_predictions(
    squad_dev, name, select_f1, report_f1, report_exact
):
    run, halves = qa.Run(published_run(name), squad_dev), squad_dev.split()
    plain, lesson = split_lesson(name.partition(", best of")[0])
    assert lesson == run.provenance.get("lesson", "")
    row = row_named(plain, Parameters("cpu", glove=run.config.embedder.vectors))
    winner = max(run.provenance.get("trials", [{"f1": 0, "settings": {}}]), key=lambda each: each["f1"] or 0)
    assert run.config == row.but(**winner["settings"])
    tuned = run.predictions.at(qa.tune_threshold(halves[0], run.predictions))
    select, report = (qa.evaluate(half, tuned) for half in halves)
    assert [f"{x:.2f}" for x in (select["f1"], report["f1"], report["exact"])] == [
        select_f1,
        report_f1,
        report_exact,
    ]


def test_a_student_and_its_twin_are_one_model_and_took_about_as_many_updates(squad_dev):
    twins, cpu = PROFILES["cpu"]["twins"], Parameters("cpu")
    pairs = [pair for pair in twins.items() if {name for name, *_ in ROWS} >= set(pair)]
    assert pairs
    for student, twin in pairs:
        assert model_of(student, cpu) == model_of(twin, cpu)
        steps = [qa.Run(published_run(name), squad_dev).history.step.max() for name in (student, twin)]
        assert steps[0] == pytest.approx(steps[1], rel=0.05)


def test_each_verdict_between_runs_is_what_they_give_and_is_on_the_page(squad_dev):
    select, report = squad_dev.split()
    runs = {name: qa.Run(published_run(name), squad_dev).predictions for name, *_ in ROWS}
    systems = {name: each.at(qa.tune_threshold(select, each)) for name, each in runs.items()}
    files = [json.loads(path.read_bytes()) for path in (NOTEBOOKS / "verdicts").iterdir()]
    judged = 0
    for claim, rows in ((claim, stored["rows"]) for stored in files for claim in stored["claims"]):
        stated = claim.pop("finding")
        assert f"| {claim['claim']} | {stated['verdict']} |" in PAGE
        own = {row["name"]: systems[row["name"]] for row in rows}
        if claim["gain"] and (found := Claim(**claim).judge(report, own)).gain:
            assert (found.verdict, list(found.gain)) == (stated["verdict"], pytest.approx(stated["gain"]))
            judged += 1
    assert judged >= 30


def test_the_rows_of_a_claim_trained_on_the_same_questions_or_else_for_as_many_updates():
    for path in (NOTEBOOKS / "verdicts").iterdir():
        stored = json.loads(path.read_bytes())
        runs = {row["name"]: qa.Run(published_run(row["name"])) for row in stored["rows"]}
        for claim in stored["claims"]:
            names = Claim("", claim["gain"], claim["beyond"]).rows & runs.keys()
            trained = [runs[name] for name in names if runs[name].provenance["train_questions"]]
            if any(run.provenance.get("lesson") for run in trained):  # whose questions are the point
                updates = [run.history.step.max() for run in trained]
                assert max(updates) < 1.05 * min(updates), claim["claim"]
            else:
                assert len({run.provenance["train_digest"] for run in trained}) <= 1, claim["claim"]


def test_a_taught_run_never_stands_in_for_one_with_the_same_settings(shared):
    study = qa.Study("aoa", {"profile": "published", "data": str(shared / "squad")})
    name, lesson = "glove + bidaf + all questions + characters + features + epochs=6", "generated + taught"
    config, questions = row_named(name, study.parameters), study.questions(name)
    assert qa.train(config, questions.taught(lesson), study.dev).folder == published_run(f"{name} + {lesson}")
    with pytest.raises(UnavailableError, match="No run with these settings"):
        qa.train(config, questions, study.dev)


def test_published_runs_are_found_by_their_settings(shared):
    row = "glove + bidaf"

    def rows(**given):
        study = qa.Study("aoa", {"profile": "published", "data": str(shared / "squad"), "runs": row, **given})
        for name, config, questions in study.plan({}):
            with study.trying(name):
                study.add(name, qa.train(config, questions, study.dev))
        return study

    assert rows(seed=1).runs[row].folder == published_run(f"{row} + seed=1")
    assert len(rows(dev_questions=500).report) < 500
    assert f"{row} (3 seeds)" in rows(seeds=3).show.results().data
    for given in {"seed": 7}, {"epochs": 9}, {"train_questions": 500}:
        with pytest.raises(
            UnavailableError, match=f"is published. The nearest has {next(iter(given))}=.*profile cpu"
        ):
            rows(**given)


def test_a_row_that_lacks_later_results_keeps_no_score(shared):
    study = qa.Study("robustness", {"profile": "published", "data": str(shared / "squad")})
    name = "glove + bidaf"
    study.add(name, study.run_of(name))
    with study.trying(name):
        study.measured(list, name)
    assert not study.runs and not study.systems
    assert study.records[name].keys() == {"name", "embedder", "head", "kind", "note"}
    with pytest.raises(UnavailableError, match="No such results are published"):
        study.require_results()


def test_a_published_search_shows_the_trials_that_ran(squad_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(places, "NOTEBOOKS", tmp_path)
    given, space = {"data": str(squad_folder), "train_questions": 8}, {"dropout": FloatDistribution(0, 0.3)}
    config = qa.configure("elmo", "bidaf", vectors="train", epochs=1, hidden=8)

    def searched(profile):
        study = qa.Study("search", given | {"profile": profile})
        return study, search(config, space, study.questions(), study.dev, 2)

    with pytest.raises(UnavailableError, match="--profile cpu"):
        searched("published")
    study, ran = searched("cpu")
    study.add("winner", ran.best, trials=ran.outcomes)
    publish_runs(list(study.records.values()), study.dev)
    _, shown = searched("published")
    assert len(ran.trials) == 2 and shown.trials.equals(ran.trials)
    assert shown.best.predictions.answers() == ran.best.predictions.answers()


def test_minilm_on_all_questions_reaches_69_f1(squad_dev):
    run = qa.Run(published_run("minilm + linear + all questions"), squad_dev)
    assert qa.evaluate(squad_dev, run.predictions)["f1"] >= 69


@pytest.mark.slow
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
