import pytest

import qa_lib as qa
from qa_lib.data.made_up import with_made_up


def twins(question, context, answer):
    """Every twin that some seed makes, as its question and its passage."""
    data = qa.Dataset([qa.Example("1", "", question, context, (qa.Gold(answer, context.find(answer)),))])
    return {each[2:4] for seed in range(40) for each in with_made_up(data, 1, seed).examples[1:]}


def test_a_twin_is_negated_or_has_another_name_or_lacks_the_answer():
    context = "The mill was built by Ada Reed in 1820. It went to Tom Vale. In 1820 it burned."
    assert twins("When did Ada Reed build it?", context, "1820") == {
        ("When did not Ada Reed build it?", context),
        ("When did Tom Vale build it?", context),
        ("When did Ada Reed build it?", "It went to Tom Vale. "),
    }


def test_an_answer_across_sentences_takes_both_with_it():
    assert twins("Who came?", "Then Dr. Reed came. It rained.", "Dr. Reed") == {("Who came?", "It rained.")}
    assert twins("谁来了？", "老王来了。下雨了。", "老王") == {("谁来了？", "下雨了。")}


def test_a_question_that_no_rule_fits_gets_no_twin():
    assert not twins("Who didn't come, and was not missed?", "Only Ada stayed away.", "Ada")


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_twins_follow_the_data_and_depend_only_on_the_seed(demo, share):
    data, more = demo[0], with_made_up(demo[0], share, 3)
    added = more.examples[len(data) :]
    assert more.examples[: len(data)] == data.examples
    assert not any(each.answers for each in added)
    assert len(added) == pytest.approx(share * sum(bool(each.answers) for each in data), rel=0.15)
    assert more.digest == with_made_up(data, share, 3).digest
