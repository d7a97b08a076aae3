"""A word-level reader must learn to match words, and not only to memorise passages."""

import random

import pytest

import qa_lib as qa
from tests.tiny import write_vectors

WORDS = [f"w{n}" for n in range(400)]


def facts(words, count):
    """Each passage says six times that one word has another."""
    draw = random.Random(count)
    for number in range(count):
        pairs = list(zip(*[iter(draw.sample(words, 12))] * 2, strict=True))
        context, (key, value) = " ".join(f"{a} has {b} ." for a, b in pairs), draw.choice(pairs)
        gold = qa.Gold(value, context.index(f" {value} ") + 1)
        yield qa.Example(str(number), "", f"what has {key} ?", context, (gold,))


@pytest.mark.parametrize("head", ["bidaf", "qanet"])
def test_a_plain_reader_finds_answers_among_words_that_it_never_trained_on(head, tmp_path):
    write_vectors(tmp_path / "vectors", [*WORDS, "what has . ?"], 32)
    train, dev = qa.Dataset(facts(WORDS[:300], 640)), qa.Dataset(facts(WORDS[300:], 100))
    recipe = {"optimizer": "adamw", "learning_rate": 1e-2, "epochs": 3, "batch_size": 16, "dropout": 0}
    config = qa.configure(
        "glove", head, vectors=tmp_path / "vectors", hidden=32, blocks=1, monitor_questions=1, **recipe
    )
    ours, reports = (qa.train(each, train, dev).predictions for each in (config, config.but(matching=False)))
    assert qa.evaluate(dev, ours)["exact"] > 80
    assert qa.evaluate(dev, reports)["exact"] < 50
