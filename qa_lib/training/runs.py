"""A run is a folder, named after all that decides its weights. A finished one opens without torch."""

import hashlib
import json
import os
from contextlib import nullcontext
from functools import cache, cached_property
from itertools import chain, islice, repeat
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qa_lib.analysis.predictions import Predictions, Span
from qa_lib.config import SETTINGS, WORD_LEVEL, Config, configure
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.folders import current, open_folder, stored_folder
from qa_lib.parts import patches
from qa_lib.storage import exclusive, sha256

if TYPE_CHECKING:
    from qa_lib.models.reader import Reader

RECIPE = 2  # raise it when a change of code changes what the same settings train
UNFINISHED = ".unfinished"  # the suffix of the folder that holds a run's checkpoint
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "margin": pa.float64(),
        "text": pa.list_(pa.string()),
        "start": pa.list_(pa.int32()),
        "end": pa.list_(pa.int32()),
        "score": pa.list_(pa.float32()),
    }
)
SHARED = ["margin", "start", "end", "score"]  # the dev data has the ids and the text
COMPACT = {"compression": "zstd", "use_dictionary": False, "use_byte_stream_split": True}


class Run:
    """A finished run. Its `predictions` are for `data`, or else for the dev data that it was trained with.

    One that was published without text needs that dev data.
    """

    origin = "reused"  # or "trained" or "resumed", by the call that returned it

    def __init__(self, folder: str | os.PathLike[str], data: Dataset | None = None) -> None:
        self.folder, self._data = current(Path(folder).expanduser().absolute()), data
        self._manifest = open_folder(self.folder, "run")
        self.config = configure(**self._manifest["config"])
        self.provenance: dict[str, Any] = self._manifest["provenance"]
        self.history = pd.DataFrame(json.loads((self.folder / "history.json").read_bytes()))

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.config.embedder.name} + {self.config.head.name}>"

    @cached_property
    def predictions(self) -> Predictions:
        return self._read(self.folder, None) if self._data is None else self.predict(self._data)

    def predict(self, data: Dataset) -> Predictions:
        """Predictions for any questions, at threshold 0. They are stored with the run, and reused."""
        if isinstance(data, Dataset) and data.origin.documents:  # whose files may have changed since
            return self.reader.predict(data)
        return self._read(self._predicted(data), data)

    def _predicted(self, data: Dataset) -> Path:
        if not isinstance(data, Dataset):
            raise InputError(f"predict needs a Dataset, as load_squad returns, not a {type(data).__name__}.")
        if data.digest == self.provenance["dev_digest"]:
            return self.folder
        if not (self.folder / "reader").exists():
            return self._refuse_others()
        folder = self.folder / "predicted" / data.digest[:20]
        with nullcontext() if folder.exists() else exclusive(folder):
            if not folder.exists():
                predictions = self.reader.predict(data)
                with stored_folder(folder, "predictions", {"data": Path(data.name).name}) as draft:
                    write_predictions(draft, predictions)
        open_folder(folder, "predictions")
        return folder

    def _refuse_others(self) -> NoReturn:
        raise InputError(
            f"{self.folder} has no weights, only offsets into {self.provenance['dev']}: it needs that file."
        )

    def _read(self, folder: Path, data: Dataset | None) -> Predictions:
        table = pq.read_table(folder / "predictions.parquet")
        counts = pc.list_value_length(table["start"]).to_pylist()
        flat = {
            name: pc.list_flatten(table[name]).to_numpy().tolist()
            for name in Span._fields
            if name in table.schema.names
        }
        if "text" not in flat:
            contexts = chain.from_iterable(
                map(repeat, (each.context for each in data or self._refuse_others()), counts)
            )
            flat["text"] = list(map(getitem, contexts, map(slice, flat["start"], flat["end"])))
        ids = data.ids if data else table["id"].to_pylist()
        found = map(Span, *(flat[name] for name in Span._fields))
        spans = {key: tuple(islice(found, count)) for key, count in zip(ids, counts, strict=True)}
        return Predictions(spans, dict(zip(ids, table["margin"].to_pylist(), strict=True)))

    @cached_property
    def reader(self) -> "Reader":
        from qa_lib.models.reader import Reader

        return Reader.load(self)

    def export(self, folder: Path, top_k: int | None = None, **facts: Any) -> None:
        """A copy to share: without weights, the data's text or local paths. `facts` join its provenance."""
        config = {
            name: Path(x).name if _is_local(name, x) else x for name, x in self.config.portable().items()
        }
        if self._data:
            facts |= {"dev": Path(self._data.name).name, "dev_digest": self._data.digest}
        source = self._predicted(self._data) if self._data else self.folder
        with stored_folder(folder, "run", {"config": config, "provenance": self.provenance | facts}) as draft:
            (draft / "history.json").write_bytes((self.folder / "history.json").read_bytes())
            table = pq.read_table(source / "predictions.parquet", columns=SHARED)
            spans = {name: pc.list_slice(table[name], 0, top_k) for name in SHARED[1:]}
            pq.write_table(
                pa.table({"margin": table["margin"], **spans}), draft / "predictions.parquet", **COMPACT
            )


def write_predictions(folder: Path, predictions: Predictions) -> None:
    assert predictions.margins is not None
    table: dict[str, list] = {"id": list(predictions.spans), "margin": list(predictions.margins.values())}
    for index, column in enumerate(Span._fields):
        table[column] = [[span[index] for span in spans] for spans in predictions.spans.values()]
    pq.write_table(pa.table(table, SCHEMA), folder / "predictions.parquet")


def run_key(config: Config, train_data: Dataset, lessons: Any = None) -> str:
    """Settings at their default are left out, so that one which is added later changes no key."""
    settings = {
        name: content_of(name, x)
        for name, x in config.portable().items()
        if name not in SETTINGS or x != SETTINGS[name].default
    }
    identity = json.dumps(
        [RECIPE, settings, train_data.digest, patches("qa_lib.models.heads"), *filter(None, [lessons])],
        sort_keys=True,
    )
    return hashlib.sha256(identity.encode()).hexdigest()[:20]


def _is_local(setting: str, value: Any) -> bool:
    names_a_source = setting in ("embedder", "vectors", "start_from") and isinstance(value, str)
    names_a_source = names_a_source and value not in ("train", *WORD_LEVEL)
    return names_a_source and Path(value).expanduser().exists()


def content_of(setting: str, value: Any) -> Any:
    """Local weights count by what they hold, not by where they are."""
    if not _is_local(setting, value):
        return value
    path = Path(value).expanduser()
    path = current(path / "reader" if (path / "run.json").exists() else path)
    files = [file for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path]) if file.is_file()]
    return [
        _checksum(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns, file.stat().st_mtime_ns)
        for file in files
    ]


@cache
def _checksum(path: Path, *version: int) -> str:
    return sha256(path)
