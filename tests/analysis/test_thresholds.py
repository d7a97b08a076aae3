import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib.analysis.calibration import calibrate, reliability
from qa_lib.analysis.guarantee import Evidence, for_each
from qa_lib.analysis.thresholds import guarantee_trials, sweep

TEXTS = st.sampled_from(["", "the", "oak", "oak elm", "fir"])
ROWS = st.lists(st.tuples(st.lists(TEXTS, max_size=2), TEXTS, st.integers(-2, 2)), min_size=1, max_size=12)
ERRORS = ["type1", "type2", "type3"]


def errs(build, chance, size=5000):
    """A system whose margins run from 0 to 1, wrong at exactly the rate `chance(margin)`."""
    margins = np.linspace(0, 1, size)
    wrong = np.diff(np.cumsum([chance(margin) for margin in margins]).astype(int), prepend=0)
    return build(
        [(["oak"], "elm" if bad else "oak", margin) for bad, margin in zip(wrong, margins, strict=True)]
    )


@given(ROWS)
def test_each_row_of_the_sweep_is_what_its_threshold_gives(build, rows):
    data, preds = build(rows)
    table = sweep(data, preds)
    assert list(table.threshold) == [-np.inf, *sorted({margin for _, text, margin in rows if text})]
    for row in table.to_dict("records"):
        result = qa.evaluate(data, preds.at(row["threshold"]))
        answered = sum(map(bool, preds.at(row["threshold"]).answers().values()))
        expected = {key: result[key] for key in ["exact", "f1", "avna", *ERRORS]}
        expected |= {
            "coverage": answered / len(rows),
            "risk": (row["type2"] + row["type3"]) / (answered or 1),
        }
        assert row == pytest.approx({"threshold": row["threshold"], **expected})


@given(ROWS, st.tuples(*[st.integers(1, 5)] * 3))
def test_no_threshold_beats_the_tuned_one(build, rows, costs):
    data, preds = build(rows)
    results = [qa.evaluate(data, preds.at(threshold)) for threshold in range(-3, 3)]
    tuned = qa.evaluate(data, preds.at(qa.tune_threshold(data, preds)))
    assert tuned["f1"] == pytest.approx(max(result["f1"] for result in results))
    assert tuned["f1"] == pytest.approx(tuned["best_f1"])
    cheapest = qa.evaluate(data, preds.at(qa.tune_threshold(data, preds, costs=costs)))
    totals = [np.dot(costs, [result[key] for key in ERRORS]) for result in [cheapest, *results]]
    assert totals[0] == min(totals)


def test_another_share_of_unanswerable_questions_is_like_repeating_them(build):
    answerable, others = [(["oak"], "oak", n) for n in (0, 2, 3)], [([], "oak", n) for n in (1, 4, 5)]
    data, preds = build(answerable + others)
    assert qa.tune_threshold(data, preds) == 3
    assert qa.tune_threshold(data, preds, unanswerable=0.75) == 0
    assert qa.tune_threshold(*build(answerable + 3 * others)) == 0
    assert qa.tune_threshold(data, preds, unanswerable=1) == -np.inf


@pytest.mark.parametrize(
    "settings",
    [
        {"costs": (1, 2)},
        {"costs": "123"},
        {"costs": (1, -1, 1)},
        {"costs": (0, 0, 0)},
        {"unanswerable": 30},
        {"max_error": 20},
        {"max_error": "0.2"},
        {"confidence": 95, "max_error": 0.2},
        {"min_overlap": 50, "max_error": 0.2},
        {"chosen_from": 0, "max_error": 0.2},
        {"min_overlap": 0.5},
        {"max_error": 0.2, "costs": (1, 1, 1)},
    ],
)
def test_a_bad_setting_is_named(trees, system, settings):
    with pytest.raises(qa.InputError, match=next(iter(settings))):
        qa.tune_threshold(trees, system(2, 0), **settings)


@pytest.mark.parametrize("analysis", [sweep, qa.tune_threshold, guarantee_trials, calibrate])
def test_predictions_without_scores_are_refused(build, analysis):
    with pytest.raises(qa.InputError, match="no scores"):
        analysis(*build([([], "oak", 0)], scores=False))


@pytest.mark.parametrize("size", [1, 10])
def test_a_sample_too_small_for_the_promise_abstains_on_everything(build, size):
    with pytest.warns(UserWarning, match="can't support"):
        assert qa.tune_threshold(*build([(["oak"], "oak", 0)] * size), max_error=0.2) == -np.inf


def test_a_system_that_is_rarely_sure_still_gets_its_guarantee(build):
    data, preds = errs(build, lambda margin: float(margin > 0.05))
    assert 0.05 < qa.tune_threshold(data, preds, max_error=0.2) < 0.0625


@pytest.mark.parametrize(
    "chance",
    [lambda _: 0.205, lambda margin: 0.7 * margin, lambda margin: 0.2 + 0.2 * np.cos(40 * margin)],
    ids=["flat", "rising", "wavy"],
)
def test_the_guarantee_holds_whatever_the_shape_of_the_risk(build, chance):
    broken = guarantee_trials(*errs(build, chance), size=500, trials=600).groupby("method").broken.mean()
    assert broken["guarantee"] <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 600)  # the simulation's own error
    assert broken["just met"] > 0.3


def test_trials_by_article_are_checked_on_the_unseen_articles(build):
    data, preds = build([(["oak"], "oak" if n % 2 else "elm", 0) for n in range(200)])
    data = qa.Dataset(example._replace(title=f"t{n % 2}") for n, example in enumerate(data))
    trials = guarantee_trials(data, preds, trials=10, by_article=True)
    assert set(zip(trials.coverage, trials.risk, trials.broken, strict=True)) == {(0, 0, False), (1, 1, True)}


@pytest.mark.parametrize("limit", [0.2, 0.25])
@pytest.mark.parametrize("articles", [6, 16, 35])
@pytest.mark.parametrize("name", ["roberta", "xlnet"])
def test_the_guarantee_holds_on_new_articles_and_keeps_most_answers(
    squad_dev, leaderboard, name, articles, limit
):
    trials = guarantee_trials(squad_dev, leaderboard[name], limit, trials=400, articles=articles)
    trials, table = trials.query("method == 'guarantee'"), sweep(squad_dev, leaderboard[name])
    assert trials.broken.mean() <= 0.06
    assert articles < 16 or trials.coverage.mean() >= 0.65 * table.coverage[table.risk <= limit].max()


def test_a_reader_that_is_always_right_may_always_answer(build):
    assert qa.tune_threshold(*build([(["oak"], "oak", n) for n in range(100)]), max_error=0.2) == 99


@pytest.mark.filterwarnings("ignore")
def test_a_thousand_questions_mostly_suffice_for_roberta(squad_dev, leaderboard):
    samples = (squad_dev.sample(1000, seed) for seed in range(20))
    assert (
        sum(qa.tune_threshold(each, leaderboard["roberta"], max_error=0.2) == -np.inf for each in samples)
        <= 6
    )


def test_the_choice_among_five_readers_is_allowed_for(build):
    """Each is wrong a little too often, so every promise is a broken one."""
    random, broken = np.random.default_rng(0), {1: 0, 5: 0}
    for _ in range(400):
        readers = [Evidence(random.random(400), random.random(400) < 0.205, np.arange(400)) for _ in range(5)]
        for count in broken:
            broken[count] += max(each.guaranteed(0.2, for_each(0.95, count)) for each in readers) > -np.inf
    assert broken[5] <= 0.05 * 400 < broken[1]
    data, preds = errs(build, lambda margin: 0.7 * margin)
    assert qa.tune_threshold(data, preds, max_error=0.2, chosen_from=5) < qa.tune_threshold(
        data, preds, max_error=0.2
    )


def test_an_overlap_may_count_as_right(build):
    data, preds = build([(["oak elm fir ash"], "oak elm fir", n) for n in range(100)])
    assert qa.tune_threshold(data, preds, max_error=0.2, min_overlap=0.5) == 99
    with pytest.warns(UserWarning, match="unlikely to help"):
        assert qa.tune_threshold(data, preds, max_error=0.2, min_overlap=0.9) == -np.inf


def test_the_advice_on_a_shortfall_comes_true(build):
    rows = [(["oak"], "elm" if n % 7 == 0 else "oak", 0) for n in range(70)]
    with pytest.warns(UserWarning) as caught:
        qa.tune_threshold(*build(rows), max_error=0.2)
    lowest, more = map(
        int, re.search(r"promised is (\d+)%. About (\d+) more", str(caught[0].message)).groups()
    )
    assert qa.tune_threshold(*build(rows), max_error=lowest / 100) == 0
    data, preds = build(rows * (1 + -(-more // 70)))
    data = qa.Dataset(each._replace(title=f"{n // 70} {each.title}") for n, each in enumerate(data))
    assert qa.tune_threshold(data, preds, max_error=0.2) == 0


def test_calibration_recovers_the_chance_of_an_exact_match(build):
    data, preds = errs(build, lambda margin: margin)
    assert calibrate(data, preds)([-9, 0.25, 0.75, 9]) == pytest.approx([1, 0.75, 0.25, 0], abs=0.03)
    table = reliability(data.sample(2500), data, preds)
    assert table.questions.sum() == len(data)
    assert list(table.accuracy) == pytest.approx(list(table.confidence), abs=0.05)
    assert table.accuracy.between(table.low, table.high).all()
