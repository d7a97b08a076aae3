"""Questions with their passages and gold answers."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from qa_lib.errors import InputError, some

# The half of SQuAD's dev set that both reports call "dev".
SELECT_ARTICLES = frozenset(
    {
        *("1973_oil_crisis", "Computational_complexity_theory", "European_Union_law", "Force"),
        *("French_and_Indian_War", "Harvard_University", "Huguenot", "Immune_system", "Imperialism"),
        *("Islamism", "Normans", "Packet_switching", "Scottish_Parliament", "Steam_engine", "Warsaw"),
        "Yuan_dynasty",
    }
)


class Gold(NamedTuple):
    text: str
    start: int | None  # None when the text isn't in the context: it scores, but doesn't train


class Example(NamedTuple):
    id: str
    title: str
    question: str
    context: str
    answers: tuple[Gold, ...] = ()  # empty when the question is unanswerable


class Dataset:
    """An ordered collection of examples with unique ids."""

    def __init__(
        self, examples: Iterable[Example], name: str = "data", labelled: bool = True, moved: int = 0
    ) -> None:
        self.examples = tuple(examples)
        self.name = name
        self.labelled = labelled
        self.moved = moved  # how many answers had their offset repaired when the file was read
        self.ids = [example.id for example in self.examples]
        if len(set(self.ids)) < len(self.ids):
            repeated = [key for key, count in Counter(self.ids).items() if count > 1]
            raise InputError(f"{name}: {len(repeated)} question id(s) are duplicates: {some(repeated)}.")

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def __getitem__(self, index: int) -> Example:
        return self.examples[index]

    def __repr__(self) -> str:
        size = f"{len(self):,} {'' if self.labelled else 'unlabelled '}questions"
        repairs = f"; {self.moved:,} answers moved, {self.absent:,} absent"
        return f"<Dataset {self.name}: {size}{repairs if self.moved or self.absent else ''}>"

    @cached_property
    def absent(self) -> int:
        """How many answers don't occur in their context."""
        return sum(answer.start is None for example in self for answer in example.answers)

    def require_labels(self) -> None:
        if not self.examples:
            raise InputError(f"{self.name} has no questions.")
        if not self.labelled:
            raise InputError(
                f"{self.name} has no answers: it can be predicted, but not scored or trained on."
            )

    def subset(self, ids: Iterable[str]) -> "Dataset":
        """The questions with these ids, in this data set's order."""
        wanted = set(map(str, ids))
        if missing := sorted(wanted.difference(self.ids)):
            raise InputError(f"{self.name} lacks {len(missing)} of these ids: {some(missing)}.")
        return Dataset((example for example in self if example.id in wanted), self.name, self.labelled)

    def sample(self, size: int | None, seed: int = 0) -> "Dataset":
        """At most `size` questions. With one seed, a smaller sample is part of a larger one."""
        if size is None or size >= len(self):
            return self
        return self.subset(random.Random(seed).sample(self.ids, len(self))[:size])

    @cached_property
    def articles(self) -> list[str]:
        """Each question's unit of independence: its title or, without several titles, its context."""
        titled = len({example.title for example in self}) > 1
        return [(titled and example.title) or example.context for example in self]

    def split(self, share: float = 0.5, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """The select and report parts, which share no article.

        SQuAD's dev set splits as in the reports. Otherwise the first gets about `share` of the questions.
        """
        sizes = Counter(self.articles)
        if len(sizes) < 2:
            raise InputError(f"{self.name} has one passage only, so no other can be held out.")
        chosen = set(SELECT_ARTICLES)
        if not chosen < sizes.keys() or share != 0.5:
            first, *others, _ = random.Random(seed).sample(sorted(sizes), len(sizes))
            chosen, taken = {first}, sizes[first]
            for article in others:
                if taken + sizes[article] / 2 <= share * len(self):
                    chosen.add(article)
                    taken += sizes[article]
        select = {key for key, article in zip(self.ids, self.articles, strict=True) if article in chosen}
        return self.subset(select), self.subset(set(self.ids) - select)

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever file it came from."""
        digest, previous = hashlib.sha256(), None
        for key, title, question, context, answers in self:
            digest.update(
                json.dumps([key, title, question, context != previous and context, answers]).encode()
            )
            previous = context
        return digest.hexdigest()
