import numpy as np
import pytest

import qa_lib as qa
from qa_lib.analysis.ensembles import ensemble_variants, shared_errors, vote_table


def f1(data, preds):
    return qa.evaluate(data, preds)["f1"]


def voters(build, *texts, size=1):
    pairs = [build([(["oak"], text, 0)] * size, scores=False) for text in texts]
    return [preds for _, preds in pairs], pairs[0][0]


@pytest.mark.parametrize(
    ("texts", "winner"),
    [
        (["elm", "The Oak", "oak."], "The Oak"),
        (["elm", "oak"], "elm"),
        (["", "oak"], ""),
        (["oak", ""], "oak"),
        (["fir", "", "oak", "oak", ""], ""),
        (["oak", "the", ""], ""),
        (["", ""], ""),
    ],
)
def test_votes_go_by_normalised_text_and_rank_breaks_ties(build, texts, winner):
    assert qa.ensemble(*voters(build, *texts)).answers() == {"0": winner}


def test_a_plain_vote_draws_its_ties_the_same_way_each_time(build):
    members, data = voters(build, "oak", "elm", size=200)
    vote = qa.ensemble(members, data, ranked=False)
    assert 40 < f1(data, vote) < 60
    assert vote == qa.ensemble(members, data, ranked=False)


def test_members_vote_at_their_own_thresholds_and_the_result_has_one_too(build):
    data, preds = build([(["oak"], "oak", 1)])
    vote = qa.ensemble({"shy": preds, "coy": preds, "bold": preds.at(2)}, data)
    assert list(vote.members) == ["shy", "coy", "bold"]
    assert (vote.answers(), vote.at(1).answers()) == ({"0": ""}, {"0": "oak"})


def test_a_veto_overrules_a_unanimous_vote(build):
    members, data = voters(build, "oak", "oak", "oak", size=2)
    veto = build([([], "elm", 4), ([], "elm", 2)])[1].at(3)
    assert qa.ensemble(members, data, veto=veto).answers() == {"0": "", "1": "oak"}


def test_choosing_keeps_bad_members_from_winning(trees, system):
    fit_on, data = trees.split()
    members = {"bad": system(1, 0), "copy": system(1, 0), "good": system(4, 1)}
    chosen = qa.ensemble(members, data, fit_on=fit_on, choose=True)
    assert list(chosen.members) == ["good"]
    assert f1(data, chosen) > f1(data, qa.ensemble(members, data)) + 30


def test_a_stack_of_weak_members_gains_from_100_questions(trees, system):
    fit_on, data = trees.split()
    members = [system(1.5, seed) for seed in range(4)]
    stack = qa.ensemble(members, data, "stack", fit_on=fit_on.sample(100))
    assert f1(data, stack) > max(f1(data, member) for member in members) + 10
    for example in data:
        spans = stack.spans[example.id]
        assert [span.score for span in spans] == sorted((span.score for span in spans), reverse=True)
        assert len(spans) > 1
        assert all(example.context[span.start : span.end] == span.text for span in spans)
    assert f1(data, stack.at(-2)) < f1(data, stack) > f1(data, stack.at(2))


def test_a_stack_without_a_clear_gain_answers_as_its_best_member(trees, system):
    fit_on, data = trees.split()
    best = system(4, 9)
    stack = qa.ensemble([system(0, 1), system(0, 2), best], data, "stack", fit_on=fit_on.sample(100))
    assert stack.answers().items() <= best.answers().items()


def test_a_stack_uses_no_label_of_a_question_that_it_answers(trees, system):
    fit_on, data = trees.split()
    members = [system(1.5, seed) for seed in range(4)]
    whole = qa.ensemble(members, trees, "stack", fit_on=fit_on).margins
    unlabelled = qa.Dataset((example._replace(answers=()) for example in data), labelled=False)
    assert qa.ensemble(members, unlabelled, "stack", fit_on=fit_on).margins == pytest.approx(
        {key: whole[key] for key in data.ids}
    )
    first = next(example for example in fit_on if example.answers)
    changed = qa.Dataset(example._replace(answers=()) if example == first else example for example in fit_on)
    again = qa.ensemble(members, trees, "stack", fit_on=changed).margins
    assert again[first.id] == pytest.approx(whole[first.id], abs=1e-6)
    assert again != pytest.approx(whole, abs=1e-6)


def test_bad_settings_are_named(trees, system, build):
    member = system(2, 0)
    for members, settings, message in [
        ([], {}, "members"),
        (member, {}, "members"),
        ([member], {"method": "stak"}, "Did you mean 'stack'"),
        ([member], {"method": "stack"}, "fit_on"),
        ([member], {"method": "stack", "fit_on": trees}, "fit_on"),
        ([member], {"method": "stack", "fit_on": trees.subset(["1"])}, "fit_on"),
        ([member], {"choose": True}, "fit_on"),
        ([member], {"veto": "best"}, "veto"),
        ([member, build([([], "", 0)])[1]], {}, "lack 599"),
    ]:
        with pytest.raises(qa.InputError, match=message):
            qa.ensemble(members, trees, **settings)


def test_the_table_scores_each_variant_against_the_best_member(trees, system):
    fit_on, data = trees.split()
    members = {"a": system(1.5, 0), "b": system(2.5, 1), "mute": system(1.5, 2).at(-np.inf)}
    table, variants = vote_table(members, fit_on, data), ensemble_variants(members, fit_on, data)
    assert list(table) == ["ensemble", "members", "exact", "f1", "gain"]
    assert (table.ensemble[0], table.members[0]) == ("best single", "b")
    gains = {name: f1(data, variant) - f1(data, members["b"]) for name, variant in variants.items()}
    assert dict(zip(table.ensemble, table.gain, strict=True)) == pytest.approx(gains)


def test_shared_errors_count_the_same_wrong_answer(build):
    data, first = build([(["oak"], text, 0) for text in ("oak", "elm", "elm", "oak", "")])
    _, second = build([(["oak"], text, 0) for text in ("oak", "Elm", "fir", "fir", "oak")])
    assert shared_errors(data, {"a": first, "b": second}).to_numpy().tolist() == [[1, 0.25], [0.25, 1]]


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("skipped", "least_gain"), [(0, 1.9), (2, -0.1)], ids=["five", "three"])
def test_the_stack_on_the_leaderboard_systems(squad_dev, leaderboard, swapped, skipped, least_gain):
    fit_on, data = squad_dev.split()[:: -1 if swapped else 1]
    members = list(leaderboard.values())[skipped:]
    stack = qa.ensemble(members, data, "stack", fit_on=fit_on)
    assert f1(data, stack) >= max(f1(data, member) for member in members) + least_gain
