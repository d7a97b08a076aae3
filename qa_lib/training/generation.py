"""Questions that a small language model writes about passages. They have no labels."""

import hashlib
import json
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any

from qa_lib.config import checked_device, typed
from qa_lib.data.dataset import Dataset, Example
from qa_lib.data.languages import find_language
from qa_lib.data.made_up import SENTENCE
from qa_lib.errors import InputError
from qa_lib.progress import progress_of
from qa_lib.storage import atomic, cache_dir
from qa_lib.training.runs import content_of

GENERATOR = "google/flan-t5-small"
PROMPT = "{text}\n\nGenerate a question about the topic of this text and answer it from the text. Question:"
BATCH = 64  # each has its own seed and file, so a stopped job goes on, and a larger one extends a smaller
ELSEWHERE = 0.25  # the share that is asked of a neighbouring passage, which will seldom answer it
MOST = 10_000_000


def generate_questions(
    texts: Dataset | Mapping[str, str],
    size: int,
    seed: int = 0,
    generator: str = GENERATOR,
    device: str = "auto",
) -> Dataset:
    """`size` different questions on the passages of documents or of a data set. They are stored."""
    size, seed, generator = (
        typed("size", size, int),
        typed("seed", seed, int),
        typed("generator", generator, str),
    )
    if not 1 <= size <= MOST:
        raise InputError(f"size must be between 1 and {MOST:,}, not {size}.")
    passages = _passages(texts)
    language = find_language([text for _, text in passages[:: max(1, len(passages) // 50)]])
    if language != "en" and generator == GENERATOR:
        raise InputError(
            f"{GENERATOR} writes English, and these texts are in {language!r}. Name another generator."
        )
    identity = json.dumps([PROMPT, BATCH, content_of("embedder", generator), seed, passages])
    key = hashlib.sha256(identity.encode()).hexdigest()[:12]
    writer = cache(lambda: _writer(generator, checked_device(device)))
    found: dict[tuple[str, str], Example] = {}
    written = _written(passages, seed, cache_dir() / "generated" / key, writer)
    with progress_of("writing questions", total=size) as bar:
        for number, (question, (title, context)) in enumerate(islice(written, 4 * size + BATCH)):
            if question and (question.casefold(), context) not in found:
                found[question.casefold(), context] = Example(f"{key}-{number}", title, question, context)
                bar.update()
            if len(found) == size:
                break
    if len(found) < size:
        warnings.warn(f"These texts gave only {len(found):,} different questions of {size:,}.", stacklevel=2)
    return Dataset(found.values(), "generated questions", labelled=False, language=language)


def _passages(texts: Any) -> list[tuple[str, str]]:
    """Each one's title and text, with neighbours side by side."""
    from qa_lib.data.ranking import passages_of

    if not isinstance(texts, Dataset | Mapping):
        raise InputError(f"Questions are written for documents or a Dataset, not a {type(texts).__name__}.")
    wholes = (
        texts.items() if isinstance(texts, Mapping) else dict.fromkeys((x.title, x.context) for x in texts)
    )
    cut = ((title, text[start:end]) for title, text in wholes for _, start, end in passages_of(title, text))
    if not (passages := [each for each in dict.fromkeys(cut) if each[1].strip()]):
        raise InputError("There is no text to write questions for.")
    return passages


def _written(
    passages: list[tuple[str, str]], seed: int, folder: Path, writer: Callable[[], Any]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Endless questions, each with the passage to ask it of. One sentence is all that the generator sees."""
    order = random.Random(seed).sample(range(len(passages)), len(passages))
    for batch in count():
        chance = random.Random(f"{seed} {batch}")
        places = [order[number % len(order)] for number in range(batch * BATCH, (batch + 1) * BATCH)]
        sentences = [SENTENCE.findall(passages[place][1]) for place in places]
        prompts = [
            PROMPT.format(text=chance.choices(each, list(map(len, each)))[0].strip()) for each in sentences
        ]
        if not (path := folder / f"{batch}.json").exists():
            questions = writer()(prompts, random.Random(f"{seed} {batch} words").getrandbits(32))
            with atomic(path) as draft:
                draft.write_text(json.dumps(questions))
        for question, place in zip(json.loads(path.read_bytes()), places, strict=True):
            step = chance.choice((-1, 1)) * (chance.random() < ELSEWHERE)
            yield question, passages[(place + step) % len(passages)]


def _writer(name: str, device: str) -> Callable[[list[str], int], list[str]]:
    from qa_lib.models.writer import Writer  # which imports torch

    return Writer(name, device)
