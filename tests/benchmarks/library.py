"""The work around the model, on the whole dev set and on large training sets: library.py DATA."""

import json
import re
import string
import subprocess
import sys
import time
from collections import Counter
from statistics import median

import numpy as np
import torch

import qa_lib as qa
from qa_lib.analysis import metrics, rules
from qa_lib.analysis.metrics import score
from qa_lib.data.downloads import squad_file
from qa_lib.models.decoding import Candidates, decode
from qa_lib.study.places import published_run


def seconds(function, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return median(times)


def plain_scores(data, answers):
    """The official formulas, one question at a time."""

    def tokens(text):
        bare = "".join(letter for letter in text.lower() if letter not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", bare).split()

    def f1(ours, gold):
        shared = sum((Counter(ours) & Counter(gold)).values())
        return 2 * shared / (len(ours) + len(gold)) if ours and gold else ours == gold

    for example in data:
        ours, golds = (
            tokens(answers[example.id]),
            [t for a in example.answers if (t := tokens(a.text))] or [[]],
        )
        yield ours in golds, max(f1(ours, gold) for gold in golds)


def first_evaluation():
    metrics._score_text.cache_clear()
    rules.normalise.cache_clear()
    qa.evaluate(dev, predictions)


def around_the_model():
    windows = model.cut(dev)
    candidates = Candidates.empty(len(windows), 5)
    for rows in windows.batches(np.arange(len(windows)), model.batch_tokens):
        width = model.pack(windows, rows)["context_mask"].shape[1]
        candidates.fill(rows, noise[: len(rows), :width], windows.blank(rows, width - 1), 30)
    return decode(dev, windows, candidates, 5)


def features(copies):
    """Seconds and kept bytes for the windows of this many questions, each paragraph's text distinct."""
    train = qa.load_squad(squad_file("train", sys.argv[1]))
    examples = []
    for copy in range(copies // len(train) + 1):
        contexts = {each.context: f"{each.context} {copy}" for each in train}
        examples += (
            e._replace(id=f"{e.id}-{copy}", question=f"{e.question} {copy}", context=contexts[e.context])
            for e in train
        )
    data, began = qa.Dataset(examples[:copies]), time.perf_counter()
    windows = model.cut(data)
    took = time.perf_counter() - began
    arrays = [
        *windows.questions,
        *(x for tokens in windows.contexts for x in tokens),
        *list(vars(windows).values())[2:],
    ]
    owners = {
        id(x): x
        for each in arrays
        for x in (each, each.base, getattr(each.base, "base", None))
        if x is not None
    }
    return f"{took:.1f} s, {(sum(map(sys.getsizeof, owners.values())) + 16 * copies) / 1e9:.2f} GB"


path = squad_file("dev", sys.argv[1])
dev, reader = qa.load_squad(path), qa.Reader.load("deepset/roberta-base-squad2")
model, noise = reader.model, torch.randn(1000, 400, 2).numpy()
predictions = qa.Run(published_run("minilm + linear + all questions"), dev).predictions
answers, scored = predictions.answers(), score(dev, predictions)
one = dev.sample(1)[0]
batch = model.pack(model.cut(qa.Dataset([one])), np.arange(1))
calls = [
    (seconds(lambda: reader(one.question, one.context), 1), seconds(lambda: model(batch), 1))
    for _ in range(40)
]
figures = {
    "import qa_lib, with Python's start": seconds(
        lambda: subprocess.run([sys.executable, "-c", "import qa_lib"])
    ),
    "load_squad": seconds(lambda: qa.load_squad(path)),
    "evaluate": seconds(first_evaluation),
    "evaluate again": seconds(lambda: qa.evaluate(dev, predictions)),
    "a plain loop over the official formulas": seconds(lambda: list(plain_scores(dev, answers))),
    "threshold sweep, once scored": seconds(scored.sweep),
    "tokenising, packing and decoding": seconds(around_the_model, 3),
    "one reader(...) call": median(call for call, _ in calls),
    "its bare forward pass": median(bare for _, bare in calls),
}
rows = {name: f"{1000 * value:,.1f} ms" for name, value in figures.items()}
print(
    json.dumps(
        rows | {f"windows of {size:,} questions": features(size) for size in (130_000, 1_300_000)}, indent=1
    )
)
