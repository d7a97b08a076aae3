"""Scores on questions that the project can't ship: a row for each system and question, without any text."""

import json
import zlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from qa_lib.analysis.comparisons import direction, interval
from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import Predictions, Search, Span
from qa_lib.data.dataset import Dataset, Example, Passage
from qa_lib.errors import InputError
from qa_lib.study.claims import VERDICTS, Finding


def rows_of(data: Dataset, systems: Mapping[str, Predictions]) -> pd.DataFrame:
    """Scores are in percent, and `f1` is at each system's own threshold."""
    tables = []
    for name, system in systems.items():
        scored = score(data, system)
        outcome = scored.at(system.threshold)
        best = [(system.spans[key] or [Span("", 0, 0, 0.0)])[0][1:] for key in data.ids]
        table = pd.DataFrame(best, columns=["start", "end", "score"]).assign(
            name=name,
            id=data.ids,
            checksum=list(map(_checksum, data)),
            article=pd.factorize(np.array(data.articles, object))[0],
            margin=scored.margin,
            threshold=system.threshold,
            search=[json.dumps(system.searches.get(key)) for key in data.ids],
            **{each: 100.0 * outcome[each] for each in ("answered", "exact", "f1")},
            span_f1=np.where(scored.answerable, 100 * scored.span_f1, np.nan),
        )
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _checksum(example: Example) -> int:
    """Another file may use the same ids."""
    return zlib.crc32(json.dumps([example.id, example.question, example.context]).encode())


def systems_in(rows: pd.DataFrame, data: Dataset) -> dict[str, Predictions]:
    """The predictions behind these rows, with their text from the same questions."""
    contexts = {each.id: each.context for each in data}
    if not (rows := rows[rows.checksum.isin(set(map(_checksum, data)))]).size:
        raise InputError(f"{data.name} has none of the questions that were measured.")
    systems = {}
    for name, own in rows.groupby("name", sort=False):
        spans, searches = {}, {}
        for row in own.itertuples():
            text = contexts[row.id]
            if stored := json.loads(row.search):
                searches[row.id] = search = Search(*(tuple(Passage(*x) for x in each) for each in stored))
                text = data.origin.documents[search.found_in[0].source] if search.found_in else ""
            spans[row.id] = (Span(text[row.start : row.end], row.start, row.end, row.score),) * bool(row.end)
        margins = dict(zip(own.id, own.margin, strict=True))
        systems[name] = Predictions(spans, margins, own.threshold.iloc[0], searches=searches)
    return systems


def gain_of(better: pd.DataFrame, worse: pd.DataFrame, figure: str, luck: float = 0.0) -> Finding:
    """Whether the first rows score more than the second, on the questions that they share.

    Several systems on one side are seeds of one row. `luck` is what other rows' seeds are known to differ by.
    """
    first, second = (each.groupby("id", sort=False)[[figure, "article"]].mean() for each in (better, worse))
    if (gains := (first[figure] - second[figure]).dropna()).empty:
        return Finding("not run")
    gain = interval(gains.to_numpy(), first.article[gains.index].tolist())
    seeds = [each.groupby("name")[figure].mean() for each in (better, worse)]
    luck, count = max(luck, *(float(np.ptp(each)) for each in seeds)), min(map(len, seeds))
    return Finding(VERDICTS[direction(gain, luck=luck)], gain, seeds=count * (count > 1), luck=luck)
