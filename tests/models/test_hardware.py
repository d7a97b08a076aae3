"""Every precision works on every CPU, and a setting that can't work costs no training."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import qa_lib as qa
from qa_lib.models import hardware
from qa_lib.models.cpu import int8, tuning
from qa_lib.training import trainer

TRAIN_ON_AVX2 = """
import json, sys, qa_lib as qa
train, dev = (part.sample(8) for part in qa.load_demo())
for settings in json.loads(sys.argv[1]):
    run = qa.train(qa.configure(**settings, epochs=1, hidden=8, device="cpu"), train, dev)
    print(run.provenance["precision"], run.reader.predict(dev) == run.predictions)
"""


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability()[:3] != "AVX", reason="needs an x86 CPU")
def test_every_precision_trains_and_predicts_with_only_avx2(tiny, cache):
    runs = [{"embedder": tiny["bert"], "precision": each} for each in ("auto", "bf16", "int8")]
    runs += [{"embedder": "elmo", "vectors": tiny["elmo"], "head": "bidaf", "precision": "bf16"}]
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    command = [sys.executable, "-c", TRAIN_ON_AVX2, json.dumps(runs)]
    assert subprocess.check_output(command, env=limited, text=True).splitlines() == ["fp32 True"] * 4


@pytest.mark.parametrize(
    ("name", "flags", "gains"),
    [
        ("AMD EPYC", ["avx512_bf16"], True),
        ("AMD EPYC", [], False),
        ("Intel Xeon", ["avx512_bf16"], False),
        ("Intel Xeon", ["avx512_bf16", "amx_bf16"], True),
    ],
)
def test_bf16_is_the_default_only_where_it_is_faster(name, flags, gains, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(
        torch.cpu, "get_capabilities", lambda: {"cpu_name": name} | dict.fromkeys(flags, True)
    )
    assert tuning.gains_by_bf16.__wrapped__() is gains


@pytest.mark.filterwarnings("ignore:int8 has no")
@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_the_plain_path_serves_when_private_operators_are_gone(
    tiny, few, precision, monkeypatch, any_cpu_runs_bf16
):
    expected = qa.Reader.load(tiny["roberta"], precision="fp32").predict(few).margins
    monkeypatch.setattr(int8, "largest_weight", int8.largest_weight.__wrapped__)
    for namespace in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, namespace, SimpleNamespace())
    found = qa.Reader.load(tiny["roberta"], precision=precision, device="cpu").predict(few).margins
    assert found == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("gpt2", {"precision": "int8"}, "BERT-like"),
        ("bert", {"device": "cuda:99"}, "no device 'cuda:99'. Choose from: auto, cpu"),
        ("bert", {"device": "gpu"}, "device must be"),
        ("bert", {"frozen_layers": 2}, "must be fewer"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    tiny, few, family, settings, message, monkeypatch, cache
):
    monkeypatch.delattr(trainer, "fit")
    with pytest.raises(qa.InputError, match=message):
        qa.train(qa.configure(tiny[family], **settings), few, few)


def test_a_machine_with_a_gpu_can_choose_its_cpu(tiny, few, monkeypatch, cache):
    gpu = SimpleNamespace(current_accelerator=lambda **_: torch.device("meta"), device_count=lambda: 1)
    monkeypatch.setattr(hardware, "torch", SimpleNamespace(**vars(torch) | {"accelerator": gpu}))
    config = qa.configure(tiny["bert"], epochs=1, device="CPU")
    run = qa.train(config, few, few)
    assert (run.config, run.reader.model.device.type) == (config, "cpu")
    assert qa.Reader.load(run, device="cpu").predict(few) == run.predictions
    assert qa.Reader.load(run.folder).model.device.type == "meta"
    assert qa.train(config.but(device="auto"), few, few).folder == run.folder
