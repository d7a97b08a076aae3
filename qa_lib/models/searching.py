"""Read the passages that a search has found, and merge each question's as its windows are merged."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qa_lib.analysis.predictions import NO_SPAN_MARGIN, Predictions, Search, Span
from qa_lib.data.dataset import Dataset, Example, Passage
from qa_lib.models.predictor import TOP_K, Predictor

DOUBT = 2.0  # as if a passage's odds of being the right one fell with the square of its rank
ONE_LINE = str.maketrans("\r\n\t\f", "    ")  # readers have learnt from running text

Ranked = Mapping[str, Sequence[Passage]]  # by question id, best first


class Reading(NamedTuple):
    spans: list[Span]  # with offsets in the whole file
    null: float


Readings = dict[tuple[str, Passage], Reading]


def read(model: Predictor, data: Dataset, ranked: Ranked, top_k: int = TOP_K) -> Readings:
    """What the model finds in each of each question's passages."""
    documents = data.origin.documents
    pairs = [(each, passage, documents.text(passage)) for each in data for passage in ranked[each.id]]
    examples = [
        Example(f"{each.id}, in {tuple(passage)}", "", each.question, text.translate(ONE_LINE))
        for each, passage, text in pairs
    ]
    found = model.predict(Dataset(examples, labelled=False), top_k, progress=len(examples) > 50)[0]
    assert found.margins is not None
    readings = {}
    for (each, passage, text), (key, *_) in zip(pairs, examples, strict=True):
        places: list = [span[1:] for span in found.spans[key]]
        spans = [Span(text[a:b], passage.start + a, passage.start + b, score) for a, b, score in places]
        readings[each.id, passage] = Reading(spans, found.margins[key] + (places[0][2] if places else 0))
    return readings


def merged(readings: Readings, ranked: Ranked, top_k: int = TOP_K) -> Predictions:
    """The best spans of any passage, and the lowest null score of all.

    A reader can't tell a passage that is about something else, so a span loses by its passage's rank.
    """
    spans, margins, searches = {}, {}, {}
    for key, passages in ranked.items():
        found = [
            (span._replace(score=(span.score or 0) - DOUBT * math.log(rank)), passage)
            for rank, passage in enumerate(passages, 1)
            for span in readings[key, passage].spans
        ]
        best: dict[tuple, tuple[Span, Passage]] = {}  # passages overlap, so a span may come twice
        for span, passage in sorted(found, key=lambda each: -(each[0].score or 0)):
            best.setdefault((passage.source, span.start, span.end), (span, passage))
        kept = list(best.values())[:top_k]
        spans[key] = tuple(span for span, _ in kept)
        searches[key] = Search(tuple(passages), tuple(passage for _, passage in kept))
        nulls = (readings[key, passage].null for passage in passages)
        margins[key] = min(nulls) - (kept[0][0].score or 0) if kept else NO_SPAN_MARGIN
    return Predictions(spans, margins, searches=searches)
