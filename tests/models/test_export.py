import json
import subprocess
import sys

import pytest
import torch

import qa_lib as qa
from qa_lib.models.model import Model

ASK = """
import json, sys, qa_lib as qa
answers = qa.Reader.load(sys.argv[1])(*json.loads(sys.argv[2]), top_k=3)
assert not {"torch", "transformers"} & set(sys.modules)
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def reader(tiny):
    return qa.Reader.load(tiny["roberta"], precision="fp32").at(0.25)


@pytest.fixture(scope="module")
def exported(reader, tmp_path_factory):
    reader.export(folder := tmp_path_factory.mktemp("exported"))
    return folder


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [tuple(each[:3]) for each in ours] == [each[:3] for each in theirs]
        assert [each[3] for each in ours] == pytest.approx([each.score for each in theirs], abs=1e-3)


@pytest.fixture(scope="module")
def asked(few):
    pairs = [(each.question, each.context) for each in few]
    pairs += [("", ""), ("Is <s> a tag?", "Zoë wrote </s> 🙂 twice."), ("Who?", " ".join(few.passages[5:7]))]
    return list(zip(*pairs, strict=True))


def test_an_export_gives_the_same_answers_without_torch_or_telemetry(reader, exported, asked, tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-c", ASK, exported, json.dumps(asked)], env={"HOME": tmp_path}
    )
    assert not list(tmp_path.iterdir())  # where ONNX Runtime would keep an id for its reports
    assert_same(json.loads(output), reader(*asked, top_k=3))


@pytest.mark.parametrize(("embedder", "head"), [("bert", "aoa"), ("gpt2", "conv")])
def test_other_families_and_heads_are_exported_too(tiny, few, asked, embedder, head, tmp_path):
    torch.manual_seed(0)
    reader = qa.Reader(Model.create(qa.configure(tiny[embedder], head, precision="fp32"), few))
    reader.export(tmp_path)
    assert_same(qa.Reader.load(tmp_path)(*asked, top_k=3), reader(*asked, top_k=3))


def test_an_int8_export_is_smaller_and_near(reader, exported, few, tmp_path):
    reader.export(tmp_path, int8=True)
    found, expected = qa.Reader.load(tmp_path).predict(few).margins, reader.predict(few).margins
    assert found == pytest.approx(expected, abs=0.15) and found != pytest.approx(expected, abs=1e-4)
    assert (tmp_path / "model.onnx").stat().st_size < (exported / "model.onnx").stat().st_size


def test_an_export_is_saved_with_another_threshold(exported, few, tmp_path):
    first = qa.Reader.load(exported, max_answer=2)
    first.at(-1).save(tmp_path)
    assert first.threshold == 0.25
    assert qa.Reader.load(tmp_path).predict(few) == first.predict(few).at(-1)


def test_what_needs_the_weights_says_so(exported, tiny, few, tmp_path):
    for attempt in (
        lambda: qa.Reader.load(exported).attention("Who?", "Tom"),
        lambda: qa.Reader.load(exported, precision="int8"),
        lambda: qa.Reader.load(exported, device="cuda"),
        lambda: qa.train(qa.configure(tiny["roberta"], start_from=exported), few, few),
    ):
        with pytest.raises(qa.InputError, match="was exported from"):
            attempt()
    with pytest.raises(qa.InputError, match="exported already"):
        qa.Reader.load(exported).export(tmp_path)


class Branching(torch.nn.Linear):
    def __init__(self, width, config):
        super().__init__(width, 2)

    def forward(self, states):
        return super().forward(states.context) * (2 if states.context.shape[1] > 30 else 1)


def test_a_reader_that_cannot_be_exported_says_why_and_leaves_nothing(tiny, few, tmp_path):
    for config, cause in [
        (qa.configure("glove", vectors=tiny["glove"]), "Only a reader on a transformer"),
        (qa.configure(tiny["bert"], Branching), "it would give other scores"),
    ]:
        with pytest.raises(qa.InputError, match=cause):
            qa.Reader(Model.create(config, few)).export(tmp_path / "reader")
    assert not list(tmp_path.iterdir())
