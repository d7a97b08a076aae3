"""Training and prediction speed of each embedder and head: readers.py DATA VECTORS [ROW ...]."""

import sys
import tempfile
from pathlib import Path
from typing import get_args

import qa_lib as qa
from qa_lib.config import Head
from qa_lib.data.downloads import squad_file
from qa_lib.models.embedders.bilm import BiLM
from qa_lib.study.parameters import Parameters
from qa_lib.study.profiles import row_named
from tests.benchmarks.sides import timed, trainer
from tests.tiny import SMALL_ELMO, write_elmo

ROWS = [
    *(
        f"glove + {head}"
        for head in ("linear", "conv", "bidaf", "bidaf + characters + features", "qanet", "aoa")
    ),
    "elmo + bidaf",
    *(f"minilm + {head}" for head in get_args(Head)),
    "minilm + linear + layer mix",
    "minilm + linear + frozen",
    *(f"{embedder} + linear" for embedder in ("bert", "gpt1", "gpt2")),
]

data = qa.load_squad(squad_file("train", sys.argv[1]))
print("| Reader | Trains, questions/s | Predicts, questions/s |\n|---|--:|--:|")
with tempfile.TemporaryDirectory() as elmo:
    write_elmo(BiLM(SMALL_ELMO), Path(elmo))
    for name in sys.argv[3:] or ROWS:
        part = data.sample({"glove": 512, "elmo": 256, "minilm": 128}.get(name.split()[0], 48))
        config = row_named(name, Parameters("cpu", glove=sys.argv[2], elmo=elmo, epochs=1))
        train, model = trainer(config.but(evaluations=1, monitor_questions=1), part, Path(elmo))
        train(part.sample(4))
        training, predicting = timed(train, part), timed(qa.Reader(model).predict, part)
        print(f"| {name} | {len(part) / training:.1f} | {len(part) / predicting:.0f} |", flush=True)
