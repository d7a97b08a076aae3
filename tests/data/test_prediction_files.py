import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib import Predictions, Span
from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.analysis.rules import normalise

VOTER = Predictions({"007": (Span("Tom"),), "8": (), "9": ()})
PREDICTIONS = Predictions(
    {"007": (Span("Zoë", 0, 3, 1 / 3), Span("Tom", 8, 11, -2.0)), "8": (Span("NA", 4, 6, 0.1),), "9": ()},
    {"007": 0.5, "8": 3.0, "9": NO_SPAN_MARGIN},
    threshold=1.0,
    members={"voter": VOTER},
)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def entry(text, logit):
    return {"text": text, "start_logit": logit, "end_logit": logit, "probability": 0.5}


@pytest.mark.parametrize("predictions", [PREDICTIONS, PREDICTIONS.at(-math.inf), VOTER], ids=repr)
def test_a_saved_folder_loses_nothing(tmp_path, predictions):
    predictions.save(tmp_path / "new")
    assert qa.load_predictions(tmp_path / "new") == predictions
    for name in "predictions.json", "submission.csv":
        assert qa.load_predictions(tmp_path / "new" / name).answers() == predictions.answers()


def test_the_exported_spans_are_those_before_the_threshold(tmp_path):
    PREDICTIONS.save(tmp_path)
    assert json.loads((tmp_path / "predictions.json").read_text()) == {"007": "Zoë", "8": "", "9": ""}
    loaded = qa.load_predictions(tmp_path / "best_spans.json", tmp_path / "null_odds.json")
    assert loaded.at(5).answers() == {"007": "Zoë", "8": "NA", "9": ""}


def test_thresholded_answers_with_null_odds_get_a_warning(tmp_path):
    PREDICTIONS.save(tmp_path)
    with pytest.warns(UserWarning, match="already thresholded: 1 spans are lost"):
        loaded = qa.load_predictions(tmp_path / "predictions.json", tmp_path / "null_odds.json")
    assert loaded.at(math.inf).answers() == PREDICTIONS.answers()


def test_probabilities_as_null_odds_decide_at_a_half(write):
    loaded = qa.load_predictions(write("p.json", {"a": "x", "b": "y"}), write("o.json", {"a": 0.1, "b": 1}))
    assert (loaded.threshold, loaded.answers()) == (0.5, {"a": "x", "b": ""})


def test_roberta_scores_the_same_from_probabilities(shared, squad_dev, write):
    folder = shared / "predictions"
    odds = json.loads((folder / "roberta.null_odds.json").read_text())
    chances = write("o.json", {key: 1 / (1 + math.exp(-x)) for key, x in odds.items()})
    assert (
        round(qa.evaluate(squad_dev, qa.load_predictions(folder / "roberta.json", chances))["f1"], 2) == 82.93
    )


EVALUATE = [
    {"id": "q1", "prediction_text": "Brenn", "no_answer_probability": 0.1},
    {"id": 2, "prediction_text": "Ida", "no_answer_probability": 0.9},
]
SIMPLE = [{"id": "q1", "answer": ["Brenn", "Orla"]}, {"id": "2", "answer": ["", "Ida"]}]
LISTS = {
    "evaluate.json": EVALUATE,
    "evaluate.jsonl": "\n".join(map(json.dumps, EVALUATE)),
    "evaluate.csv": "ID;Prediction text;No answer probability\nq1;Brenn;0,1\n;;\n2;Ida;0,9\n",
    "run_qa.json": [
        {"id": k, "prediction_text": x, "no_answer_probability": 0.0} for k, x in [("q1", "Brenn"), (2, "")]
    ],
    "simpletransformers.json": SIMPLE,
    "empty.json": [{"id": "q1", "answer": ["Brenn"]}, {"id": "2", "answer": ["empty"]}],
    "both-lists.json": [SIMPLE, [{"id": key, "probability": [0.7, 0.2]} for key in ("q1", "2")]],
    "marker.json": {"q1": "Brenn", "2": "CANNOTANSWER"},
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_of_predictions_keep_their_ids_and_decisions(write, name):
    loaded = qa.load_predictions(write(name, LISTS[name]))
    assert loaded.answers() == {"q1": "Brenn", "2": ""}
    if name.startswith(("evaluate", "both")):
        assert loaded.at(5).answers()["2"] == "Ida"


def test_saving_touches_no_file_of_another_system(tmp_path, write):
    theirs = write("null_odds.json", {"a": 1})
    VOTER.save(tmp_path)
    with pytest.raises(qa.InputError, match=r"holds a null_odds\.json"):
        PREDICTIONS.save(tmp_path)
    edited = write("predictions.json", {"a": "theirs"})
    with pytest.raises(qa.InputError, match=r"holds a predictions\.json"):
        VOTER.save(tmp_path)
    assert (theirs.read_text(), edited.read_text()) == ('{"a": 1}', '{"a": "theirs"}')


ROWS = ["Who won?,Mira won.,Mira", "Who fell?,Tom fell.,Tom", "Who ran?,Tom fell.,"]


def table(write, rows):
    return qa.load_squad(write("q.csv", "\n".join(["question,context,answer", *rows])))


@pytest.mark.parametrize("rows", [ROWS, ROWS[1:], ROWS[::-1]])
def test_without_ids_predictions_survive_sorting_and_deleting_rows(write, tmp_path, rows):
    perfect = {each.id: tuple(Span(*gold) for gold in each.answers) for each in table(write, ROWS)}
    Predictions(perfect).save(tmp_path / "saved")
    for source in ("saved", "saved/predictions.json"):
        assert qa.evaluate(table(write, rows), qa.load_predictions(tmp_path / source))["f1"] == 100


def test_predictions_of_format_1_by_row_number_score_while_they_fit(write, tmp_path):
    spans = {"question-1": [["Mira", 0, 4, 1.0]], "question-2": [["Tom", 0, 3, 1.0]], "question-3": []}
    write(
        "candidates.json", {"format": 1, "threshold": "0.0", "spans": spans, "margins": None, "members": {}}
    )
    old, data = qa.load_predictions(tmp_path), table(write, ROWS)
    assert qa.evaluate(data, old)["f1"] == qa.evaluate(data.split()[1], qa.ensemble([old], data))["f1"] == 100
    for rows in ROWS[1:], ROWS[::-1]:
        with pytest.raises(qa.InputError, match="go by row number"):
            qa.evaluate(table(write, rows), old)


def test_numpy_scalars_can_be_saved(tmp_path):
    Predictions({"a": (Span("x", np.int64(0), np.int64(1)),)}, {"a": np.float32(-1.5)}).save(tmp_path)
    assert qa.load_predictions(tmp_path) == Predictions({"a": (Span("x", 0, 1),)}, {"a": -1.5})


def test_saving_again_keeps_other_files_but_no_stale_odds(tmp_path, write):
    notes = write("notes.txt", "mine")
    PREDICTIONS.save(tmp_path)
    VOTER.save(tmp_path)
    assert notes.read_text() == "mine" and not (tmp_path / "null_odds.json").exists()
    with pytest.raises(qa.InputError, match="is a file"):
        VOTER.save(notes)


def test_a_full_disk_leaves_the_earlier_save_whole(tmp_path, monkeypatch):
    def fill_up(path, content, write_bytes=Path.write_bytes):
        write_bytes(path, content)
        if path.suffix == ".csv":
            raise OSError("No space left on device")

    PREDICTIONS.save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space"):
        VOTER.save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@given(st.text("=+-@'\",;\t\r\n aé5", max_size=6).filter(str.strip))
def test_the_csv_holds_no_formula_scores_the_same_and_reads_back(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("csv")
    Predictions({"007": (Span(text),)}).save(folder)
    with (folder / "submission.csv").open(newline="", encoding="utf-8") as file:
        header, (key, cell) = csv.reader(file)
    assert (header, key) == (["Id", "Predicted"], "007")
    assert cell[0] not in "=+-@\t\r" and normalise(cell) == normalise(text)
    assert qa.load_predictions(folder / "submission.csv").answers() == {"007": text}


def test_a_course_file_from_a_spreadsheet(write):
    path = write("p.csv", "\ufeffRun 3\r\n\r\nID;predicted\r\n007;None\r\n;\r\n8;\r\n9;3,5\r\n")
    assert qa.load_predictions(path).answers() == {"007": "None", "8": "", "9": "3,5"}


def test_an_integer_gold_id_matches_its_key(write):
    data = qa.load_squad(write("q.json", {"id": 7, "question": "Who?", "context": "Tom", "answer": "Tom"}))
    assert qa.evaluate(data, qa.load_predictions(write("p.json", {"7": "Tom", "8": None})))["f1"] == 100


def test_an_n_best_file_gives_spans_and_margins(write):
    nbest = {
        "answered": [entry("Tom", 1), entry("", 2), entry("Mira", 3)],
        "abstained": [entry("", 2), entry("Tom", 1)],
        "no span": [entry("empty", 0), entry("", -1)],
        "no null": [entry("Tom", 4), entry("Mira", 1)],
    }
    loaded = qa.load_predictions(write("nbest.json", nbest))
    assert loaded.spans["answered"] == (Span("Mira", score=6), Span("Tom", score=2))
    assert list(loaded.margins.values()) == [-2, 2, NO_SPAN_MARGIN, -6]
    assert list(loaded.answers().values()) == ["Mira", "", "", "Tom"]


def test_an_n_best_file_without_null_answers_takes_its_margins_from_null_odds(write):
    path = write("nbest.json", {"a": [{"text": "Tom", "start_log_prob": -1, "end_log_prob": -2}]})
    assert qa.load_predictions(path) == Predictions({"a": (Span("Tom", score=-3),)})
    assert qa.load_predictions(path, write("odds.json", {"a": 4})).margins == {"a": 4}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.json", '{"a": "x", "b": "y", "a": "z"}', "duplicates: 'a'"),
        ("p.json", '{"a": "x"', "line 1, column 10: broken JSON"),
        ("p.json", '{"a": -1.5}', "id 'a': expected an answer's text"),
        ("p.json", '{"data": [{"title": "T"}]}', "id 'data': expected an answer's text"),
        ("p.json", '["x"]', "expected one JSON object"),
        ("p.json", "{}", "no predictions"),
        ("p.json", {"a": [entry("x", math.nan)]}, "id 'a': a score must be a finite number"),
        ("p.csv", "Id,Predicted\na,x\na,y", "duplicates: 'a'"),
        ("p.csv", "Id,Predicted\n,x", "line 2: the id is blank"),
        ("p.csv", "Id,Answer\na,x", "no column 'predicted'"),
        ("candidates.json", {"format": 1, "spans": {"a": 3}}, "is damaged"),
        ("candidates.json", {"format": 99}, "newer release"),
    ],
)
def test_bad_predictions_are_refused(write, name, content, cause):
    with pytest.raises(qa.InputError, match=f"{name}.*{cause}"):
        qa.load_predictions(write(name, content))


@pytest.mark.parametrize("odds", [{"a": math.nan}, {"a": math.inf}, {"a": "x"}, {"a": None}, {"b": 1}])
def test_bad_null_odds_are_refused(write, odds):
    with pytest.raises(qa.InputError, match=r"odds.json.*'a'"):
        qa.load_predictions(write("p.json", {"a": "x"}), write("odds.json", odds))


@pytest.mark.parametrize("name", ["bert", "nlnet", "bidaf-elmo", "xlnet", "roberta"])
def test_public_systems_get_the_official_scores(shared, squad_dev, name):
    folder = shared / "predictions"
    odds = next(folder.glob(f"{name}.null_odds.json"), None)
    scores = qa.evaluate(squad_dev, qa.load_predictions(folder / f"{name}.json", odds))
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert scores == pytest.approx({key: expected[key] for key in scores}, abs=1e-6)


def test_an_incomplete_submission_is_told_how_to_be_scored(shared):
    predictions = qa.load_predictions(shared / "wild" / "cs224n-dev-submission.csv")
    data = qa.load_squad(shared / "wild" / "cs224n-dev.json")
    with pytest.raises(qa.InputError, match="lack 127 of the 6,078") as refusal:
        qa.evaluate(data, predictions)
    advised = eval(str(refusal.value).rpartition("alone: ")[2].rstrip("."))
    assert qa.evaluate(advised, predictions)["total"] == 6078 - 127
