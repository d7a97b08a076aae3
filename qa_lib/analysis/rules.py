"""When two answers are the same: each language's established rule."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from qa_lib.data.languages import UNSPACED

ASCII_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
ARTICLES = {
    "en": re.compile(r"\b(?:a|an|the)\b"),
    # MLQA (Lewis et al., 2020), which also covers Hindi and Chinese
    "de": re.compile(r"\b(?:ein(?:e[mnrs]?)?|d(?:e[mnrs]|ie|as))\b"),
    "es": re.compile(r"\b(?:un|unas?|unos|el|las?|los)\b"),
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
    "ar": re.compile("ال"),
}
KOREAN_BRACKETS = re.compile("['\"‘’()<>〈〉《》]")
CHINESE_CHARACTER = re.compile("([\u4e00-\u9fa5])")


def rule_name(language: str) -> str:
    if language in ("en", "ko"):
        return {"en": "SQuAD's English rule", "ko": "KorQuAD's Korean rule"}[language]
    if language in (*ARTICLES, "hi", "zh"):
        return f"MLQA's rule for {language}"
    return f"the general rule for {language}, by {'characters' if language in UNSPACED else 'words'}"


@lru_cache(2**17)
def normalise(text: str, language: str = "en") -> str:
    """Two answers are an exact match when this makes them equal."""
    if language == "en":
        return " ".join(ARTICLES["en"].sub(" ", ASCII_PUNCTUATION.sub("", text.lower())).split())
    text = unicodedata.normalize("NFC", text).lower()
    if language == "ko":
        return " ".join(ASCII_PUNCTUATION.sub("", KOREAN_BRACKETS.sub(" ", text)).split())
    text = "".join(letter for letter in text if not _is_punctuation(letter))
    if language in ARTICLES:
        text = ARTICLES[language].sub(" ", text)
    elif language in UNSPACED:
        text = CHINESE_CHARACTER.sub(r" \1 ", text) if language == "zh" else " ".join(text)
    return " ".join(text.split())


def overlap_f1(predicted: str, gold: str, language: str = "en") -> float:
    """The token F1 of two normalised texts."""
    if predicted == gold:
        return 1.0
    ours, theirs = _tokens(predicted, language), _tokens(gold, language)
    if set(theirs).isdisjoint(ours):  # most misses; counting is the slow part
        return 0.0
    shared = (Counter(ours) & Counter(theirs)).total()
    return 2 * shared / (len(ours) + len(theirs))


def _tokens(text: str, language: str) -> Sequence[str]:
    return (
        text.replace(" ", "") if language == "ko" else text.split()
    )  # syllables, so a particle costs little


@lru_cache(4096)
def _is_punctuation(letter: str) -> bool:
    return letter in string.punctuation or unicodedata.category(letter).startswith("P")
