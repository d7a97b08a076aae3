import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import qa_lib as qa
from qa_lib.models.embedders import elmo
from qa_lib.models.embedders.bilm import BiLM
from qa_lib.models.model import Model


@pytest.fixture(scope="module")
def bilm(tiny):
    return BiLM.read(*elmo.elmo_files(tiny["elmo"])).requires_grad_(False)


def test_the_top_layer_matches_the_original_implementation(shared):
    bilm = BiLM.read(*elmo.elmo_files(str(shared / "elmo"))).requires_grad_(False)
    # The stored layers carry state from sentence to sentence, so only each document's first starts fresh.
    firsts = [
        document[0].split() for document in json.loads((shared / "elmo" / "sentences.json").read_text())
    ]
    for number, layers in enumerate(bilm(firsts)):
        with h5py.File(shared / "elmo" / f"lm_embeddings_{number}.hdf5") as file:
            np.testing.assert_allclose(layers[:, -1], np.concatenate(file["0"][...], -1), atol=1e-4)


def test_a_result_does_not_depend_on_earlier_or_neighbouring_texts(bilm):
    short, other = ["Is", "it", "?"], ["x" * 40, "y" * 90, "is", "long", "."]
    (first,), _, (again,) = bilm([short]), bilm([other]), bilm([short])
    assert torch.equal(first, again)
    torch.testing.assert_close(bilm([other, short, []])[1], first, atol=1e-5, rtol=0)


def test_precomputed_layers_give_the_same_logits(tiny, few):
    model = Model.create(qa.configure("elmo", vectors=tiny["elmo"], precision="fp32"), few).train()
    windows, rows = model.cut(few), np.arange(len(few))
    plain = model(model.pack(windows, rows))
    model.embedder.precompute([text for side in windows.tokens(rows) for text in side])
    model.embedder.bilm = None
    torch.testing.assert_close(model(model.pack(windows, rows)), plain)


def test_pretraining_is_repeatable_and_changes_the_weights(demo, cache):
    data = demo[0].subset(demo[0].ids[:24])
    first, second = elmo.pretrain(data).state_dict(), elmo.home_trained(data).state_dict()
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert first["weights.CNN_proj/b_proj"].any()  # it starts at zero


def test_files_that_do_not_match_are_refused(tiny, tmp_path):
    options = json.loads(Path(tiny["elmo"], "options.json").read_text())
    options["lstm"]["dim"] *= 2
    (tmp_path / "options.json").write_text(json.dumps(options))
    with pytest.raises(qa.InputError, match=r"one weights\.hdf5"):
        elmo.elmo_files(str(tmp_path))
    with pytest.raises(qa.InputError, match="matching pair"):
        BiLM.read(tmp_path / "options.json", Path(tiny["elmo"], "weights.hdf5"))
