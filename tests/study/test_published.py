"""The committed runs, and the published figure of a fine-tuned checkpoint."""

import pytest

import qa_lib as qa
from qa_lib.study.parameters import Parameters
from qa_lib.study.places import published_run
from qa_lib.study.profiles import row_named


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
    ours, theirs = qa.Reader.load("deepset/roberta-base-squad2").predict(data), qa.load_predictions(*files)
    assert sum(ours.spans[key][0].text == theirs.spans[key][0].text.strip() for key in data.ids) >= 95
    assert ours.margins == pytest.approx({key: theirs.margins[key] for key in data.ids}, abs=1.5)
