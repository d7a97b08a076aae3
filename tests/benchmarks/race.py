"""Us against the peers, each in its own process, on the same questions, from text to result.

python -m tests.benchmarks.race --data DIR [--vectors FILE] [--random] [WORK ...]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

import qa_lib as qa
from qa_lib.config import EmbedderConfig
from qa_lib.data.downloads import squad_file
from qa_lib.models.embedders.vectors import load_vectors
from qa_lib.models.embedders.words import WORD
from qa_lib.models.hardware import device_name, find_device
from qa_lib.models.model import Model

ROUNDS = 3  # timed, each on other questions, after a shorter one that warms up
CHECKPOINTS = {
    "train-minilm": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "train-bert": "google-bert/bert-base-uncased",
    "predict": "deepset/roberta-base-squad2",
}
TRANSFORMERS = ("default", "tuned, sdpa", "tuned, eager", "ours")
WORK = {  # questions in a round on a CPU, and the sides
    "train-minilm": (192, (*TRANSFORMERS, "ours, dropout 0.1")),
    "train-bert": (72, (*TRANSFORMERS, "ours, dropout 0.1")),
    "train-bidaf": (512, ("course", "ours")),
    "predict": (160, (*TRANSFORMERS, "ours, int8")),
    "elmo": (192, ("allennlp", "ours, fp32", "ours")),
}


def trainer(config, data):
    """Our training loop, as a function of the questions."""

    from qa_lib.training.group import Group
    from qa_lib.training.loop import fit

    model, folder = Model.create(config, data).to(find_device()), Path(tempfile.mkdtemp())
    return model, lambda part: fit(
        model, part, part.sample(1), Group(model.device), folder / part.digest, None
    )


def prepare(work, side, options, data):
    """The function to time, and our model if it is ours."""
    source = str(options.folder / work) if options.random else CHECKPOINTS.get(work)
    size = {"train-minilm": 16, "train-bert": 12, "train-bidaf": 64}.get(work)
    size = 48 if find_device().type == "cuda" and size and size < 48 else size  # report 2's batch
    once = {"epochs": 1, "batch_size": size, "monitor_questions": 1}
    if side.startswith("ours"):
        if work == "predict":
            reader = qa.Reader.load(source, precision="int8" if "int8" in side else "auto")
            return reader.model, reader.predict
        if work == "train-bidaf":
            return trainer(qa.configure("glove", "bidaf", vectors=options.vectors, **once), data)
        return trainer(qa.configure(source, transformer_dropout=0.1 * ("dropout" in side), **once), data)

    from tests.benchmarks import peers

    if work == "train-bidaf":
        return None, peers.train_bidaf(*load_vectors(EmbedderConfig("glove", str(options.vectors)), data))
    attention = side.partition(", ")[2] or None
    if work == "predict":
        return None, peers.predict_transformer(source, attention)
    return None, peers.train_transformer(source, size, attention)


def timed(function, argument):
    began = time.perf_counter()
    function(argument)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def time_elmo(side, parts, folder):
    """The published small architecture, on batches of 32 contexts of like length."""
    from qa_lib.models.embedders.bilm import BiLM
    from tests.tiny import SMALL_ELMO, write_elmo

    texts = [sorted((WORD.findall(each.context) for each in part), key=len) for part in parts]
    rounds = [[each[first : first + 32] for first in range(0, len(each), 32)] for each in texts]
    bilm = BiLM(SMALL_ELMO).requires_grad_(False).to(find_device())
    if side != "allennlp":
        with torch.autocast(find_device().type, torch.bfloat16, enabled=side == "ours"):
            return [timed(lambda batches: list(map(bilm, batches)), each) for each in rounds]
    write_elmo(bilm, folder)
    (folder / "texts.json").write_text(json.dumps(rounds))
    script = Path(__file__).parents[1] / "allennlp" / "reference.py"
    return list(
        map(float, subprocess.check_output([os.environ["ALLENNLP_PYTHON"], script, "timing", folder]).split())
    )


def measure(work, side, options):
    data = qa.load_squad(squad_file("train" if work.startswith("train") else "dev", options.data))
    size = WORK[work][0] * (10 if find_device().type == "cuda" else 1)
    size //= 6 if side == "default" else 1  # padded to one length, its rate doesn't depend on the questions
    ids = np.random.default_rng(0).permutation(data.ids)
    parts = [data.subset(ids[n * size : (n + 1) * size]) for n in range(1 + ROUNDS)]
    parts[0] = parts[0].sample(size // 4)
    result = {}
    if work == "elmo":
        seconds = time_elmo(side, parts, options.folder)
    else:
        model, function = prepare(work, side, options, data.subset(ids[: (1 + ROUNDS) * size]))
        seconds = [timed(function, part) for part in parts]
        if model:  # useful work: the products with weight matrices, at each real token
            weights = sum(
                x.numel() for name, x in model.named_parameters() if x.ndim == 2 and "embeddings" not in name
            )
            tokens = sum(model.cut(part).length.sum() for part in parts[1:]) / (ROUNDS * size)
            result["flop"] = (2 if work == "predict" else 6) * weights * tokens
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if side == "allennlp" else resource.RUSAGE_SELF)
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else usage.ru_maxrss * 1024
    return result | {"rate": size / median(seconds[1:]), "gb": peak / 1e9}


def ceiling():
    """The best bf16 matrix product that we can find, in FLOP/s."""
    device = find_device()
    x, weight = (
        torch.randn(size, 3072).to(device, torch.bfloat16)
        for size in (16384 if device.type == "cuda" else 2048, 3072)
    )
    products = [lambda x: x @ weight.T]
    if device.type == "cpu":
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
        products.append(lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], ""))
    return 2 * x.numel() * len(weight) / min(timed(product, x) for product in products for _ in range(20))


def write_random_weights(options):
    import transformers as hf

    from tests.tiny import bert_tokenizer, write_vectors

    data = qa.load_squad(squad_file("train", options.data)).sample(10_000)
    texts = list({text for each in data for text in (each.question, each.context)})
    tokenizer = bert_tokenizer(texts, 30_000)
    for work in CHECKPOINTS:
        small = (
            {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
            if "minilm" in work
            else {}
        )
        for part in (tokenizer, hf.BertForQuestionAnswering(hf.BertConfig(**small))):
            part.save_pretrained(options.folder / work)
    write_vectors(options.folder / "vectors", texts, 50)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(WORK))
    parser.add_argument("--data")
    parser.add_argument("--vectors", default="glove-wiki-gigaword-50")
    parser.add_argument("--random", action="store_true", help="random weights, so that nothing is downloaded")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        options.vectors = options.folder / "vectors" if options.random else options.vectors
        return print(json.dumps(measure(*options.one, options)))

    top = ceiling()
    print(f"{device_name(find_device())}; bf16 ceiling {top / 1e9:,.0f} GFLOP/s\n")
    print("| Work | Side | Questions/s | × best peer | Peak GB | Of the ceiling |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        if options.random:
            write_random_weights(options)
        for work in options.work:
            if work == "elmo" and "ALLENNLP_PYTHON" not in os.environ:
                print("| elmo | not run: it needs ALLENNLP_PYTHON, which `make bench` sets |")
                continue
            command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--folder", folder, "--one", work]
            found = {side: json.loads(subprocess.check_output([*command, side])) for side in WORK[work][1]}
            peer = max(each["rate"] for side, each in found.items() if not side.startswith("ours"))
            for side, each in found.items():
                share = f"{each['rate'] * flop / top:.0%}" if (flop := found["ours"].get("flop")) else ""
                figures = f"{each['rate']:.1f} | {each['rate'] / peer:.2f} | {each['gb']:.1f}"
                print(f"| {work} | {side} | {figures} | {share} |", flush=True)
    return None


if __name__ == "__main__":
    main()
