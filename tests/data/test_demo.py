import re

import pytest

import qa_lib as qa

TRAIN, DEV = qa.load_demo()


def test_the_parts_share_no_article_and_no_id():
    assert (TRAIN.name, len(TRAIN), DEV.name, len(DEV)) == ("demo train", 420, "demo dev", 204)
    assert len(set(DEV.articles)) >= 12
    assert set(TRAIN.articles).isdisjoint(DEV.articles)
    assert set(TRAIN.ids).isdisjoint(DEV.ids)


@pytest.mark.parametrize("data", [TRAIN, DEV], ids=repr)
def test_each_answer_is_whole_words_at_one_place_only(data):
    for example in data:
        for text, start in example.answers:
            places = re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", example.context)
            assert [place.start() for place in places] == [start], example.question


@pytest.mark.parametrize("data", [TRAIN, DEV], ids=repr)
def test_passages_are_short_and_a_third_of_the_questions_unanswerable(data):
    assert {example.context for example in data if not 40 <= len(example.context.split()) <= 60} == set()
    assert sum(not example.answers for example in data) / len(data) == pytest.approx(1 / 3, abs=0.02)
