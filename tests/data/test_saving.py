import json

import numpy as np
import pytest

import qa_lib as qa

CONTEXT = '  😀 "Mira"\r\nwon at noon, \ud83d [1] \\ 東京.'
AWKWARD = [
    qa.Example("007", "A", "Who?", CONTEXT, (qa.Gold("Mira", np.int64(5)), qa.Gold("Mira", 5))),
    qa.Example("NA", "A", "Why?\n", CONTEXT),
    qa.Example("b", "", "What?", "[1]", (qa.Gold("[1]", 0),)),
    qa.Example("c", "A", "Where?", CONTEXT, (qa.Gold("東京", CONTEXT.index("東")),)),
]


def test_a_saved_file_reads_back_whole_and_in_order(tmp_path, demo):
    for data in (demo[1], qa.Dataset(AWKWARD), qa.Dataset(AWKWARD[1:2])):
        again = qa.load_squad(data.save(tmp_path / "new" / "fixed.json"))
        assert (again.examples, again.labelled, again.moved) == (data.examples, True, 0)
        assert again.digest == data.digest


def test_squad_keeps_its_own_form(tmp_path, shared, squad_dev):
    def questions(path):
        articles = json.loads(path.read_bytes())["data"]
        return [
            (article["title"], part["context"], [each[key] for key in ("id", "answers", "is_impossible")])
            for article in articles
            for part in article["paragraphs"]
            for each in part["qas"]
        ]

    assert questions(squad_dev.save(tmp_path / "dev.json")) == questions(shared / "squad" / "dev-v2.0.json")


def test_absent_answers_and_missing_labels_stay_so(tmp_path):
    absent = qa.Dataset([qa.Example("a", "", "Is it?", "noon", (qa.Gold("no", None),))])
    with pytest.warns(UserWarning, match="1 are absent"):
        assert qa.load_squad(absent.save(tmp_path / "a.json")).examples == absent.examples
    assert not qa.load_squad(qa.Dataset(AWKWARD[1:2], labelled=False).save(tmp_path / "a.json")).labelled


@pytest.mark.parametrize(
    ("name", "examples", "message"),
    [
        ("original.json", AWKWARD, "wasn't saved by qa_lib"),
        ("fixed.csv", AWKWARD, "SQuAD JSON"),
        ("", AWKWARD, "SQuAD JSON"),
        ("fixed.json", [], "no questions"),
        ("original.json/fixed.json", AWKWARD, "can't be written"),
    ],
)
def test_a_refusal_touches_nothing(tmp_path, name, examples, message):
    (original := tmp_path / "original.json").write_text('{"version": "v2.0"}')
    with pytest.raises(qa.InputError, match=message):
        qa.Dataset(examples).save(tmp_path / name)
    assert (list(tmp_path.iterdir()), original.read_text()) == ([original], '{"version": "v2.0"}')
