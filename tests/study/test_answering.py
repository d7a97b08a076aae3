import csv
import json
import tracemalloc

import pytest

import qa_lib as qa
from qa_lib.data.streaming import streamed
from qa_lib.study import answering
from qa_lib.study.command import main


@pytest.fixture
def questions(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(each.question, each.context) for each in demo[1].sample(30)]
    with (path := tmp_path / "asked.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Question", "Context"), *rows, rows[0], ("=1+1?", "=2")])
    return path


@pytest.fixture
def predict(tiny, questions):
    return lambda *options: main(
        ["predict", tiny["roberta"], str(questions), "--precision", "fp32", *options]
    )


def expected(tiny, questions, threshold=0.0):
    return qa.Reader.load(tiny["roberta"], precision="fp32").at(threshold).predict(qa.load_squad(questions))


@pytest.mark.parametrize("out", ["asked-answers.csv", "other.JSONL"])
def test_the_answers_are_the_readers_and_load_under_the_same_ids(tiny, questions, predict, out):
    assert predict("--threshold", "inf", *(["--out", out] if "other" in out else [])) == 0
    assert qa.load_predictions(out).answers() == expected(tiny, questions, float("inf")).answers()
    assert {path.name for path in questions.parent.iterdir()} == {"asked.csv", out}


def test_no_cell_becomes_a_formula(questions, predict):
    predict()
    assert ",'=1+1?," in questions.with_name("asked-answers.csv").read_text()


def test_a_stopped_job_keeps_its_answers_and_goes_on(tiny, questions, predict, monkeypatch):
    lines, asked, limit = answering._lines, [], 8

    def until_the_limit(reader, chunk):
        if len(asked) >= limit:
            raise KeyboardInterrupt
        asked.extend(chunk)
        return lines(reader, chunk)

    monkeypatch.setattr(answering, "_lines", until_the_limit)
    assert predict() == 130
    (kept,) = questions.parent.glob("*.unfinished-*.jsonl")
    kept.write_bytes(kept.read_bytes()[:-9])  # as a kill may leave it
    limit = 1000
    assert predict("--threshold", "-5") == 0  # another job, which starts afresh
    assert len(asked) == 8 + 32
    questions.with_name("asked-answers.csv").unlink()
    assert predict() == 0
    assert len(asked) == 8 + 32 + 25 and not kept.exists()
    assert qa.load_predictions("asked-answers.csv").answers() == expected(tiny, questions).answers()


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        (["--out", "asked.csv"], None, "exists"),
        (["--out", "answers.xlsx"], None, "must end in"),
        (["--threshold", "nan"], None, "must be a number"),
        ([], "id,question,context\n7,Who?,Tom\n7,Why?,Tom\n", "line 3: the id '7'"),
        ([], "question,context\n", "no questions"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(questions, predict, options, text, message, capsys):
    questions.write_text(before := text or questions.read_text())
    assert predict(*options) == 2
    assert message in capsys.readouterr().err
    assert (list(questions.parent.glob("[!.]*")), questions.read_text()) == ([questions], before)


@pytest.mark.filterwarnings("ignore:.*wrong offset")
def test_streamed_questions_are_those_that_load_squad_reads(shared):
    compared = 0
    for path in [*shared.glob("cases/*"), *shared.glob("wild/covid*")]:
        try:
            data = qa.load_squad(path)
        except qa.InputError:
            continue
        with streamed(path) as (count, examples):
            found = [(each.id, each.question, each.context) for each in examples]
        kept = [each for each in found if each[0] not in data.origin.unannotated]
        assert (count, kept) == (len(found), [(each.id, each.question, each.context) for each in data])
        compared += 1
    assert compared > 5


def test_streaming_takes_no_more_memory_for_more_questions(tmp_path):
    def peak(count):
        rows = (json.dumps({"question": f"Who is {n}?", "context": f"Tom is {n}."}) for n in range(count))
        (path := tmp_path / "many.jsonl").write_text("\n".join(rows))
        tracemalloc.start()
        with streamed(path) as (_, examples):
            assert sum(1 for _ in examples) == count
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) < 1.2 * peak(500)
