"""A run is a folder, named after all that decides its result. A finished one opens without torch."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qa_lib.analysis.predictions import Predictions, Span
from qa_lib.config import WORD_LEVEL, Config, configure
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.folders import current, open_folder, stored_folder
from qa_lib.storage import cache_dir, sha256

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
    """A finished run. One published without text needs the `data` that it predicted."""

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
        table = pq.read_table(self.folder / "predictions.parquet").to_pydict()
        if "text" not in table:
            if self._data is None or self._data.digest != self.provenance["dev_digest"]:
                raise InputError(
                    f"{self.folder} holds offsets into {self.provenance['dev']}: it needs that file."
                )
            places = zip(self._data, table["start"], table["end"], strict=True)
            table["id"] = self._data.ids
            table["text"] = [[e.context[a:b] for a, b in zip(*ends, strict=True)] for e, *ends in places]
        rows = zip(table["id"], *(table[column] for column in Span._fields), strict=True)
        spans = {key: tuple(map(Span, *columns)) for key, *columns in rows}
        return Predictions(spans, dict(zip(table["id"], table["margin"], strict=True)))

    @cached_property
    def reader(self) -> "Reader":
        from qa_lib.models.reader import Reader

        return Reader.load(self, device=self.config.training.device)

    def export(self, folder: Path, **facts: Any) -> None:
        """A copy to share: without weights, the data's text or local paths. `facts` join its provenance."""
        config = {
            name: Path(x).name if _is_local(name, x) else x for name, x in self.config.portable().items()
        }
        with stored_folder(folder, "run", {"config": config, "provenance": self.provenance | facts}) as draft:
            (draft / "history.json").write_bytes((self.folder / "history.json").read_bytes())
            table = pq.read_table(self.folder / "predictions.parquet", columns=SHARED)
            pq.write_table(table, draft / "predictions.parquet", **COMPACT)


def write_results(folder: Path, predictions: Predictions, history: list[dict]) -> None:
    assert predictions.margins is not None
    table: dict[str, list] = {"id": list(predictions.spans), "margin": list(predictions.margins.values())}
    for index, column in enumerate(Span._fields):
        table[column] = [[span[index] for span in spans] for spans in predictions.spans.values()]
    pq.write_table(pa.table(table, SCHEMA), folder / "predictions.parquet")
    (folder / "history.json").write_text(json.dumps(history, indent=1) + "\n")


def train(
    config: Config,
    train_data: Dataset,
    dev_data: Dataset,
    *,
    watcher: Callable[[list[dict]], None] | None = None,
    cache: Path | None = None,
) -> Run:
    """The run for these settings and data: reused if finished, resumed if interrupted, trained otherwise."""
    folder = (cache or cache_dir()) / "runs" / run_key(config, train_data, dev_data)
    if shared := len(set(train_data.passages) & set(dev_data.passages)):
        warnings.warn(
            f"{shared:,} passage(s) of the dev data ({dev_data.name}) are in the training data too "
            f"({train_data.name}), so the scores will flatter. data.split() gives parts that share none.",
            stacklevel=2,
        )
    in_a_group = int(os.environ.get("WORLD_SIZE", 1)) > 1  # whose processes must decide together
    if in_a_group or not folder.exists():
        from qa_lib.training.trainer import make_run

        make_run(folder, config, train_data, dev_data, watcher)
    run = Run(folder)
    run.config = run.config.but(device=config.training.device)
    return run


def run_key(config: Config, train_data: Dataset, dev_data: Dataset) -> str:
    if not isinstance(config, Config):
        raise InputError(f"Training needs a configuration from qa.configure, not a {type(config).__name__}.")
    for data in (train_data, dev_data):
        if not isinstance(data, Dataset):
            raise InputError(f"Training needs data from qa.load_squad, not a {type(data).__name__}.")
        data.require_labels()
    settings = {
        name: _content(Path(x).expanduser()) if _is_local(name, x) else x
        for name, x in config.portable().items()
    }
    identity = json.dumps([RECIPE, settings, train_data.digest, dev_data.digest], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:20]


def _is_local(setting: str, value: Any) -> bool:
    names_a_source = setting in ("embedder", "vectors", "start_from") and value not in (
        None,
        "train",
        *WORD_LEVEL,
    )
    return names_a_source and Path(value).expanduser().exists()


def _content(path: Path) -> list[str]:
    """Local weights count by what they hold, not by where they are."""
    path = current(path / "reader" if (path / "run.json").exists() else path)
    files = [file for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path]) if file.is_file()]
    return [
        _checksum(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns, file.stat().st_mtime_ns)
        for file in files
    ]


@cache
def _checksum(path: Path, *version: int) -> str:
    return sha256(path)
