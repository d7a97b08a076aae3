"""Us against the peers, each in its own process, on the same questions, from text to result.

python -m tests.benchmarks.race --data DIR [--vectors FILE] [--random] [--fp32] [WORK ...]
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import torch

import qa_lib as qa
from qa_lib.data.downloads import squad_file
from qa_lib.models.hardware import device_name, find_device, uses_bf16
from tests.benchmarks import sides

ON_CPU = {  # questions in a round, and the sides
    "train-minilm": (192, ["default", "tuned, sdpa", "tuned, eager", "ours", "ours, dropout 0.1"]),
    "train-bert": (72, ["default", "tuned, sdpa", "tuned, eager", "ours", "ours, dropout 0.1"]),
    "train-call": (480, ["tuned, sdpa", "ours"]),
    "train-bidaf": (512, ["course", "ours"]),
    "predict": (48, ["default", "tuned, sdpa", "onnxruntime", "openvino", "ours", "ours, exported"]),
    "predict-int8": (48, ["onnxruntime, int8", "openvino, int8", "ours, int8", "ours, exported, int8"]),
    "elmo": (192, ["allennlp", "ours"]),
}
ON_GPU = {
    "train-minilm": (9600, ["tuned, sdpa", "tuned, compiled", "ours", "ours, dropout 0.1"]),
    "train-bert": (9600, ["tuned, sdpa", "tuned, compiled", "ours", "ours, dropout 0.1"]),
    "train-bidaf": (9600, ["course", "ours"]),
    "predict": (9600, ["tuned, sdpa", "tuned, compiled", "ours"]),
}
WORK = ON_GPU if torch.cuda.is_available() else ON_CPU


def start(work, options):
    """Each side's process, once it has been told to warm up."""
    size, names = WORK[work]
    size //= 1 if options.bf16 or work in ("train-call", "train-bidaf") else 2  # fp32 is much slower
    processes = {side: ProcessPoolExecutor(1, get_context("spawn")) for side in names}
    return {
        side: (each, each.submit(sides.warm_up, work, side, size, options))
        for side, each in processes.items()
    }


def finish(work, started, top):
    """The sides take turns, so that a slow minute of the machine's falls on all of them."""
    flop = next(filter(None, [warm.result() for _, warm in started.values()]), 0)
    rounds = [
        {side: process.submit(sides.rate, number).result() for side, (process, _) in started.items()}
        for number in range(sides.ROUNDS)
    ]
    rates = {side: median(each[side] for each in rounds) for side in started}
    peer = max(rate for side, rate in rates.items() if not side.startswith("ours"))
    for side, (process, _) in started.items():
        with process:
            peak = process.submit(sides.peak_gb).result()
        rate, share = rates[side], f"{rates[side] * flop / top:.0%}" if flop else ""
        print(f"| {work} | {side} | {rate:,.2f} | {rate / peer:.2f} | {peak:.1f} | {share} |", flush=True)


def ceiling(bf16):
    """The best matrix product that we can find, in FLOP/s."""
    device = find_device()
    x, weight = (
        torch.randn(size, 3072).to(device, torch.bfloat16 if bf16 else torch.float32)
        for size in (16384 if device.type == "cuda" else 1024, 3072)
    )
    products = [lambda x: x @ weight.T]
    if device.type == "cpu":
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
        products.append(lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], ""))
        products += [] if bf16 else [lambda x: x.numpy() @ weight.numpy().T]
    return 2 * x.numel() * len(weight) / min(sides.timed(each, x) for each in products for _ in range(10))


def write_random_weights(options):
    import transformers as hf

    from tests.tiny import bert_tokenizer, write_vectors

    data = qa.load_squad(squad_file("train", options.data)).sample(10_000)
    texts = list({text for each in data for text in (each.question, each.context)})
    tokenizer = bert_tokenizer(texts, 30_000)
    small = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    for name, sizes in {"small": small, "base": {}}.items():
        for part in (tokenizer, hf.BertForQuestionAnswering(hf.BertConfig(**sizes))):
            part.save_pretrained(options.folder / name)
    write_vectors(options.folder / "vectors", texts, 50)
    options.vectors = options.folder / "vectors"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(WORK))
    parser.add_argument("--data")
    parser.add_argument("--vectors", default="glove-wiki-gigaword-50")
    parser.add_argument("--random", action="store_true", help="random weights, so that nothing is downloaded")
    parser.add_argument("--fp32", action="store_true", help="without bf16, on a machine that has it")
    options = parser.parse_args()
    options.bf16 = not options.fp32 and uses_bf16("auto", find_device())
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        if options.random:
            write_random_weights(options)
        top, precision = ceiling(options.bf16), "bf16" if options.bf16 else "fp32"
        print(f"{device_name(find_device())}; {precision} ceiling {top / 1e9:,.0f} GFLOP/s\n")
        print("| Work | Side | Questions/s | × best peer | Peak GB | Of the ceiling |")
        print("|---|---|--:|--:|--:|--:|")
        for work in options.work:
            if work == "elmo" and "ALLENNLP_PYTHON" not in os.environ:
                print("| elmo | not run: it needs ALLENNLP_PYTHON, which `make bench` sets |")
            else:
                finish(work, start(work, options), top)


if __name__ == "__main__":
    main()
