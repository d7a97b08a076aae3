from dataclasses import replace

import pytest

import qa_lib as qa
from qa_lib.analysis.comparisons import Interval, direction
from qa_lib.analysis.predictions import Span
from qa_lib.data.dataset import Example, Gold
from qa_lib.study.claims import Claim

DATA = qa.Dataset(Example(str(n), f"t{n // 10}", "Which?", "oak elm", (Gold("oak", 0),)) for n in range(100))


def right_when(condition):
    spans = {str(n): (Span("oak", 0, 3, 1) if condition(n) else Span("elm", 4, 7, 1),) for n in range(100)}
    return qa.Predictions(spans, dict.fromkeys(spans, -1.0))


SYSTEMS = {
    "good": right_when(lambda n: n % 10 < 8),
    "fair": right_when(lambda n: n % 10 < 5),
    "poor": right_when(lambda n: n % 10 < 4),
    "patchy": right_when(lambda n: n < 60),
}


@pytest.mark.parametrize(
    ("claim", "gain", "verdict"),
    [
        (Claim("", ["good", "fair"]), 30, "holds"),
        (Claim("", ["fair", "good"]), -30, "doesn't hold"),
        (Claim("", ["patchy", "fair"]), 10, "no clear difference"),
        (Claim("", ["fair", "poor"], beyond=["good", "fair"]), -20, "doesn't hold"),
        (Claim("", ["good @ -2", "good @ 0"]), -80, "doesn't hold"),
        (Claim("", ["good", "fair"], stand_in="ELMo"), 30, "can't be told without the published ELMo"),
    ],
)
def test_the_verdict_follows_the_interval(claim, gain, verdict):
    found = claim.judge(DATA, SYSTEMS)
    assert (found.gain.mean, found.verdict) == (pytest.approx(gain), verdict)


def test_a_reader_at_the_abstaining_line_is_judged_by_its_spans():
    data = qa.Dataset(each._replace(answers=()) if int(each.id) % 2 else each for each in DATA)
    knows_when = replace(SYSTEMS["fair"], margins={key: int(key) % 2 - 0.5 for key in DATA.ids})
    systems = {
        "silent": SYSTEMS["good"].at(-2),
        "wrong": right_when(lambda n: False).at(-2),
        "fair": knows_when,
    }
    found = Claim("", ["fair", "silent"]).judge(data, systems)
    assert (found.gain.mean, found.span_gain.mean, found.verdict) == (30, -20, "doesn't hold in span F1")
    assert found.say("Yes", "No", "Unclear").startswith("No (-20.0 span F1 from one seed")
    assert list(qa.compare(data, systems, "silent").verdict) == ["baseline", "no clear difference", "better"]
    assert direction(Interval(0.5, 0.2, 0.8), both_silent=True) == "no clear difference"


def test_no_verdict_rests_on_a_gain_that_another_seed_can_bring():
    claim, other_row = Claim("", ["good", "fair"]), {"patchy + seed=1": right_when(lambda n: n < 25)}
    assert claim.judge(DATA, SYSTEMS).verdict == "holds"
    found = claim.judge(DATA, SYSTEMS | other_row)
    assert (found.luck, found.verdict, found.basis) == (35, "no clear difference", "from one seed")
    assert found.say("Yes", "No", "Unclear").endswith("; seeds alone differ by 35.0).")
    steady = {f"{name} + seed=1": SYSTEMS[name] for name in claim.gain}
    found = claim.judge(DATA, SYSTEMS | other_row | steady)
    assert (found.luck, found.verdict, found.basis) == (0, "holds", "over 2 seeds")


def test_a_claim_without_its_runs_has_no_figure():
    found = Claim("", ["good", "absent"]).judge(DATA, SYSTEMS)
    assert (found.verdict, found.gain) == ("not run", None)


def test_each_row_is_averaged_over_its_own_seeds():
    seeds = {
        "good + seed=1": SYSTEMS["fair"],
        "fair + seed=1": SYSTEMS["poor"],
        "good + seed=2": SYSTEMS["fair"],
    }
    found = Claim("", ["good", "fair"]).judge(DATA, SYSTEMS | seeds)
    assert (found.gain.mean, found.span_gain.mean, found.seeds) == pytest.approx((15, 15, 2))


def test_the_seed_is_no_excuse_for_a_row_against_itself():
    found = Claim("", ["poor @ 0", "poor @ -2"]).judge(
        DATA, SYSTEMS | {"good + seed=1": right_when(bool).at(-2)}
    )
    assert (found.luck, found.verdict, found.span_gain) == (0, "holds", None)
