"""A head, an embedder, an attention layer and a loss of the user's, as a notebook's cell defines them."""

from types import ModuleType

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import qa_lib as qa
from qa_lib.models.heads import bidaf as stock
from qa_lib.training import checkpoints
from qa_lib.training.runs import run_key

CELL = """
import zlib, torch, qa_lib as qa
from torch import nn

SCALE = 2.0

def scaled(x):
    return SCALE * x

class Head(nn.Module):
    def __init__(self, width, config):
        super().__init__()
        self.output = nn.Linear(width, 2)

    def forward(self, states):
        return self.output(scaled(states.context))

class Hashed(qa.WordEmbedder):
    def __init__(self, config):
        super().__init__(config, width=8)
        self.table = nn.Embedding(97, 8)

    def encode(self, batch, side):
        rows = torch.tensor([zlib.crc32(word.encode()) % 97 for word in batch["words"]])
        return self.table(rows.to(batch[side].device)[batch[side]])

class Attention(nn.Linear):
    def __init__(self, width):
        super().__init__(width, 4 * width)

    def forward(self, states):
        return super().forward(states.context * states.question[:, :1])

def smoothed(logits, labels):
    return nn.functional.cross_entropy(logits[:, :2], labels.clamp(max=1), label_smoothing=0.1)
"""
OWN = {"head": "Head", "embedder": "Hashed", "attention": "Attention", "loss": "smoothed"}


def cell(source=CELL):
    shell = InteractiveShell()
    shell.run_cell(source, store_history=True).raise_error()
    return shell.user_ns


def configured(bidaf, setting, source=CELL):
    plain = {"vectors": None} if setting == "embedder" else {}
    return qa.configure(**bidaf | plain | {setting: cell(source)[OWN[setting]]})


class StoppedError(Exception):
    pass


@pytest.mark.parametrize("setting", OWN)
def test_it_trains_resumes_and_is_stored_like_ours(
    bidaf, data, cache, weights, tmp_path, monkeypatch, setting
):
    def stop(history):
        raise StoppedError

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    with pytest.raises(StoppedError):
        qa.train(configured(bidaf, setting), *data, watcher=stop)
    run = qa.train(configured(bidaf, setting), *data)
    unbroken = qa.train(configured(bidaf, setting), *data, cache=tmp_path / "unbroken")
    torch.testing.assert_close(weights(run), weights(unbroken), atol=0, rtol=0)
    assert run.origin == "resumed" and run.predictions != qa.train(qa.configure(**bidaf), *data).predictions
    assert run.reader.predict(data[1]) == qa.Run(run.folder).predictions

    if setting != "loss":
        with pytest.raises(qa.InputError, match=f"pass it again.*{setting}={OWN[setting]}"):
            qa.Reader.load(run.folder)
    again = qa.Reader.load(run.folder, **{setting: cell()[OWN[setting]]})
    assert again.predict(data[1]) == run.predictions


def test_its_code_and_all_that_it_uses_name_the_run_but_no_comment_does(bidaf, data):
    edits = [("", ""), ("= 2.0", "= 3.0"), ("SCALE * x", "SCALE + x"), ("(width, 2)", "(width, 2, False)")]
    keys = [run_key(configured(bidaf, "head", CELL.replace(*edit)), data[0]) for edit in edits]
    assert len(set(keys)) == 4
    remarked = CELL.replace("        self.output =", "        # scores\n        self.output =")
    assert run_key(configured(bidaf, "head", "\n\n" + remarked), data[0]) == keys[0]
    run = qa.train(configured(bidaf, "head"), *data)
    with pytest.raises(qa.InputError, match="the code of Head differs"):
        qa.Reader.load(run.folder, head=cell(CELL.replace(*edits[1]))["Head"])


def test_a_patched_layer_never_gets_the_stock_run(bidaf, data, monkeypatch):
    config = qa.configure(**bidaf)
    key = run_key(config, data[0])
    monkeypatch.setattr(stock.BidirectionalAttention, "forward", lambda self, states: states.context)
    assert run_key(config, data[0]) != key


def test_mistakes_in_own_parts_are_named(bidaf, data):
    with pytest.raises(qa.InputError, match="must return a start and an end logit"):
        qa.train(configured(bidaf, "head", CELL.replace("(width, 2)", "(width, 3)")), *data)
    with pytest.raises(qa.InputError, match="must be a class"):
        qa.configure("glove", cell()["Head"](4, None))
    with pytest.raises(qa.InputError, match="head 'bidaf'"):
        qa.configure("glove", "linear", attention=cell()["Attention"])


def test_a_module_of_the_user_and_a_private_constant_name_the_run_too():
    helpers = ModuleType("helpers")

    class Head:
        _width = 1

        def forward(self):
            return helpers.scale

    digests = set()
    for helpers.scale, Head._width in [(1, 1), (2, 1), (1, 2), (1, 1)]:
        digests.add(qa.configure("glove", Head).parts.head.digest)
    assert len(digests) == 3
