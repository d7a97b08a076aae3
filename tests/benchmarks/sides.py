"""One side of the race, in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import qa_lib as qa
from qa_lib.config import EmbedderConfig
from qa_lib.data.downloads import squad_file
from qa_lib.models.embedders.vectors import load_vectors
from qa_lib.models.embedders.words import WORD
from qa_lib.models.model import Model
from qa_lib.training.group import Group
from qa_lib.training.loop import fit

ROUNDS = 3  # timed, each on other questions, after a shorter one that warms up
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"
CHECKPOINTS = {"train-minilm": MINILM, "train-call": MINILM, "train-bert": "google-bert/bert-base-uncased"}
READER = "deepset/roberta-base-squad2"
ready = {}


def timed(function, argument):
    began = time.perf_counter()
    function(argument)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def trainer(config, data, folder):
    """Our training loop as a function of the questions, and its model."""
    model = Model.create(config, data).placed()

    def train(part):
        fit(model, part, part.sample(1), Group(model.device), Path(tempfile.mkdtemp(dir=folder)), None)

    return train, model


def ours(work, side, source, batch_size, options, data, folder):
    """The function to time, and the model behind it."""
    precision = "int8" if "int8" in side else "auto" if options.bf16 else "fp32"
    if "exported" in side:
        qa.Reader.load(source).export(folder, int8="int8" in side)
        return qa.Reader.load(folder).predict, None
    if work.startswith("predict"):
        reader = qa.Reader.load(source, precision=precision)
        return reader.predict, reader.model
    once = {"epochs": 1, "batch_size": batch_size, "monitor_questions": 1, "precision": precision}
    if work == "train-bidaf":
        config = qa.configure("glove", "bidaf", vectors=options.vectors, **once)
    else:
        config = qa.configure(source, transformer_dropout=0.1 * ("dropout" in side), **once)
    if work == "train-call":
        return lambda part: qa.train(config, part, qa.load_demo()[1].sample(1), cache=folder), None
    return trainer(config, data, folder)


def theirs(work, side, source, batch_size, options, data, folder):
    from tests.benchmarks import peers

    if work == "train-bidaf":
        return peers.train_bidaf(*load_vectors(EmbedderConfig("glove", str(options.vectors)), data)), None
    tuning, bf16 = side.partition(", ")[2], options.bf16 and side != "default"
    if side.startswith(("onnxruntime", "openvino")):
        from tests.benchmarks import runtimes

        return runtimes.predict(source, side, bf16, data, folder), None
    if work == "predict":
        return peers.predict_transformer(source, tuning, bf16), None
    trainer = partial(peers.train_transformer, source, batch_size, tuning, bf16)
    return (lambda part: trainer()(part, folder)) if work == "train-call" else trainer(), None


def elmo(side, options, folder):
    """Seconds for the published small architecture, on batches of 32 contexts of like length."""
    from qa_lib.models.embedders.bilm import BiLM
    from tests.tiny import SMALL_ELMO, write_elmo

    bilm = BiLM(SMALL_ELMO).requires_grad_(False)
    write_elmo(bilm, folder)

    def seconds(part):
        texts = sorted((WORD.findall(each.context) for each in part), key=len)
        batches = [texts[first : first + 32] for first in range(0, len(texts), 32)]
        if side == "ours":
            with torch.autocast("cpu", torch.bfloat16, enabled=options.bf16):
                return timed(lambda batches: list(map(bilm, batches)), batches)
        (folder / "texts.json").write_text(json.dumps([batches[:1], batches]))
        script = Path(__file__).parents[1] / "allennlp" / "reference.py"
        return float(
            subprocess.check_output([os.environ["ALLENNLP_PYTHON"], script, "timing", folder]).split()[1]
        )

    return seconds


def warm_up(work, side, size, options):
    """Returns a question's useful work, if it is known: the products with weights, at each real token."""
    sys.stdout = sys.stderr  # the peers' remarks stay out of the table
    on_gpu, folder = torch.cuda.is_available(), Path(tempfile.mkdtemp(dir=options.folder))
    data = qa.load_squad(squad_file("train" if work.startswith("train") or on_gpu else "dev", options.data))
    size //= 6 if side == "default" else 1  # padded to one length, its rate doesn't depend on the questions
    ids = np.random.default_rng(0).permutation(data.ids)[: (1 + ROUNDS) * size]
    first, *parts = map(data.subset, np.array_split(ids, 1 + ROUNDS))
    source = CHECKPOINTS.get(work, READER)
    if options.random:
        source = str(options.folder / ("small" if source == MINILM else "base"))
    batch_size = 64 if work == "train-bidaf" else 48 if on_gpu else 12 if work == "train-bert" else 16
    if work == "elmo":
        seconds, model = elmo(side, options, folder), None
    else:
        prepare = ours if side.startswith("ours") else theirs
        function, model = prepare(work, side, source, batch_size, options, data.subset(ids), folder)
        seconds = partial(timed, function)
    seconds(first.sample(size // 4))
    torch.cuda.empty_cache()  # the sides share the GPU
    ready.update(seconds=seconds, parts=parts)
    if model is None:
        return 0
    weights = sum(
        x.numel() for name, x in model.named_parameters() if x.ndim == 2 and "embeddings" not in name
    )
    tokens = np.mean([model.cut(part).length.sum() / len(part) for part in parts])
    return (6 if work.startswith("train") else 2) * weights * tokens


def rate(number):
    part = ready["parts"][number]
    seconds = ready["seconds"](part)
    torch.cuda.empty_cache()
    return len(part) / seconds


def peak_gb():
    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved() / 1e9
    return (
        max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        / 1e6
    )
