"""Every embedder with every head."""

import json
import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
import torch

import qa_lib as qa
from qa_lib.config import Head
from qa_lib.models.heads import HEADS
from qa_lib.models.model import Model, span_nll

EMBEDDERS = {
    "word2vec": lambda tiny: {"embedder": "word2vec", "vectors": "train"},
    "glove": lambda tiny: {
        "embedder": "glove",
        "vectors": tiny["glove"],
        "characters": True,
        "features": True,
    },
    "elmo": lambda tiny: {"embedder": "elmo", "vectors": tiny["elmo"]},
    "bert": lambda tiny: {"embedder": tiny["bert"]},
    "frozen-mix": lambda tiny: {"embedder": tiny["bert"], "frozen": True, "layers": "mix"},
    "gpt1": lambda tiny: {"embedder": tiny["gpt1"]},
    "gpt2": lambda tiny: {"embedder": tiny["gpt2"]},
}
PASSAGES = {
    "Mira built the ship in 1856 and Tom sold it.": {
        "Who built the ship?": "Mira",
        "Who sold it?": "Tom",
        "When was the ship built?": "in 1856",
        "Why is the town quiet?": "",
    },
    "The bridge is made of oak.": {"What is the bridge made of?": "oak", "How long is it?": ""},
}
DATA = qa.Dataset(
    qa.Example(question, "", question, context, (qa.Gold(answer, context.index(answer)),) if answer else ())
    for context, questions in PASSAGES.items()
    for question, answer in questions.items()
)
AWKWARD = [("Is it?", "x" * 40 + " " + " ".join(PASSAGES)), ("", "Oak"), ("Who is Zoë, and where?", "")]
READ_SAVED = """
import json, sys, qa_lib as qa
for line in sys.stdin:
    folder, questions, contexts = json.loads(line)
    print(json.dumps(qa.Reader.load(folder)(questions, contexts, top_k=3)), flush=True)
"""


@pytest.fixture(scope="module")
def another_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", READ_SAVED], **pipes) as process:

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def can_memorise(embedder, head):
    """Some trainable layer must join question and context. Rescaling can zero the answer's state for good."""
    return (embedder in ("bert", "gpt1", "gpt2") and head != "aoa-rescale") or head in (
        "bidaf",
        "qanet",
        "aoa",
    )


@pytest.mark.parametrize("head", get_args(Head))
@pytest.mark.parametrize("embedder", EMBEDDERS)
def test_pair(embedder, head, tiny, another_process):
    memorises = can_memorise(embedder, head)
    rate = 4e-3 if embedder in ("bert", "gpt1", "gpt2") else 1e-2
    config = qa.configure(
        **EMBEDDERS[embedder](tiny),
        head=head,
        **{
            "hidden": 32,
            "blocks": 1,
            "dropout": 0,
            "precision": "fp32",
            "optimizer": "adamw",
            "batch_size": 6,
        },
        **{"learning_rate": rate, "head_learning_rate": 1e-2, "epochs": 80 if memorises else 10},
        monitor_questions=4,
    )

    torch.manual_seed(0)
    model = Model.create(config, DATA).train()
    batch = model.pack(model.cut(DATA), np.arange(len(DATA)))
    span_nll(model(batch), batch["labels"]).sum().backward()
    trainable = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    assert trainable
    assert [
        name for name, gradient in trainable.items() if gradient is None or not gradient.isfinite().all()
    ] == []
    # Softmax ignores a shift of all its inputs, so only a bias may rightly get a gradient of zero.
    assert [name for name, gradient in trainable.items() if not gradient.any() and "bias" not in name] == []

    run = qa.train(config, DATA, DATA)
    assert run.history.nll.iloc[-2] < run.history.nll.iloc[0]
    if memorises:
        assert qa.evaluate(DATA, run.predictions)["exact"] == 100

    questions, contexts = map(
        list, zip(*[(each.question, each.context) for each in DATA], *AWKWARD, strict=True)
    )
    together = run.reader(questions, contexts, top_k=3)
    for question, context, batched in zip(questions, contexts, together, strict=True):
        alone = run.reader(question, context, top_k=3)
        assert [each.score for each in alone] == pytest.approx(
            [each.score for each in batched], abs=1e-4, rel=1e-5
        )
        assert all(each.text == context[each.start : each.end] for each in alone)
    assert another_process(str(run.folder), questions, contexts) == json.loads(json.dumps(together))


def test_every_head_that_can_be_configured_exists():
    assert set(HEADS) == set(get_args(Head))


@pytest.mark.parametrize("head", get_args(Head))
@pytest.mark.parametrize("embedder", ["glove", "elmo", "bert", "gpt1", "gpt2"])
def test_half_precision_stays_near_full_precision(embedder, head, tiny, any_cpu_runs_bf16):
    torch.manual_seed(0)
    model = Model.create(
        qa.configure(**EMBEDDERS[embedder](tiny), head=head, hidden=16, blocks=1), DATA
    ).eval()
    uneven = qa.Dataset(qa.Example(c, "", "Who?", c) for c in ("Mira", "Mira met Tom in town"))
    batch = model.pack(model.cut(uneven), np.arange(2))
    logits = {}
    for model.precision in ("fp32", "bf16"):
        logits[model.precision] = model(batch)
    span_nll(logits["bf16"], batch["labels"]).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)
    torch.testing.assert_close(logits["bf16"], logits["fp32"], atol=0.15, rtol=0.05)


@pytest.mark.parametrize(
    ("embedder", "head"),
    [
        *(("glove", head) for head in ("bidaf", "qanet", "aoa")),
        ("bert", "aoa-rescale"),
        *((each, "linear") for each in ("bert", "gpt1", "gpt2")),
    ],
)
def test_the_attention_map_has_every_token_and_leaves_the_reader_as_it_was(embedder, head, tiny):
    reader = qa.Reader(
        Model.create(qa.configure(**EMBEDDERS[embedder](tiny), head=head, blocks=1, window=24), DATA)
    )
    question, context = "Who built the ship?", " ".join(PASSAGES) * 2
    before, weights = reader(question, context), reader.attention(question, context)
    assert ("".join(weights.index), "".join(weights.columns)) == (
        context.replace(" ", ""),
        question.replace(" ", ""),
    )
    assert weights.sum(axis=1).tolist() == pytest.approx([1] * len(weights)) and weights.std().max() > 0
    assert reader(question, context) == before


def test_a_reader_without_attention_says_so(tiny):
    with pytest.raises(qa.InputError, match="no attention to show"):
        qa.Reader(Model.create(qa.configure("glove", vectors=tiny["glove"]), DATA)).attention("Who?", "Tom")
