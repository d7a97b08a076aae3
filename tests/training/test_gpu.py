import numpy as np
import pytest
import torch

import qa_lib as qa
from qa_lib.models.model import Model
from qa_lib.training.gradient import Gradient
from qa_lib.training.group import Group

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def source(tiny, embedder):
    if embedder in ("glove", "elmo"):
        return {"embedder": embedder, "vectors": tiny[embedder], "characters": True, "features": True}
    return {"embedder": tiny[embedder], "transformer_dropout": 0.1}


@pytest.mark.parametrize("head", ["linear", "bidaf", "qanet", "aoa"])
@pytest.mark.parametrize("embedder", ["glove", "elmo", "bert", "gpt2"])
def test_a_gpu_trains_and_agrees_with_the_cpu(tiny, data, embedder, head):
    recipe = {"optimizer": "adamw", "learning_rate": 2e-3, "epochs": 6, "blocks": 1, "monitor_questions": 100}
    run = qa.train(qa.configure(**source(tiny, embedder), head=head, **recipe), *data)
    assert (run.provenance["device"], run.provenance["precision"]) == (torch.cuda.get_device_name(), "bf16")
    assert run.history.nll.iloc[-2] < run.history.nll.iloc[0]
    model = qa.Reader.load(run, precision="fp32").model
    on_gpu, on_cpu = (model.to(device).predict(data[1])[0].margins for device in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)
    assert run.predictions.margins == pytest.approx(on_cpu, abs=0.2, rel=0.05)


@pytest.mark.parametrize("head", ["none", "linear", "conv", "bidaf", "aoa", "aoa-rescale"])
@pytest.mark.parametrize("embedder", ["glove", "bert", "gpt2"])
def test_a_replayed_step_gives_the_plain_gradient_dropout_included(tiny, demo, embedder, head):
    torch.manual_seed(0)
    model = Model.create(qa.configure(**source(tiny, embedder), head=head), demo[0]).cuda()
    gradient = Gradient(model, model.cut(demo[0]), Group(model.device))
    batches = np.random.default_rng(0).permutation(len(demo[0]))[:96].reshape(12, 8)

    def steps():
        for step, batch in enumerate(batches):
            loss = gradient.of(batch, step)
            yield torch.cat([loss[None], *(weight.grad.flatten() for weight in gradient.weights)])

    replayed = list(steps())
    assert any(gradient.replays.records.values())
    gradient.replays = None
    for found, expected in zip(replayed, steps(), strict=True):
        assert (found - expected).norm() < 0.01 * expected.norm()


def test_a_full_gpu_trains_and_predicts_in_smaller_batches(tiny, demo):
    config = qa.configure(**source(tiny, "glove"), head="bidaf", hidden=512, batch_size=512, epochs=3)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 1.5e9
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties().total_memory)
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        run = qa.train(config, *demo)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert run.history.nll.iloc[-2] < run.history.nll.iloc[0]
