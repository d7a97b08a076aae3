import pandas as pd
import pytest

import qa_lib as qa
from tests.folders import TEXTS, rule_reader, searched, write_folder

OTTERS = "Who was the otter race won by?"


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    return qa.load_documents(write_folder(tmp_path_factory.mktemp("papers")))


def test_answers_are_ranked_across_documents_and_say_where_they_are(documents):
    mira, tom = rule_reader()(OTTERS, documents, top_k=2)
    assert [(each.text, each.source) for each in (mira, tom)] == [
        ("Mira", "otters.txt"),
        ("Tom", "deep/boats.md"),
    ]
    for each in mira, tom:
        assert TEXTS[each.source][each.start : each.end] == each.text
        assert TEXTS[each.source].startswith(each.passage, each.passage_start) and each.text in each.passage
    assert isinstance(mira, qa.Answer) and len(mira) == 5 and "source='otters.txt'" in repr(mira)


def test_only_the_best_passages_of_the_named_file_are_read(documents):
    assert rule_reader()(OTTERS, documents, source="boats").text == "Tom"
    assert "Tom" not in [each.text for each in rule_reader(passages_read=1)(OTTERS, documents, top_k=3)]


def test_it_abstains_without_a_fitting_passage(documents):
    answers = rule_reader()(["Xyzzy?", "", "When does the bakery open?"], documents)
    assert [(each.text, each.source) for each in answers] == [("", None)] * 3


def test_a_document_of_one_passage_is_answered_as_that_passage_is(documents, tiny):
    reader = qa.Reader.load(tiny["roberta"], precision="fp32").at(float("inf"))
    found = reader("When?", documents, 3, "bakery.txt")
    for one, other in zip(found, reader("When?", TEXTS["bakery.txt"], 3), strict=True):
        assert one[:3] == other[:3] and one[3:] == pytest.approx(other[3:], abs=1e-4)


def test_scores_are_the_whole_searchs_and_saved_predictions_keep_their_sources(tmp_path):
    data, predictions = searched(tmp_path / "papers")
    assert list(predictions.answers().values()) == ["Mira", "", "Mira", ""]
    predictions.save(tmp_path / "saved")
    assert qa.load_predictions(tmp_path / "saved") == predictions
    assert list(predictions.sources().values()) == ["otters.txt", "bakery.txt", "otters.txt", ""]
    assert qa.evaluate(data, predictions)["f1"] == 50


def test_a_reader_trains_on_questions_about_documents(documents, tiny):
    rows = pd.DataFrame({"question": [OTTERS, "Who won the boat race?"], "answer": ["Mira", "Tom"]})
    train, dev = qa.load_squad(rows, documents=documents).split()
    run = qa.train(qa.configure(tiny["bert"], epochs=1), train, dev)
    assert list(run.predictions.searches) == dev.ids and run.provenance["train_questions"] == 3
