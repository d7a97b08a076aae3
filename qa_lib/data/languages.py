"""The language of a data set, as an ISO 639 code such as "en"."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from qa_lib.errors import InputError

UNSPACED = frozenset({"zh", "ja", "th", "km", "lo", "my", "bo", "dz"})  # no blanks between words
COMMON_ENGLISH = frozenset({"the", "and", "what", "which", "who", "when", "where", "why", "how", "with"})
# Varieties that the library tells apart, but that share a rule. "zxx" is no language at all.
KIN = {"yue": "zh", "wuu": "zh", "ary": "ar", "arz": "ar", "pcm": "en", "zxx": "en"}
SURE = 0.5  # below this probability a text is taken for English, whose rule is SQuAD's own


def find_language(texts: Sequence[str]) -> str:
    sample = " ".join(text[:500] for text in texts)
    words = re.findall(r"\w+", sample.lower())
    # Plain English spares the second that the library takes to load.
    if not words or (sum(word in COMMON_ENGLISH for word in words) > len(words) / 25 and _is_latin(sample)):
        return "en"
    language, probability = _identifier().classify(sample.encode(errors="replace"))
    return KIN.get(language, language) if probability > SURE or not _is_latin(sample) else "en"


def checked_language(language: str) -> str:
    """The code, without a region such as the "-CN" of "zh-CN"."""
    code = re.split("[-_]", str(language).strip().lower())[0]
    if code != "en" and code not in (known := _identifier().labels):
        raise InputError(
            f"language must be a code, not {language!r}. Choose from: {', '.join(sorted(known))}."
        )
    return KIN.get(code, code)


def _is_latin(text: str) -> bool:
    return len(text.encode(errors="replace")) < 1.3 * len(text)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
