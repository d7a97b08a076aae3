import numpy as np
import pytest
import torch

import qa_lib as qa
from qa_lib.models import writer
from qa_lib.models.model import Model
from qa_lib.training import generation
from qa_lib.training.teaching import taught, with_lessons
from tests.folders import TEXTS, write_folder

RACE = qa.Example("q", "", "Who won?", "Mira met Tom at the race.", (qa.Gold("Mira", 0),))
OPINION = qa.Predictions(
    {"q": (qa.Span("Tom", 9, 12, np.log(5)), qa.Span("the race", 16, 24, np.log(3)))}, {"q": np.log(2 / 5)}
)


def unlabelled(data):
    return qa.Dataset((each._replace(answers=()) for each in data), labelled=False)


def learnt(config, data, teacher):
    """Each text that a window is to learn, with its share."""
    data, lessons = taught(data, teacher, config)
    windows = with_lessons(Model.create(config, data).cut(data), data, lessons)
    shares = {}
    for (first, last), share in zip(*(each[0] for each in windows.soft.values()), strict=True):
        offsets = windows.contexts[0].offsets
        text = data[0].context[offsets[first - 1, 0] : offsets[last - 1, 1]] if first else ""
        shares[text] = shares.get(text, 0) + share
    return pytest.approx({text: share for text, share in shares.items() if share}, abs=1e-6)


@pytest.mark.parametrize("embedder", ["glove", "bert", "gpt2"])
def test_a_teachers_probabilities_reach_any_tokenizer_beside_the_gold_label(tiny, embedder):
    config = (
        qa.configure("glove", vectors=tiny["glove"]) if embedder == "glove" else qa.configure(tiny[embedder])
    )
    assert learnt(config, unlabelled([RACE]), OPINION) == {"": 0.2, "Tom": 0.5, "the race": 0.3}
    assert learnt(config, qa.Dataset([RACE]), OPINION) == {
        "Mira": 0.5,
        "": 0.1,
        "Tom": 0.25,
        "the race": 0.15,
    }


def test_a_teacher_may_lack_scores_or_offsets_and_its_threshold_counts(tiny):
    config, data, texts = qa.configure(tiny["bert"]), unlabelled([RACE]), {"q": (qa.Span("tom"),)}
    assert learnt(config, data, qa.Predictions(texts)) == {"Tom": 1}
    assert learnt(config, data, qa.Predictions(texts, {"q": 2.0}, 2.0)) == {"Tom": 0.5, "": 0.5}
    assert (
        learnt(config, data, OPINION.at(-np.inf)) == learnt(config, data, qa.Predictions({"q": ()})).expected
    )


def test_a_sure_teacher_trains_as_gold_labels_do(tiny, demo, few):
    config = qa.configure(tiny["bert"], epochs=2, learning_rate=1e-3, window=32, overlap=12, precision="fp32")
    sure = qa.Predictions({each.id: tuple(qa.Span(*gold) for gold in each.answers) for each in few})
    dev = demo[1].sample(20)
    plain, student = qa.train(config, few, dev), qa.train(config, unlabelled(few), dev, teacher=sure)
    assert student.folder != plain.folder and student.provenance["taught_questions"] == len(few)
    assert student.predictions.margins == pytest.approx(plain.predictions.margins, abs=1e-3)
    assert qa.train(config, unlabelled(few), dev, teacher=sure).origin == "reused"


def test_labelled_and_unlabelled_questions_train_together_if_each_has_a_lesson(tiny, few):
    config, mixed = qa.configure(tiny["bert"]), few + unlabelled([RACE])
    data, lessons = taught(mixed, OPINION, config)
    assert data.examples == (*few, RACE._replace(answers=(qa.Gold("Tom", 9),))) and list(lessons) == ["q"]
    for teacher, cause in (None, "has no answers"), (qa.Predictions({"x": ()}), "no answer to 1 question"):
        with pytest.raises(qa.InputError, match=cause):
            qa.train(config, mixed, few, teacher=teacher)


def test_generated_questions_are_seeded_stored_and_resumed(tiny, few, cache, monkeypatch):
    def generated(size, **options):
        return qa.generate_questions(few, size, generator=tiny["t5"], **options)

    before, data = torch.get_rng_state(), generated(80)
    assert len(data) == 80 and not data.labelled and set(data.passages) == set(few.passages)
    assert generated(9, seed=1)[0].question != data[0].question and before.equal(torch.get_rng_state())
    next(cache.glob(f"generated/{data.ids[0].partition('-')[0]}/1.json")).unlink()
    assert generated(85).examples[:80] == data.examples
    monkeypatch.setattr(generation, "_writer", None)
    assert generated(20).examples == data.examples[:20]


@pytest.mark.slow
def test_with_one_choice_the_writer_agrees_with_transformers(few, monkeypatch):
    monkeypatch.setattr(writer, "CHOICES", 1)
    write = writer.Writer(generation.GENERATOR, "cpu")
    prompts = [generation.PROMPT.format(text=each.context[: 30 * n]) for n, each in enumerate(few[1:7], 1)]
    inputs = write.tokenizer(prompts, padding=True, return_tensors="pt")
    theirs = write.model.generate(**inputs, max_new_tokens=writer.LONGEST)
    assert len(set(theirs.count_nonzero(1).tolist())) > 2
    assert write(prompts, 0) == write.tokenizer.batch_decode(theirs, skip_special_tokens=True)


def test_generating_says_what_it_cannot_do(tiny, few, tmp_path, cache, monkeypatch):
    with pytest.raises(qa.InputError, match="can't write questions"):
        qa.generate_questions(few, 1, generator=tiny["bert"])
    with pytest.raises(qa.InputError, match="writes English"):
        qa.generate_questions({"a": "Die Brücke wurde im Jahre 1902 über den Fluss gebaut."}, 1)
    monkeypatch.setattr(generation, "_writer", lambda *_: lambda prompts, _: ["Why?"] * len(prompts))
    with pytest.warns(UserWarning, match="only 1 different questions of 5"):
        data = qa.generate_questions(qa.load_documents(write_folder(tmp_path / "a") / "bakery.txt"), 5)
    assert data[0][1:4] == ("bakery.txt", "Why?", TEXTS["bakery.txt"])
