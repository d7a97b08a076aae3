import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib import Example, Gold
from qa_lib.data import files

PASSAGE = '  Zoë said "go", then left;\r\nMira won in 1871.'
EXAMPLES = (
    Example("007", "Race", "Who won?", PASSAGE, (Gold("Mira", 29),)),
    Example("8", "Race", "Who lost?", PASSAGE),
    Example("9", "Codes", "Which code?", "The code is NA.", (Gold("NA", 12),)),
)


def nested(examples):
    def question(example):
        answers = [{"text": text, "answer_start": start} for text, start in example.answers]
        return {"id": example.id, "question": example.question, "answers": answers}

    paragraphs = [(each.title, {"context": each.context, "qas": [question(each)]}) for each in examples]
    return {"data": [{"title": title, "paragraphs": [paragraph]} for title, paragraph in paragraphs]}


def flat(example):
    texts, starts = [gold.text for gold in example.answers], [gold.start for gold in example.answers]
    return example._asdict() | {"answers": {"text": texts, "answer_start": starts}}


FLAT = pd.DataFrame(map(flat, EXAMPLES))
TABLE = FLAT.drop(columns="answers").assign(answer=["Mira", None, "NA"], answer_start=[29, None, 12])
CSV = TABLE.to_csv(index=False, lineterminator="\n")
FORMS = {
    "nested.json": json.dumps(nested(EXAMPLES)),
    "indented.json": "\ufeff" + json.dumps(nested(EXAMPLES), indent=2),
    "articles.json": json.dumps(nested(EXAMPLES)["data"]),
    "no-suffix": json.dumps(nested(EXAMPLES)),
    "rows.json": json.dumps({"data": list(map(flat, EXAMPLES))}),
    "flat.jsonl": FLAT.to_json(orient="records", lines=True).replace("}\n", "}\r\n\r\n"),
    "lines.json": FLAT.to_json(orient="records", lines=True),
    "nan.json": json.dumps(TABLE.to_dict("records")),
    "exponents.csv": TABLE.to_csv(float_format="%.1E"),
    "flat.parquet": FLAT.to_parquet(),
    "table.parquet": TABLE.rename(columns=str.upper).to_parquet(),
    "table.csv": CSV,
    "printed.csv": FLAT.to_csv(),
    "table.tsv": TABLE.to_csv(sep="\t"),
    "no-offsets.csv": TABLE.drop(columns="answer_start").to_csv(index=False),
    "semicolons.csv": "\ufeffsep=;\r\n" + TABLE.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "titled.csv": 'Our "question" list, by context\n\n'
    + CSV.replace("answer_start\n", "Answer Start\n,,,\n\n"),
    "joined.csv": TABLE[:1].to_csv(index=False) + TABLE[1:].to_csv(index=False),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_questions_gzipped_or_not(load, tmp_path, name):
    data = load(name, FORMS[name])
    assert data.examples == EXAMPLES and data.labelled
    assert data[0].context is data[1].context
    assert load(f"{name}.gz", gzip.compress((tmp_path / name).read_bytes())).digest == data.digest


def test_data_frames(tmp_path):
    FLAT.to_parquet(tmp_path / "arrays.parquet")
    arrays, blanks = pd.read_parquet(tmp_path / "arrays.parquet"), TABLE.astype(object).fillna("")
    for frame in FLAT, TABLE, TABLE.convert_dtypes(), arrays, blanks:
        assert qa.load_squad(frame).examples == EXAMPLES
    assert qa.load_squad(blanks.assign(answer_start="")).examples == EXAMPLES
    years = pd.DataFrame({"Question": ["When?", "Why?"], "Context": PASSAGE, "Answer": [1871, None]})
    assert [example.answers for example in qa.load_squad(years)] == [(Gold("1871", 41),), ()]
    with pytest.raises(qa.InputError, match="DataFrame, row 1: 'question' is blank"):
        qa.load_squad(years.assign(Question=["When?", None]))
    with pytest.raises(qa.InputError, match="not a NoneType"):
        qa.load_squad(None)


def test_a_typed_table_keeps_its_cells_as_text(load):
    data = load("a.csv", 'question, context, answer\nA?, "NA, null", null\nB?, None, None\nC?, None,\n')
    assert [example.answers for example in data] == [(Gold("null", 4),), (Gold("None", 0),), ()]
    assert len(set(data.ids)) == 3


def test_a_passage_may_be_longer_than_the_csv_module_allows(load):
    assert (
        load("a.csv", f"question,context,answer\nWho?,{'la ' * 99_999}Tom,Tom")[0].answers[0].start == 299_997
    )


def test_wrong_offsets_are_repaired_and_counted_in_one_warning(load):
    examples = [
        Example("1", "", "Who?", "Hi.\r\nBye.\r\nMira won.", (Gold("Mira", 9),)),
        Example("2", "", "What?", "  Otters eat crabs.", (Gold("crabs", 13),)),
        Example("3", "", "Who?", "🦦🦦 Tom, Tom, Tom", (Gold("Tom", 10), Gold(" Tom\n", 3))),
        Example("4", "", "Who?", "Mira won.", (Gold("Tom", 0), Gold("Mira", -9))),
    ]
    with pytest.warns(UserWarning, match=r"3 answer\(s\) had a wrong offset.*1 are absent") as caught:
        data = load("a.json", json.dumps(nested(examples)))
    assert len(caught) == 1 and repr(data) == "<Dataset a.json: 4 questions; 3 answers moved, 1 absent>"
    assert [gold.start for example in data for gold in example.answers] == [11, 13, 8, 3, None, 0]
    assert [example.context for example in data] == [example.context for example in examples]
    assert qa.evaluate(data.subset(["4"]), qa.Predictions({"4": (qa.Span("Tom"),)}))["exact"] == 100


@pytest.mark.filterwarnings("ignore")
@given(st.text("猫庭", max_size=12), st.text("猫庭", min_size=1, max_size=3), st.integers(-3, 15))
def test_an_answer_moves_to_its_nearest_occurrence(context, answer, start):
    """In a script where any character may end a word."""
    row = {"question": "?", "context": context, "answer": answer, "answer_start": start}
    places = [at for at in range(len(context)) if context.startswith(answer, at)]
    nearest = min(places, key=lambda at: abs(at - start), default=None)
    assert qa.load_squad(pd.DataFrame([row]))[0].answers == (Gold(answer, nearest),)


def test_without_an_offset_a_whole_word_is_preferred(load):
    data = load("a.tsv", "question\tcontext\tanswer\nA?\tIn 1871, 7 left\t 7\nB?\t猫は庭で庭\t庭\n")
    assert [example.answers for example in data] == [(Gold("7", 9),), (Gold("庭", 2),)]
    assert data.moved == 0


@pytest.mark.parametrize(
    ("fields", "labelled"),
    [({}, False), ({"answers": []}, False), ({"answer": " "}, False), ({"is_impossible": True}, True)],
)
def test_a_file_without_answers_or_is_impossible_is_unlabelled(load, fields, labelled):
    assert load("a.json", json.dumps({"question": "?", "context": ""} | fields)).labelled == labelled


def test_answerability_comes_from_the_answers(load):
    row = {"id": 7, "question": "?", "context": "Tom", "answers": ["Tom"], "is_impossible": True}
    assert load("a.json", json.dumps(row)).examples == (Example("7", "", "?", "Tom", (Gold("Tom", 0),)),)


ROW = '{"id": 7, "question": "Q", "context": "C"}\n'
REFUSED = [
    ("a.json", '{\n"data": [,]}', "line 2, column 10: broken JSON"),
    ("a.jsonl", ROW + "\n" + ROW[:-3], "line 3, column .*broken JSON"),
    ("a.jsonl", ROW + ROW.replace("7", '"7"'), r"1 question id\(s\) are duplicates: '7'"),
    ("a.json", '{"question": "Q", "question": "R"}', "duplicates: 'question'"),
    ("a.json", '{"data": [{"paragraphs": [{"qas": [{"question": "Q"}]}]}]}', r"qas\[0\]: no 'context'"),
    ("a.json", '{"question": ["Q"], "context": "C"}', "'question' must be text"),
    ("a.json", '{"question": "Q", "context": "C", "answers": [{"span": "C"}]}', "no 'text' among 'span'"),
    ("a.json", '{"data": []}', "no questions"),
    ("a.json", '["Q"]', "expected an object"),
    ("a.json", "[" * 100_000, "can't be read"),
    ("a.csv", "", "is empty"),
    ("a.csv", "question;passage\nQ;C", "line 1: there is no column 'context'. Found: 'question', 'passage'"),
    ("a.csv", "question,context,anwser\nQ,C,C", "no 'answer', but there is 'anwser'"),
    ("a.csv", "question,context,Expected answer\nQ,C,C", "but there is 'expected_answer'"),
    ("a.csv", "question,context,Context\nQ,C,D", "more than one column is named 'context'"),
    ("a.csv", 'Title\nquestion,context\nQ,"C\nD"\nQ,C, and D', "line 5 has more cells"),
    ("a.csv", 'question,context\nQ,"C\nR,D', "line 2: a quote is out of place"),
    ("a.csv", "question,context\nQ,", "line 2: 'context' is blank"),
    ("a.csv", "question,context,answer,answer_start\nQ,C,C,1.234", "line 2: 'answer_start' must be a whole"),
    ("a.csv", "question,context,answers\nQ,C,{'text': ['C'}", "line 2: .* a list of answers, but is broken"),
    ("a.csv", CSV.encode("cp1252"), "not UTF-8"),
    ("a.xlsx", b"PK\x03\x04", "Save it as CSV"),
    ("a.parquet", FORMS["flat.parquet"][:-20], "broken Parquet"),
    ("a.csv.gz", gzip.compress(CSV.encode())[:-20], "can't be read"),
    ("a.json.gz", gzip.compress(bytes(2**20)) * 10_000, "limit of 500 times its size"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[cause for *_, cause in REFUSED])
def test_bad_files_get_one_line_with_the_place_and_the_cause(load, name, content, cause):
    with pytest.raises(qa.InputError, match=f"{name}.*{cause}") as refusal:
        load(name, content)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in tmp_path / "nothing.json", tmp_path:
        with pytest.raises(qa.InputError, match=f"{path.name} can't be read"):
            qa.load_squad(path)


def test_size_limits(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 2)
    with pytest.raises(qa.InputError, match="limit of 2 rows"):
        load("a.parquet", FORMS["flat.parquet"])
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    for content in CSV * 10, gzip.compress(CSV.encode() * 10):
        with pytest.raises(qa.InputError, match=r"limit of .* GiB"):
            load("a.csv", content)


def test_reading_json_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.json").write_text(FORMS["nested.json"])
    code = "import sys, qa_lib; qa_lib.load_squad(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.json"], text=True).split()
    assert {"numpy", "pandas", "pyarrow", "torch"}.isdisjoint(modules)


def test_the_digest_of_squad_is_stable(squad_dev):
    assert squad_dev.digest == "0224353ca51a721054e2d128591111581a558ce1cea9a2a18bb9bc09e9dafb79"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("covid-qa.json", "1,380 questions; 234 answers moved, 0 absent"),
        ("cs224n-dev.json", "6,078 questions"),
        ("cs224n-test.json", "5,915 unlabelled questions"),
        ("xquad.de.json", "1,190 questions"),
    ],
)
def test_public_files(shared, name, summary):
    data = qa.load_squad(shared / "wild" / name)
    assert repr(data) == f"<Dataset {name}: {summary}>"
    assert all(each.context.startswith(*gold) for each in data for gold in each.answers)
