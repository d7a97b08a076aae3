import pytest

import qa_lib as qa
from qa_lib.analysis.slices import slice_scores, slices


def test_verdicts_against_the_best_or_a_chosen_baseline(trees, system):
    systems = {"weak": system(1, 0), "good": system(3, 1), "twin": system(3, 1)}
    table = qa.compare(trees, systems)
    assert list(table.verdict) == ["worse", "baseline", "no clear difference"]
    assert list(qa.compare(trees, systems, "weak").verdict) == ["baseline", "better", "better"]
    assert list(table.f1) == pytest.approx([qa.evaluate(trees, one)["f1"] for one in systems.values()])
    assert table.f1.between(table.f1_low, table.f1_high, inclusive="neither").all()
    assert table.difference_low["twin"] == table.difference_high["twin"] == 0
    with pytest.raises(qa.InputError, match="Did you mean 'good'"):
        qa.compare(trees, systems, "god")


def test_a_gain_on_one_article_of_ten_is_a_tie_and_on_all_is_not(build):
    data, none = build([(["oak"], "elm", 0)] * 1000)
    _, one = build([(["oak"], "elm" if n % 10 else "oak", 0) for n in range(1000)])
    _, spread = build([(["oak"], "elm" if n >= 100 else "oak", 0) for n in range(1000)])
    table = qa.compare(data, {"none": none, "one": one, "spread": spread}, "none")
    assert list(table.difference) == [0, 10, 10]
    assert list(table.verdict) == ["baseline", "no clear difference", "better"]


def test_span_f1_and_auroc_separate_systems_that_always_abstain(build):
    data, knows = build([(["oak"], "oak", 1), ([], "oak", 2)] * 5)
    _, guesses = build([(["oak"], "elm", 1), ([], "oak", 1)] * 5)
    table = qa.compare(data, {"knows": knows, "guesses": guesses})
    assert table[["f1", "span_f1", "auroc"]].to_numpy().tolist() == [[50, 100, 1], [50, 0, 0.5]]


def test_figures_that_cannot_be_measured_are_nan(build):
    data, unscored = build([(["oak"], "", 0), ([], "", 0)], scores=False)
    assert qa.compare(data, [unscored])[["span_f1", "auroc"]].isna().all(axis=None)
    data, preds = build([([], "oak", 0)])
    assert qa.compare(data, [preds])[["f1_low", "span_f1", "auroc"]].isna().all(axis=None)


def test_slice_labels_are_short_without_titles():
    data = qa.Dataset(
        [
            qa.Example("1", "", "To whom did it go?", "word " * 120, (qa.Gold("word word word", 0),)),
            qa.Example("2", "", "How many trees?", "word " * 500, (qa.Gold("word", 0),)),
            qa.Example("3", "", "Name the whole show.", "word " * 120),
        ]
    )
    assert slices(data) == {
        "question word": ["who", "how many", "other"],
        "answer length": ["3–4 words", "1 word", "no answer"],
        "context length": ["101–150 words", "401+ words", "101–150 words"],
        "article": ["passage 1", "passage 2", "passage 1"],
    }


def test_a_slice_scores_as_its_questions_alone(trees, system):
    preds = system(2, 0).at(-1)
    table = slice_scores(trees, {"a": preds})
    assert set(table.groupby("slice").questions.sum()) == {len(trees)}
    alone = qa.evaluate(trees.subset(example.id for example in trees if example.title == "t3"), preds)
    assert table.set_index("label").f1["t3"] == pytest.approx(alone["f1"])


def test_small_samples_get_honest_intervals(build):
    data, perfect = build([(["oak"], "oak", 0)] * 10)
    row = qa.compare(data, [perfect]).iloc[0]
    assert (60 < row.f1_low < 72, row.f1_high) == (True, 100)  # Clopper and Pearson give 69
    for size, verdict in [(2, "no clear difference"), (5, "no clear difference"), (10, "worse")]:
        data, right = build([(["oak"], "oak", 0)] * size)
        _, wrong = build([(["oak"], "elm", 0)] * size)
        assert qa.compare(data, [right, wrong]).verdict.iloc[1] == verdict
