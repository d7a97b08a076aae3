import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib.analysis.metrics import score_text
from qa_lib.analysis.rules import normalise

TEXTS = st.lists(
    st.sampled_from(["a", "The", "oak", "Oak,", "elm", "3.5", "-", "–", "é", " ", " ", "\n"])
).map("".join)


def naive_scores(text, golds):
    def tokens(text):
        kept = "".join(letter for letter in text.lower() if letter not in string.punctuation)
        words = "".join(letter if letter.isalnum() else f"|{letter}|" for letter in kept).split("|")
        return "".join(" " if word in ("a", "an", "the") else word for word in words).split()

    def f1(ours, theirs):
        if not ours or not theirs:
            return float(ours == theirs)
        shared = sum(min(ours.count(word), theirs.count(word)) for word in set(ours))
        precision, recall = shared / len(ours), shared / len(theirs)
        return shared and 2 * precision * recall / (precision + recall)

    golds = [tokens(gold) for gold in golds if tokens(gold)] or [[]]
    return max(tokens(text) == gold for gold in golds), max(f1(tokens(text), gold) for gold in golds)


@given(TEXTS, st.lists(TEXTS, max_size=3))
def test_scores_equal_a_naive_reference(text, golds):
    exact, f1, abstaining = score_text(text, [qa.Gold(gold, None) for gold in golds])
    assert (exact, f1) == pytest.approx(tuple(map(float, naive_scores(text, golds))))
    assert abstaining == naive_scores("", golds)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3.5", "35"),
        ("The  Oak,\tan elm", "oak elm"),
        ("t.h.e end", "end"),
        ("1–2 “x”", "1–2 “x”"),
        ("a-b", "ab"),
    ],
)
def test_normalising_follows_the_official_order(text, expected):
    assert normalise(text) == expected


@pytest.mark.parametrize(
    ("golds", "text", "exact", "f1"),
    [
        (["the", "oak"], "", 0, 0),
        (["the", "."], "", 100, 100),
        ([], "the", 100, 100),
        ([], "oak", 0, 0),
        (["oak oak elm"], "oak", 0, 50),
        (["elm oak", "fir"], "oak elm", 0, 100),
    ],
)
def test_official_edge_cases(build, golds, text, exact, f1):
    result = qa.evaluate(*build([(golds, text, 0)]))
    assert (result["exact"], result["f1"]) == (exact, f1)
    assert ("HasAns_f1" in result, "NoAns_f1" in result) == (bool(golds), not golds)


def test_avna_and_the_three_error_types(build):
    rows = [(["oak"], "oak", 1)] + [([], "oak", 0)] * 2 + [(["oak"], "elm", -1)] * 3 + [([], "oak", 1)] * 4
    result = qa.evaluate(*build(rows))
    assert [result[key] for key in ("type1", "type2", "type3", "avna")] == [1, 2, 3, 70]


def test_the_best_threshold_splits_no_tie(build):
    result = qa.evaluate(*build([(["oak"], "oak", -2), (["oak"], "oak", 1), ([], "oak", 1), ([], "oak", 1)]))
    assert (result["best_f1"], result["best_f1_thresh"]) == (75, -2)


def test_the_best_threshold_may_abstain_on_everything(build):
    data, preds = build([([], "oak", -1), (["oak"], "elm", -2)])
    result = qa.evaluate(data, preds)
    assert qa.evaluate(data, preds.at(result["best_f1_thresh"]))["f1"] == result["best_f1"] == 50


def test_predictions_without_scores_have_no_best_threshold(build):
    assert "best_f1" not in qa.evaluate(*build([([], "oak", 0)], scores=False))


def test_the_official_figures_are_reproduced(shared, squad_dev, leaderboard):
    for name, expected in json.loads((shared / "predictions" / "expected.json").read_bytes()).items():
        assert qa.evaluate(squad_dev, leaderboard[name]) == pytest.approx(expected, abs=1e-6)
