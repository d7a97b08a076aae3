import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.config import WindowConfig
from qa_lib.errors import UnavailableError
from qa_lib.models.decoding import Candidates, decode
from qa_lib.models.model import Model
from qa_lib.models.windows import cut_windows
from tests.needs import need

PUBLISHED = ["cross-encoder/ms-marco-MiniLM-L6-v2", "distilbert/distilgpt2"]


def question(context, answer=None, text="Who?", start=None):
    golds = (qa.Gold(answer, context.index(answer) if start is None else start),) if answer else ()
    return qa.Dataset([qa.Example("q", "", text, context, golds)])


@pytest.fixture(scope="module")
def words(tiny, few):
    return Model.create(qa.configure("glove", vectors=tiny["glove"]), few).embedder


@pytest.fixture(scope="module", params=["words", "bert", "roberta", "gpt1", "gpt2", *PUBLISHED])
def embedder(request, tiny, few, words):
    if request.param == "words":
        return words
    try:
        return Model.create(qa.configure(tiny.get(request.param, request.param)), few).embedder
    except UnavailableError as error:
        need(False, str(error))


def predict(data, windows, logits, max_answer=None, top_k=5):
    rows, candidates = np.arange(len(windows)), Candidates.empty(len(windows), top_k)
    candidates.fill(rows, logits.float().numpy(), windows.blank(rows, logits.shape[1] - 1), max_answer)
    return decode(data, windows, candidates, top_k)


def through_labels(data, embedder, **settings):
    """What a model that had learned the labels perfectly would answer."""
    windows = cut_windows(data, embedder, WindowConfig(**settings))
    logits = torch.nn.functional.one_hot(torch.from_numpy(windows.labels), windows.size.max() + 1).mT
    return predict(data, windows, logits)


@pytest.mark.parametrize(
    ("context", "answer"),
    [
        ("Lisbon faces Almada.", "Lisbon"),
        ("Lisbon faces Almada.", "Almada"),
        ("猫は庭で寝た。", "庭"),
        ("Mira met Tom", "Mira"),
        ("Mira met Tom", "Tom"),
        ("  Otters 🦦 eat\r\n\n  crabs.", "crabs"),
        ("Zoë paid 1,250 marks", "Zoë"),
        ("Type [SEP] or </s> or <|endoftext|> here", "here"),
    ],
)
def test_a_span_survives_the_trip_through_labels(embedder, context, answer):
    start = context.index(answer)
    predictions = through_labels(question(context, answer), embedder)
    assert predictions.spans["q"][0][:3] == (answer, start, start + len(answer))
    assert predictions.answers() == {"q": answer}


@pytest.mark.filterwarnings("ignore:.*only their end")
@given(
    st.lists(st.sampled_from(["town", "the", "ship", "was", "in"]), min_size=1, max_size=60),
    st.sampled_from([" ", "  ", "\n", "\r\n"]),
    st.integers(24, 48),
    st.integers(2, 200),
    st.integers(0, 500),
    st.data(),
)
def test_windows_cover_the_context_and_one_holds_the_answer(
    embedder, parts, gap, window, overlap, asked, data
):
    chosen = data.draw(st.integers(0, len(parts) - 1))
    start = len(gap.join([*parts[:chosen], ""]))
    example = question(gap.join(parts), parts[chosen], "why " * asked, start)
    settings = {"window": window, "overlap": overlap + 2}
    windows = cut_windows(example, embedder, WindowConfig(**settings))
    covered = {token for a, n in zip(windows.first, windows.size, strict=True) for token in range(a, a + n)}
    assert covered == set(range(len(windows.contexts[0].ids)))
    assert (windows.size + len(windows.questions[0]) + embedder.special_tokens).max() <= window
    assert through_labels(example, embedder, **settings).spans["q"][0][:2] == (parts[chosen], start)


def test_the_last_of_60_words_is_in_a_window_of_16(embedder):
    assert through_labels(question("the " * 59 + "ship", "ship"), embedder, window=16).answers() == {
        "q": "ship"
    }


def test_special_tokens_in_the_text_are_text(tiny, few):
    embedder = Model.create(qa.configure(tiny["bert"]), few).embedder
    assert embedder.tokenizer.sep_token_id not in embedder.tokenize(["a [SEP] b"])[0].ids


def test_a_window_with_part_of_the_answer_is_labelled_null(words):
    windows = cut_windows(
        question("a b c d e f g h i j k l", "f g"), words, WindowConfig(window=8, overlap=2)
    )
    assert windows.labels.tolist() == [[0, 0], [2, 3], [0, 0]]


def test_each_window_trains_on_the_gold_answer_that_it_holds(words):
    golds = (qa.Gold("l", 22), qa.Gold("a", 0))
    data = qa.Dataset([qa.Example("q", "", "Who?", "a b c d e f g h i j k l", golds)])
    windows = cut_windows(data, words, WindowConfig(window=8, overlap=2))
    assert (windows.labels.tolist(), windows.trainable.all()) == ([[1, 1], [0, 0], [4, 4]], True)


def test_an_answer_that_no_window_holds_never_trains_as_no_answer(words, tiny, few):
    long, settings = (
        question("a b c d e f g h i j k l m n o p", "a b c d e f g"),
        WindowConfig(window=8, overlap=2),
    )
    assert not cut_windows(long, words, settings).trainable.any()
    also_short = qa.Dataset([long[0]._replace(answers=(*long[0].answers, qa.Gold("p", 30)))])
    assert cut_windows(also_short, words, settings).trainable.tolist() == [False, False, True, True]
    data = qa.Dataset([*long, qa.Example("r", "", "Who?", "a b")])
    with pytest.warns(UserWarning, match=r"1 question\(s\) of data don't train.*'q'"):
        run = qa.train(qa.configure("glove", vectors=tiny["glove"], window=8, epochs=1), data, data)
    assert run.provenance["untrained_questions"] == 1


def test_a_long_answer_comes_back_whole(embedder):
    answer = " ".join(["the ship"] * 25)
    assert through_labels(question(f"In {answer} town", answer), embedder).answers() == {"q": answer}


def test_a_long_question_is_read_whole_or_else_its_end(words):
    def read(length):
        windows = cut_windows(question("Mira won.", text="so " * length + "who won"), words, WindowConfig())
        return windows.questions[0].tolist()

    assert len(read(370)) == 372
    with pytest.warns(UserWarning, match="only their end is read: 'q'"):
        assert read(500)[-3:] == ["so", "who", "won"]


def test_an_absent_answer_does_not_train(words):
    data = qa.Dataset([qa.Example("q", "", "Who?", "Mira won.", (qa.Gold("Tom", None),))])
    assert not cut_windows(data, words, WindowConfig()).trainable.any()


def test_a_span_never_ends_before_it_starts(words):
    data = question("a b c")
    logits = torch.tensor([[[-9, -9], [1, 6], [0, 0], [5, 1]]])
    assert predict(data, cut_windows(data, words, WindowConfig()), logits).spans["q"][0] == ("a", 0, 1, 7)


def test_the_margin_takes_the_lowest_null_of_any_window(words):
    data = question("a b c d e f g h")
    windows = cut_windows(data, words, WindowConfig(window=8, overlap=0))
    logits = torch.full((2, 7, 2), -9.0)
    logits[0, 0], logits[0, 1], logits[1, 0], logits[1, 2] = 4.5, 0.5, 0, 3
    predictions = predict(data, windows, logits)
    assert (predictions.answers(), predictions.margins) == ({"q": "h"}, {"q": -6})


@pytest.mark.parametrize("context", ["", " \n "])
def test_an_empty_context_abstains(embedder, context):
    predictions = through_labels(question(context), embedder)
    assert (predictions.spans, predictions.margins) == ({"q": ()}, {"q": NO_SPAN_MARGIN})
    assert predictions.at(np.inf).answers() == {"q": ""}


@given(st.integers(1, 30), st.none() | st.integers(1, 8), st.integers(0, 2**16))
def test_the_decoder_matches_a_search_of_all_spans(words, length, max_answer, seed):
    data = question(" ".join("x" * length))
    windows = cut_windows(data, words, WindowConfig(window=12, overlap=4))
    logits = torch.randn(len(windows), 11, 2, generator=torch.Generator().manual_seed(seed))
    best = {}
    for scores, first, size in zip(logits, windows.first, windows.size, strict=True):
        for start in range(size):
            for end in range(start, min(size, start + (max_answer or size))):
                place = (2 * (first + start), 2 * (first + end) + 1)
                best[place] = max(best.get(place, -np.inf), float(scores[1 + start, 0] + scores[1 + end, 1]))
    found = predict(data, windows, logits, max_answer).spans["q"]
    assert [(span.start, span.end) for span in found] == sorted(best, key=best.get, reverse=True)[:5]
