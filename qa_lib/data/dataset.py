"""Questions with their passages and gold answers."""

import hashlib
import json
import random
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from qa_lib.data.languages import checked_language, find_language
from qa_lib.data.saving import save_squad
from qa_lib.errors import InputError, some

LONGEST_TEXT = 10_000_000  # characters; three times War and Peace
# The half of SQuAD's dev set that both reports call "dev".
SELECT_ARTICLES = frozenset(
    {
        *("1973_oil_crisis", "Computational_complexity_theory", "European_Union_law", "Force"),
        *("French_and_Indian_War", "Harvard_University", "Huguenot", "Immune_system", "Imperialism"),
        *("Islamism", "Normans", "Packet_switching", "Scottish_Parliament", "Steam_engine", "Warsaw"),
        "Yuan_dynasty",
    }
)


def plain_spelling(text: str) -> str:
    """One spelling for all copies of a text that differ in white space or Unicode form."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


class Gold(NamedTuple):
    text: str
    start: int | None  # None when the text isn't in the context: it scores, but doesn't train


class Example(NamedTuple):
    id: str
    title: str
    question: str
    context: str
    answers: tuple[Gold, ...] = ()  # empty when the question is unanswerable


class Passage(NamedTuple):
    """A stretch of a document."""

    source: str  # the file's path inside its folder
    start: int
    end: int


class Origin(NamedTuple):
    """What a data set, and each part of it, remembers of its file."""

    numbered: Mapping[str, Example] = {}  # questions without an id, as release 0.1.0 named them
    unannotated: tuple[str, ...] = ()  # the ids of tasks that were left out
    unread: tuple[str, ...] = ()  # an unlabelled file's other fields
    labelled: frozenset[str] = frozenset()  # those of an unlabelled data set that do have labels
    # If the questions are about `Documents`, those are searched, and a context only shows where an answer is.
    documents: Any = None
    named: Mapping[str, str] = {}  # by id, the one file to search


class Dataset:
    """An ordered collection of examples with unique ids."""

    def __init__(
        self,
        examples: Iterable[Example],
        name: str = "data",
        labelled: bool = True,
        moved: int = 0,
        *,
        language: str | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.examples = tuple(examples)
        self.name = name
        self.labelled = labelled
        self.moved = moved  # how many answers had their offset repaired when the file was read
        self.origin = origin or Origin()
        self._language = None if language is None else checked_language(language)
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

    def __add__(self, other: "Dataset") -> "Dataset":
        """Both together. If only one has labels, they serve for training with a teacher."""
        if self.origin.documents or other.origin.documents:
            raise InputError("Questions about documents can't be added to others. Put them in one file.")
        name, labelled = f"{self.name} + {other.name}", self.labelled and other.labelled
        origin = Origin(labelled=self.labelled_ids | other.labelled_ids)
        return Dataset([*self, *other], name, labelled, language=self.language, origin=origin)

    @property
    def labelled_ids(self) -> frozenset[str]:
        return frozenset(self.ids) if self.labelled else self.origin.labelled

    def __repr__(self) -> str:
        size = f"{len(self):,} {'' if self.labelled else 'unlabelled '}questions"
        repairs = f"; {self.moved:,} answers moved, {self.absent:,} absent"
        return f"<Dataset {self.name}: {size}{repairs if self.moved or self.absent else ''}>"

    @cached_property
    def absent(self) -> int:
        """How many answers don't occur in their context."""
        return sum(answer.start is None for example in self for answer in example.answers)

    @cached_property
    def language(self) -> str:
        """As given, or found from fifty questions and their passages. It decides how answers are scored."""
        sample = self.examples[:: max(1, len(self) // 50)]
        texts = dict.fromkeys(text for example in sample for text in (example.context, example.question))
        return self._language or find_language(list(texts))

    @property
    def files(self) -> dict[str, str]:
        """For questions about documents, the file that each names, or "" for one that names none."""
        documents, named = self.origin.documents, self.origin.named
        return {key: named.get(key, "") for key in self.ids} if documents else {}

    def require_labels(self) -> None:
        if not self.examples:
            raise InputError(f"{self.name} has no questions.")
        if not self.labelled:
            unread = self.origin.unread
            advice = f" If they are in {some(unread)}, rename that column to 'answer'." if unread else ""
            raise InputError(
                f"{self.name} has no answers: it can be predicted, but not scored or trained on.{advice}"
            )

    def save(self, path: str | Path) -> Path:
        """Write SQuAD JSON. The only file that it replaces is one that an earlier save wrote."""
        save_squad(path := Path(path).expanduser(), self)
        return path

    def subset(self, ids: Iterable[str]) -> "Dataset":
        """The questions with these ids, in this data set's order."""
        wanted = set(map(str, ids))
        if missing := sorted(wanted.difference(self.ids)):
            raise InputError(f"{self.name} lacks {len(missing)} of these ids: {some(missing)}.")
        kept = (example for example in self if example.id in wanted)
        return Dataset(kept, self.name, self.labelled, language=self.language, origin=self.origin)

    def sample(self, size: int | None, seed: int = 0) -> "Dataset":
        """At most `size` questions. With one seed, a smaller sample is part of a larger one."""
        if size is None or size >= len(self):
            return self
        return self.subset(random.Random(seed).sample(self.ids, len(self))[:size])

    @cached_property
    def passages(self) -> list[str]:
        """Each question's context, in its plain spelling."""
        spellings = {context: plain_spelling(context) for context in {example.context for example in self}}
        return [spellings[example.context] for example in self]

    @cached_property
    def articles(self) -> list[str]:
        """Each question's unit of independence, which joins all that share a title or a passage.

        It is named by a title, or else by its passage. If all would be one unit, each passage is its own,
        or each title where there is one passage only.
        """
        joined: dict[str, str] = {}

        def unit(name: str) -> str:
            while name in joined:
                joined[name] = joined.get(joined[name], joined[name])  # halves the way for next time
                name = joined[name]
            return name

        for title, passage in dict.fromkeys(zip((each.title for each in self), self.passages, strict=True)):
            if title and unit(title) != unit(passage):
                joined[unit(passage)] = unit(title)
        units = list(map(unit, self.passages))
        titles = [example.title for example in self]
        return next((each for each in (units, self.passages, titles) if len(set(each)) > 1), units)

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
            fields = [key, title, question, context != previous and context, answers]
            digest.update(json.dumps(fields, default=int).encode())  # an offset may be numpy's
            previous = context
        return digest.hexdigest()
