"""Other tools' exports, and files whose answers could be missed."""

import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest

import qa_lib as qa
from qa_lib import Gold

TEXT, WHERE, WHO = "Oslo has a fair. The bus went to Oslo.", "Where did it go?", "Who drove?"
SPAN = {"start": 33, "end": 37, "text": "Oslo", "labels": ["Answer"]}


def both(first, second, **shared):
    return [{"id": 1, "question": WHERE} | shared | first, {"id": 2, "question": WHO} | shared | second]


def task(key, question, *annotations):
    return {"id": key, "data": {"text": TEXT, "question": question}, "annotations": list(annotations)}


def lines(records):
    return "\n".join(map(json.dumps, records))


def table(records, **options):
    return pd.DataFrame(records).to_csv(index=False, **options)


def workbook(records, **options):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        pd.DataFrame({"About": ["Our questions"]}).to_excel(writer, sheet_name="Notes")
        pd.DataFrame(records).to_excel(writer, index=False, **options)
    return file.getvalue()


RESULT = {
    "result": [{"from_name": "answer", "value": SPAN}, {"from_name": "kind", "value": {"choices": ["x"]}}]
}
MINIMAL = both({"label": [SPAN]}, {}, text=TEXT, annotator=1, annotation_id=7)
FLATTENED = both(
    {"answers.text": ["Oslo"], "answers.answer_start": [33]},
    {"answers.text": [], "answers.answer_start": []},
    context=TEXT,
)
ARRAYS = [
    {"answers": {"text": np.array(texts, object), "answer_start": np.array(starts, np.int32)}}
    for texts, starts in [(["Oslo"], [33]), ([], [])]
]
HAYSTACK = [
    {
        "answer_id": 9,
        "document_id": 3,
        "question_id": 1,
        "question": WHERE,
        "text": "Oslo",
        "answer_start": 33,
        "answer_end": 37,
        "context": TEXT,
    },
    {
        "answer_id": 8,
        "document_id": 3,
        "question_id": 2,
        "question": WHO,
        "answer_category": "NOT_GIVEN",
        "context": TEXT,
    },
]
PLAIN = both({"answer": "Oslo", "answer_start": 33}, {}, context=TEXT)
DETECTED = {"answers": ["oslo"], "detected_answers": [{"text": "oslo", "char_spans": [[33, 36]]}]}
FORMS = {
    "label-studio.json": json.dumps(
        [task(1, WHERE, RESULT), task(2, WHO, {"result": []}, RESULT | {"was_cancelled": True})]
    ),
    "label-studio-min.json": json.dumps(MINIMAL),
    "label-studio.tsv": table(
        both({"answer": json.dumps([SPAN])}, {}, text=TEXT, annotator=1, annotation_id=7), sep="\t"
    ),
    "label-studio-no-text.json": json.dumps(
        [task(1, WHERE, {"result": [{"value": {"start": 33, "end": 37}}]}), task(2, WHO, {"result": []})]
    ),
    "doccano.jsonl": lines(both({"label": [[33, 37, "A"]]}, {"label": []}, text=TEXT, Comments=[])),
    "doccano-entities.jsonl": lines(
        both({"entities": [{"start_offset": 33, "end_offset": 37}]}, {"entities": []}, data=TEXT)
    ),
    "doccano-meta.jsonl": lines(
        {"id": key, "text": TEXT, "meta": {"question": question}, "labels": labels}
        for key, question, labels in [(1, WHERE, [[33, 37, "A"]]), (2, WHO, [])]
    ),
    "haystack.csv": table(HAYSTACK),
    "haystack.xlsx": workbook(HAYSTACK),
    "flattened.jsonl": lines(FLATTENED),
    "flattened.csv": table(FLATTENED, sep=";"),
    "flattened.parquet": pd.DataFrame(FLATTENED).to_parquet(),
    "arrays.csv": table(both(*ARRAYS, context=TEXT)),
    "text-column.csv": table(
        both(
            {"text": "Oslo", "answer_start": 33, "is_impossible": False},
            {"is_impossible": True},
            context=TEXT,
        )
    ),
    "offsets-only.csv": table(both({"answer_start": 33, "answer_end": 37}, {}, context=TEXT)),
    "capitals.jsonl": lines(both({"ANSWER": "Oslo", "Answer Start": 33}, {"answer": ""}, Context=TEXT)),
    "subjqa.csv": table(
        both({"answer": "Oslo", "answer_start": 33}, {"answer": "ANSWERNOTFOUND"}, context=TEXT)
    ),
    "quac.jsonl": lines(
        both({"answers": [SPAN, {"text": "CANNOTANSWER"}]}, {"answers": ["CANNOTANSWER"]}, context=TEXT)
    ),
    "titled.xlsx": workbook(PLAIN, startrow=2, startcol=1),
    "mrqa.jsonl": lines(
        [
            {"header": {"split": "dev"}},
            {
                "context": TEXT,
                "qas": both(
                    {"id": "x", "qid": 1} | DETECTED, {"qid": 2, "answers": [], "detected_answers": []}
                ),
            },
        ]
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMS)
def test_an_export_keeps_its_ids_and_offsets(load, name):
    data = load(name, FORMS[name])
    assert data.labelled
    assert data.examples == (("1", "", WHERE, TEXT, (Gold("Oslo", 33),)), ("2", "", WHO, TEXT, ()))


def test_a_task_that_nobody_annotated_is_never_unanswerable(load):
    assert not load("a.json", json.dumps([task(1, WHERE), task(2, WHO)])).labelled
    for records in [task(1, WHERE, RESULT), task(2, WHO)], [MINIMAL[0], MINIMAL[1] | {"annotation_id": None}]:
        with pytest.warns(UserWarning, match=r"1 task\(s\) that nobody has annotated"):
            assert load("a.json", json.dumps(records)).ids == ["1"]


@pytest.mark.parametrize(
    "columns", [["id", "question", "context", "answer"], ["question", "context", "answer"]]
)
def test_a_row_for_each_answer_is_one_question(load, columns):
    rows = pd.DataFrame([*PLAIN, PLAIN[0] | {"answer": "to Oslo"}])[columns]
    assert [len(each.answers) for each in load("a.csv", table(rows))] == [2, 0]


def test_one_haystack_question_on_two_documents_is_two(load):
    again = HAYSTACK[0] | {"document_id": 4, "context": TEXT + " Late."}
    assert load("a.csv", table([*HAYSTACK, again])).ids == ["1-3", "2", "1-4"]


MISSED = {
    "a.csv": (
        table(both({"gold": "Oslo", "is_impossible": False}, {"is_impossible": True}, context=TEXT)),
        "line 2.*'gold'",
    ),
    "b.csv": (table(both({"gold": "not there"}, {"is_impossible": True}, context=TEXT)), "line 2.*'gold'"),
    "c.csv": (
        f"question,context,answer\n{WHERE},{TEXT},Oslo\n{WHO},{TEXT}\n",
        "line 3: the row ends before its 'answer'",
    ),
    "d.csv": (
        table(both({"answer": "Oslo"}, {}, context=TEXT, is_impossible="FALSE")),
        "line 3.*isn't marked",
    ),
    "e.jsonl": (lines(both({"answer": "Oslo"}, {"reply": "bus"}, context=TEXT)), "line 2.*'reply'"),
    "f.jsonl": (lines(both({"label": [[33, 99, "A"]]}, {}, text=TEXT)), "line 1.*outside its context"),
    "g.xlsx": (
        workbook(both({"answer": datetime.date(2020, 5, 28)}, {}, context=TEXT)),
        "row 2.*format the column as text",
    ),
}


@pytest.mark.parametrize("name", MISSED)
def test_an_answer_that_could_be_missed_is_refused_with_its_row(load, name):
    content, message = MISSED[name]
    with pytest.raises(qa.InputError, match=f"{name}, {message}"):
        load(name, content)


def test_an_unlabelled_file_names_the_column_that_may_hold_its_answers(load):
    with pytest.raises(qa.InputError, match=r"a\.csv has no answers.*'label', rename"):
        load("a.csv", table(both({}, {"label": "Oslo"}, context=TEXT))).require_labels()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("context", "answer", "start", "gold"),
    [
        ("It sails at noon, to the north.", "no", None, ("no", None)),
        ("It sails at noon, to the north.", "no", 0, ("no", None)),
        ("At noon there is no boat.", "no", 4, ("no", 17)),
        ("It is 5km long.", "5", None, ("5", 6)),
        ("🎉🎉🎉🎉 7 of 17 won", "7", 9, ("7", 5)),
        ("🎉🎉🎉 x x x", "x", 7, ("x", 4)),
        ("To Elm Road\r\nBrenn.", "Elm Road\nBrenn", 3, ("Elm Road\r\nBrenn", 3)),
        ("Ask Zoe\u0308 now", "Zoë", None, ("Zoe\u0308", 4)),
        ("그는 서울에서 산다", "서울", None, ("서울", 3)),
    ],
)
def test_where_an_answer_is(context, answer, start, gold):
    row = {"question": "?", "context": context, "answer": answer, "answer_start": start}
    assert qa.load_squad(pd.DataFrame([row]))[0].answers == (gold,)


@pytest.mark.parametrize("seed", range(5))
def test_no_passage_is_on_both_sides_of_a_split(demo, seed):
    rows = pd.DataFrame(demo[0])[["title", "question", "context"]]
    first_only = qa.load_squad(rows.assign(title=rows.title.mask(rows.title.duplicated())))
    assert first_only.articles == demo[0].articles
    twice = pd.concat([rows, rows[::7].assign(title=rows.title + " again", context=rows.context + " ")])
    some = rows.assign(title=rows.title.mask(rows.index % 3 == 0))
    for data in first_only, qa.load_squad(twice), qa.load_squad(some):
        select, report = ({each.context.strip() for each in part} for part in data.split(seed=seed))
        assert select and report and select.isdisjoint(report)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "starts"),
    [
        ("answernotfound.csv", [[40], []]),
        ("doccano.jsonl", [[40]]),
        ("haystack-export.csv", [[40]]),
        ("hf-flattened.jsonl", [[40], []]),
        ("labelstudio-full.json", [[52], []]),
        ("mrqa-header.jsonl", [[52], [35]]),
        ("offset-repair.jsonl", [[5], [11]]),
        ("row-per-answer.csv", [[40, 40]]),
        ("text-column-is-impossible.csv", [[40], []]),
        ("yes-no.jsonl", [[None], [None]]),
    ],
)
def test_shared_cases(shared, name, starts):
    assert [
        [gold.start for gold in each.answers] for each in qa.load_squad(shared / "cases" / name)
    ] == starts
