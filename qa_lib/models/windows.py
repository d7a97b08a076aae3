"""Cut each question's context into overlapping windows, so that no text is dropped."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from qa_lib.config import WindowConfig
from qa_lib.data.dataset import LONGEST_TEXT, Dataset, Example
from qa_lib.errors import InputError, some
from qa_lib.models.tokens import Packer, Tokens

TEXTS_AT_ONCE = 2000  # a tokenizer's own results take 30 times the memory of ours


@dataclass(frozen=True)
class Windows:
    questions: list[np.ndarray]  # token ids, for each example
    contexts: list[Tokens]  # for each example; those of one paragraph share theirs
    # One entry for each window, in the examples' order:
    example: np.ndarray
    first: np.ndarray  # its first token in the context
    size: np.ndarray  # its number of context tokens
    length: np.ndarray  # of the sequence that the embedder reads
    labels: np.ndarray  # [N, 2]: the answer's first and last positions, counted from 1; 0 is "no answer"
    trainable: np.ndarray  # False where "no answer" would be a wrong label, and there is no other
    soft: dict[str, np.ndarray] | None = None  # a teacher's `labels`, [N, K, 2], and their `shares`, [N, K]

    def __len__(self) -> int:
        return len(self.example)

    def tokens(self, rows: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The question's and the context's token ids in each of these windows."""
        places = zip(self.example[rows], self.first[rows], self.size[rows], strict=True)
        contexts = [self.contexts[example].ids[first : first + size] for example, first, size in places]
        return [self.questions[example] for example in self.example[rows]], contexts

    def blank(self, rows: np.ndarray, width: int) -> np.ndarray:
        """[B, width]: the positions that hold padding or white space, where no span starts or ends."""
        blank = np.ones((len(rows), width), bool)
        for target, row in zip(blank, rows, strict=True):
            offsets = self.contexts[self.example[row]].offsets[self.first[row] :][: self.size[row]]
            target[: len(offsets)] = offsets[:, 0] == offsets[:, 1]
        return blank

    def batches(self, rows: np.ndarray, tokens: int, pads: bool = True) -> list[np.ndarray]:
        """These windows, longest first, in batches of like length and at most `tokens` tokens."""
        rows = rows[np.argsort(-self.length[rows], kind="stable")]
        batches = []
        while len(rows):
            count = max(1, tokens // max(1, self.length[rows[0]]))
            if not pads:
                count = int((self.length[rows[:count]] == self.length[rows[0]]).sum())
            batches.append(rows[:count])
            rows = rows[count:]
        return batches


def cut_windows(data: Dataset, embedder: Packer, config: WindowConfig) -> Windows:
    for each in data:
        _check(each)
    budget = min(config.window, embedder.longest) - embedder.special_tokens
    asked = _tokenize_once(embedder, ["?", *(example.question for example in data)])
    passages = _tokenize_once(embedder, (example.context for example in data))
    contexts = [passages[example.context] for example in data]
    context_size = np.array([len(tokens.ids) for tokens in contexts], int)

    # Heads attend to the question, so it needs a token even when the tokenizer finds none.
    whole = [ids if len(ids := asked[example.question].ids) else asked["?"].ids for example in data]
    caps = budget - np.clip(
        context_size, 1, max(1, budget // 4)
    )  # the context keeps a quarter, if it needs that
    if config.max_question:
        caps[:] = min(config.max_question, budget // 2)
    if cut := [key for key, ids, cap in zip(data.ids, whole, caps, strict=True) if len(ids) > cap]:
        limit = "max_question" if config.max_question else "window"
        message = (
            f"{len(cut):,} question(s) are too long for the setting {limit!r}, so only their end is read"
        )
        warnings.warn(f"{message}: {some(cut)}.", stacklevel=1)
    questions = [ids[-cap:] for ids, cap in zip(whole, caps, strict=True)]

    question_size = np.array([len(ids) for ids in questions], int)
    room = budget - question_size
    step = room - np.minimum(config.overlap, room // 2)
    counts = 1 + np.maximum(0, -((room - context_size) // step))
    example = np.repeat(np.arange(len(data)), counts)
    first = (np.arange(len(example)) - (counts.cumsum() - counts)[example]) * step[example]
    size = np.minimum(room[example], context_size[example] - first)
    length = size + (question_size[example] + embedder.special_tokens) * embedder.joint

    labels, trainable = labels_of(data, contexts, example, first, size)
    return Windows(questions, contexts, example, first, size, length, labels, trainable)


def labels_of(
    data: Iterable[Example], contexts: list[Tokens], owner: np.ndarray, first: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each window learns the first gold answer that it holds whole, or else "no answer".

    That would be false beside a part of an answer that no window holds, or if none holds any answer.
    """
    counts, end = np.bincount(owner), first + size
    labels, trainable = np.zeros((len(first), 2), int), np.ones(len(first), bool)
    for example, tokens, stop, count in zip(
        data, contexts, counts.cumsum().tolist(), counts.tolist(), strict=True
    ):
        own, answered = slice(stop - count, stop), not example.answers
        for start, last in _answer_tokens(example, tokens):
            if count == 1:  # as most are
                labels[own], answered = (start + 1, last + 1), True
                break
            holds = (first[own] <= start) & (last < end[own])
            fresh = holds & (labels[own, 0] == 0)
            labels[own][fresh] = np.array([start, last]) + 1 - first[own][fresh, None]
            answered = answered or bool(holds.any())
            if not holds.any():
                trainable[own] &= (last < first[own]) | (end[own] <= start)
        if not answered:
            trainable[own] = False
    return labels, trainable | (labels[:, 0] > 0)


def _check(example: Example) -> None:
    for part, text in (("question", example.question), ("context", example.context)):
        if not isinstance(text, str):
            raise InputError(
                f"The {part} of question {example.id!r} must be text, not {type(text).__name__}."
            )
        if len(text) > LONGEST_TEXT:
            raise InputError(
                f"The {part} of question {example.id!r} is over {LONGEST_TEXT:,} characters long."
            )


def _tokenize_once(embedder: Packer, texts: Iterable[str]) -> dict[str, Tokens]:
    tokens: dict[str, Tokens] = {}
    distinct = iter(dict.fromkeys(texts))
    while chunk := list(islice(distinct, TEXTS_AT_ONCE)):
        try:
            "".join(chunk).encode()
        except UnicodeEncodeError as error:
            near = error.object[max(0, error.start - 30) : error.end]
            raise InputError(
                f"A text holds half of a surrogate pair, which is no character: {near!r}."
            ) from error
        tokens.update(zip(chunk, embedder.tokenize(chunk), strict=True))
    return tokens


def _answer_tokens(example: Example, context: Tokens) -> Iterator[tuple[int, int]]:
    """The first and last token of each gold answer that has any."""
    for text, start in example.answers:
        if start is not None:
            first = context.offsets[:, 1].searchsorted(start + len(text) - len(text.lstrip()), "right")
            last = context.offsets[:, 0].searchsorted(start + len(text.rstrip())) - 1
            if first <= last:
                yield int(first), int(last)
