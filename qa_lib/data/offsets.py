"""Find a gold answer in its passage, which is never altered."""

import re
import unicodedata
from collections.abc import Iterator

from qa_lib.data.dataset import Gold


def locate(context: str, text: str, start: int | None) -> Gold:
    """The answer at `start`, or else its nearest occurrence. Its `start` is None if there is none."""
    if start is None:
        text = text.strip()
    else:
        start = max(start, 0)
        if context.startswith(text, start) and not _cuts(context, start, start + len(text)):
            return Gold(text, start)
        places = [at for at in (start, _from_utf16(context, start)) if context.startswith(text, at)]
        if places:  # an offset that fits is trusted, even inside a word
            return Gold(text, min(places, key=lambda at: _cuts(context, at, at + len(text))))

    for pattern in _spellings(text):
        ranked = (
            (_cuts(context, *span), abs(span[0] - (start or 0)), span)
            for span in (match.span(1) for match in re.finditer(f"(?=({pattern}))", context))
        )
        cuts, _, (first, last) = min(ranked, default=(None, None, (0, 0)))
        # A phrase is itself even with a ragged edge, but "no" is no part of "noon".
        if cuts is not None and (cuts < 2 or len(text.split()) > 1):
            return Gold(context[first:last], first)
    return Gold(text, None)


def holds(text: str, answer: str) -> bool:
    return locate(text, answer, None).start is not None


def _from_utf16(context: str, start: int) -> int:
    """In code points, an offset that counts UTF-16 units, as a browser's does."""
    return len(context[:start].encode("utf-16-le", "replace")[: 2 * start].decode("utf-16-le", "ignore"))


def _spellings(text: str) -> Iterator[str]:
    """Patterns for the text as it is; then with other white space, letter case or Unicode form."""
    yield re.escape(text)
    forms = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")} | {text}
    yield "(?i:{})".format("|".join(r"\s+".join(map(re.escape, form.split())) for form in sorted(forms)))


def _cuts(context: str, start: int, end: int) -> int:
    """0 for whole words, 2 for part of a word or of a number, and 1 between the two, as 5 is in "5km".

    Scripts without letter case join words without blanks, so an answer may end anywhere in them.
    """
    edges = [context[at - 1 : at + 1] for at in (start, end) if 0 < at < len(context)]
    if any(edge.isdigit() or all(letter.lower() != letter.upper() for letter in edge) for edge in edges):
        return 2
    return int(any(edge.isalnum() for edge in edges))
