"""your_data, as a new user meets it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell

import qa_lib as qa
from qa_lib.analysis.thresholds import sweep
from qa_lib.study.choice import Candidate
from qa_lib.study.command import main


@pytest.fixture(scope="module")
def roberta(shared):
    return qa.load_predictions(*(shared / "predictions" / f"roberta{end}.json" for end in ("", ".null_odds")))


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def study(data, **parameters):
        rows = [each._asdict() | {"answers": [gold.text for gold in each.answers]} for each in data]
        (tmp_path / "data.json").write_text(json.dumps(rows))
        made = qa.OwnStudy("your_data", {"data": "data.json", "out": "out", **parameters})
        made.get_runs()
        return made

    return study


@pytest.fixture
def reads_as(monkeypatch):
    """Gives any reader these predictions, since a tiny one knows nothing."""
    return lambda known: monkeypatch.setattr(
        qa.Reader, "predict", lambda reader, data: known.at(reader.threshold)
    )


def said(study):
    return " ".join(study.outcome.sentences)


def test_a_guarantee_goes_to_a_saved_reader_that_answers(study, tiny, demo):
    """Its own best spans are the gold answers, apart from the 40% that it is least sure of."""
    own = qa.Reader.load(tiny["roberta"]).predict(demo[0])
    cut = np.quantile(list(own.margins.values()), 0.6)
    data = qa.Dataset(
        each._replace(answers=(qa.Gold(*own.spans[each.id][0][:2]),) if own.margins[each.id] < cut else ())
        for each in demo[0]
    )
    made = study(data, readers=tiny["roberta"], max_error=0.2)
    made.save()
    saved = qa.Reader.load(made.records[tiny["roberta"]]["saved"])
    answers, errors = saved.predict(data).answers(), qa.evaluate(data, saved.predict(data))
    answered = sum(map(bool, answers.values()))
    assert saved.note.startswith("It is guaranteed, with 95% confidence, that at most 20%")
    assert answered > 0.55 * len(data) and errors["type2"] + errors["type3"] <= 0.2 * answered


def test_a_guarantee_out_of_reach_is_said_first_and_replaces_no_reader(
    study, reads_as, roberta, squad_dev, tiny
):
    reads_as(roberta)
    runs = [
        study(squad_dev.sample(245, 1), readers=tiny["roberta"], max_error=each) for each in (None, 0.2, 0.2)
    ]
    for each in runs:
        each.save()
    first, second, again = (each.records[tiny["roberta"]]["saved"] for each in runs)
    assert first != second == again
    assert qa.Reader.load(first).note.startswith("The best reader is")
    assert re.match(r"It is not guaranteed.*promised is \d\d%\. About [\d,]+ more questions", said(runs[1]))
    saved = qa.Reader.load(second)
    assert saved.note.startswith("It is not guaranteed") and saved.at(9).note == ""
    assert sum(map(bool, roberta.at(saved.threshold).answers().values())) > 0.2 * len(squad_dev)


@pytest.mark.parametrize("size", [25, 50, 100])
def test_few_questions_keep_a_good_threshold_and_mend_a_bad_one(squad_dev, roberta, size):
    whole = sweep(squad_dev, roberta)

    def f1(threshold):
        return whole.f1[whole.threshold.searchsorted(threshold, "right") - 1]

    def mean_f1(own):
        samples = (Candidate.of(squad_dev.sample(size, seed), roberta.at(own)) for seed in range(60))
        return np.mean([f1(each.for_f1(np.ones(size, bool))) for each in samples])

    assert mean_f1(0) > f1(0) - 0.3
    assert mean_f1(-12) > f1(-12) + 15
    assert mean_f1(15) > f1(15) + 15


def test_answerable_questions_alone_never_raise_the_threshold(study, reads_as, roberta, squad_dev, tiny):
    reads_as(roberta)
    data = qa.Dataset(each for each in squad_dev.sample(600) if each.answers)
    for limit in None, 0.4:
        made = study(data, readers=tiny["roberta"], max_error=limit)
        assert -1 < made.outcome.final.threshold <= 0 and "all have answers" in said(made)


def test_62_questions_on_nine_articles_give_a_usable_estimate(study, roberta, squad_dev):
    nine = set(list(dict.fromkeys(squad_dev.articles))[:9])
    roberta.save("theirs")
    data, widths = qa.Dataset(each for each in squad_dev if each.title in nine), []
    for seed in range(10):
        made = study(data.sample(62, seed), readers="theirs")
        row = made.show.comparison(["theirs"]).iloc[0]
        widths.append(row.f1_high - row.f1_low)
    assert np.mean(widths) < 35 and max(widths) < 50
    assert "No reader is saved, because a prediction file" in said(made) and made.save()[0] is None


@pytest.mark.parametrize("size", [245, 4000])
def test_with_a_limit_all_systems_move_by_one_rule(study, roberta, squad_dev, size):
    for name in "ab":
        roberta.save(name)
    made = study(squad_dev.sample(size, 1), readers="a, b/best_spans.json+b/null_odds.json", max_error=0.2)
    assert len({each.threshold for each in made.systems.values()} - {0}) == 1
    assert list(made.show.comparison(made.systems).difference) == [0, 0]


def test_a_prediction_file_that_wins_is_named_as_the_winner(study, demo, tiny):
    perfect = {each.id: tuple(qa.Span(*gold) for gold in each.answers) for each in demo[1]}
    qa.Predictions(perfect).save("perfect")
    made = study(demo[1], readers=f"{tiny['roberta']}, perfect", max_answer=2, precision="fp32")
    assert "The prediction file perfect does better still" in said(made)
    reader, _ = made.save()
    assert (reader.config.windows.max_answer, reader.config.training.precision) == (2, "fp32")
    assert any(reader.predict(demo[1]).answers().values())


def test_a_reader_that_never_answers_is_not_saved_as_it_is(study, demo, tiny):
    qa.Reader.load(tiny["roberta"]).at(-np.inf).save("silent")
    assert any(study(demo[1], readers="silent").save()[0].predict(demo[1]).answers().values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("readers other.json", r"other\.json: .* none of the ids in q\.csv.*same ids"),
        (
            "readers part.json",
            r"part\.json: .* lack 1 of the 2 questions in q\.csv: 'b'\. Add a blank answer",
        ),
        ("readers part.json+odds.json", r"odds\.json can't be read"),
        ("data label.csv", r"label\.csv has no answers.*'label', rename"),
        ("readers ./my-raeder", r"my-raeder: there is no such folder.*Did you mean 'my-reader'"),
        ("save_to my-reader", r"holds other files, such as notes\.txt"),
        ("precision half", "Unknown precision"),
    ],
)
def test_a_mistake_is_named_before_any_work(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(
        {"id": ["a", "b"], "question": "Who?", "context": ["Tom ran.", "Tom sat."], "answer": "Tom"}
    )
    rows.to_csv("q.csv")
    rows.rename(columns={"answer": "label"}).to_csv("label.csv")
    (tmp_path / "other.json").write_text('{"x": "Tom"}')
    (tmp_path / "part.json").write_text('{"a": "Tom"}')
    (tmp_path / "my-reader").mkdir()
    (tmp_path / "my-reader" / "notes.txt").touch()
    assert main(["your_data", "-p", "data", "q.csv", "-p", *arguments.split()]) == 2
    assert re.search(message, capsys.readouterr().err) and not (tmp_path / "out").exists()


def test_a_notebook_shows_a_mistake_without_a_traceback(capsys):
    InteractiveShell().run_cell("import qa_lib; qa_lib.load_squad('typo.csv')")
    assert capsys.readouterr().out == "InputError: typo.csv can't be read: No such file or directory.\n"
