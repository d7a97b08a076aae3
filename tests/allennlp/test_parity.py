"""Our ELMo and our bidirectional attention against the real package."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lib.models.embedders.bilm import BiLM
from qa_lib.models.heads.bidaf import BidirectionalAttention
from qa_lib.models.states import States
from tests.tiny import SMALL_ELMO, write_elmo

PYTHON = os.environ.get("ALLENNLP_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="run by `make test-allennlp`")

TEXTS = [
    ["Is", "it", "?"],
    ["Zoë", "x" * 60, "猫", "paid", "$", "5", "."],
    ["Alone"],
    ["the", "ship", "sailed"] * 12,
]


def reference(task, folder):
    subprocess.run([PYTHON, Path(__file__).with_name("reference.py"), task, folder], check=True)
    return np.load(folder / "expected.npy")


def assert_same_layers(folder, texts):
    (folder / "texts.json").write_text(json.dumps(texts))
    with torch.no_grad():
        ours = BiLM.read(folder / "options.json", folder / "weights.hdf5")(texts)
    pairs = zip(ours, reference("elmo", folder), strict=True)
    worst = max(np.abs(found.numpy() - expected[1 : len(found) + 1]).max() for found, expected in pairs)
    print(f"largest difference: {worst:.1e}")
    assert worst < 1e-4


def test_elmo_on_the_allennlp_test_model(shared, tmp_path):
    shutil.copy(shared / "elmo" / "options.json", tmp_path)
    shutil.copy(shared / "elmo" / "lm_weights.hdf5", tmp_path / "weights.hdf5")
    documents = json.loads((shared / "elmo" / "sentences.json").read_text())
    assert_same_layers(
        tmp_path, [sentence.split() for document in documents for sentence in document] + TEXTS
    )


def test_elmo_on_random_weights_of_the_published_small_architecture(tmp_path):
    torch.manual_seed(0)
    bilm = BiLM(SMALL_ELMO)
    for weight in bilm.parameters():
        if weight.ndim == 1:  # biases start at zero, which would hide a misplaced one
            weight.data.normal_(std=0.5)
    write_elmo(bilm, tmp_path)
    assert_same_layers(tmp_path, TEXTS)


def test_bidirectional_attention(tmp_path):
    torch.manual_seed(0)
    masks = [
        torch.arange(max(lengths)) < torch.tensor(lengths)[:, None] for lengths in ([5, 1, 3], [4, 9, 1])
    ]
    states = States(torch.randn(3, 5, 8), masks[0], torch.randn(3, 9, 8), masks[1])
    attention = BidirectionalAttention(8).requires_grad_(False)
    np.savez(
        tmp_path / "given.npz",
        weights=attention.weights.numpy(),
        **{k: x.numpy() for k, x in states._asdict().items()},
    )
    np.testing.assert_allclose(attention(states), reference("attention", tmp_path), atol=1e-5)
