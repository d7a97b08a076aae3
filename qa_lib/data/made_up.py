"""Unanswerable twins of answerable questions, made by rule, from which a reader learns when to abstain."""

import random
import re

from qa_lib.data.dataset import Dataset, Example

SENTENCE = re.compile(r".+?(?:[.!?]\s+|[。！？।\n]\s*|\Z)", re.DOTALL)
AUXILIARY = re.compile(
    r"\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b(?!['’]| not\b)"
)
ENTITIES = (re.compile(r"(?<=\w )[A-Z]\w+(?: [A-Z]\w+)*"), re.compile(r"\b\d+\b"))  # names, and numbers


def with_made_up(data: Dataset, share: float, seed: int) -> Dataset:
    """`data`, followed by a twin for about this share of its answerable questions."""
    chance, twins = random.Random(seed), []
    for example in data:
        if example.answers and chance.random() < share:
            options = [*_without_answer(example), *_negated(example), *_swapped(example, chance)]
            if options:
                twins.append(chance.choice(options)._replace(id=f"{example.id} (made up)", answers=()))
    return Dataset([*data, *twins], data.name, language=data.language)


def _without_answer(example: Example) -> list[Example]:
    """The passage loses each sentence that holds a part of an answer."""
    context = example.context
    spans = [each.span() for gold in example.answers for each in re.finditer(re.escape(gold.text), context)]
    rest = "".join(
        sentence[0]
        for sentence in SENTENCE.finditer(context)
        if not any(start < sentence.end() and sentence.start() < end for start, end in spans)
    )
    return [example._replace(context=rest)] if spans and rest.strip() else []


def _negated(example: Example) -> list[Example]:
    question, found = AUXILIARY.subn(r"\g<0> not", example.question, count=1)
    return [example._replace(question=question)] if found else []


def _swapped(example: Example, chance: random.Random) -> list[Example]:
    """A name or a number of the question becomes another of the passage."""
    question = example.question
    for pattern in ENTITIES:
        if (own := pattern.search(question)) and (
            others := [each for each in pattern.findall(example.context) if each not in question]
        ):
            swapped = question[: own.start()] + chance.choice(others) + question[own.end() :]
            return [example._replace(question=swapped)]
    return []
