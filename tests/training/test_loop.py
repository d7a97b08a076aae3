import subprocess
import sys

import numpy as np
import pytest
import torch

import qa_lib as qa
from qa_lib.models.model import Model
from qa_lib.training.loop import epoch_batches
from qa_lib.training.optimizer import Optimizer


def test_the_history_has_both_splits_at_each_evaluation(bidaf, data):
    history = qa.train(
        qa.configure(
            **bidaf | {"batch_size": 7, "evaluations": 2, "optimizer": "adamw", "monitor_questions": 100}
        ),
        *data,
    ).history
    assert history.epoch.tolist() == np.repeat([0.5, 1, 1.5, 2, 2.5, 3], 2).tolist()
    assert history.split.tolist() == ["train", "dev"] * 6
    assert history[["nll", "exact", "f1", "avna"]].notna().all(axis=None)
    assert history.nll.iloc[-2] < history.nll.iloc[0]


def test_the_history_never_sees_the_report_half(bidaf, data):
    train, dev = data
    select, _ = dev.split()
    run = qa.train(qa.configure(**bidaf | {"monitor_questions": 1000, "precision": "fp32"}), train, dev)
    assert run.history.f1.iloc[-1] == pytest.approx(qa.evaluate(select, run.predictions)["f1"])
    assert list(run.predictions.spans) == dev.ids


def test_accumulation_equals_a_larger_batch(bidaf, data, weights):
    plain = bidaf | {"dropout": 0, "precision": "fp32"}
    whole, halves = (
        qa.train(qa.configure(**plain | each), *data) for each in ({}, {"batch_size": 3, "accumulation": 2})
    )
    torch.testing.assert_close(weights(whole), weights(halves))


def test_the_seed_matters(bidaf, data):
    first, second = (qa.train(qa.configure(**bidaf, seed=seed), *data) for seed in (0, 1))
    assert first.predictions.margins != second.predictions.margins


def test_made_up_questions_lengthen_training_and_make_a_reader_abstain_more(bidaf, data):
    settings = bidaf | {"optimizer": "adamw", "learning_rate": 0.01}
    plain, twinned = (qa.train(qa.configure(**settings, made_up=share), *data) for share in (0, 1))
    assert twinned.history.step.max() > plain.history.step.max()
    assert sum(twinned.predictions.margins.values()) > sum(plain.predictions.margins.values())
    assert twinned.provenance["train_questions"] == len(data[0])


def test_an_epoch_has_every_window_once_with_little_padding(tiny, demo):
    model = Model.create(qa.configure(tiny["bert"], batch_size=8), demo[0])
    windows = model.cut(demo[0])
    first, second = (
        epoch_batches(windows, np.arange(len(windows)), model.config.training, n) for n in (0, 1)
    )
    assert sorted(np.concatenate(first)) == list(range(len(windows)))
    assert {frozenset(batch) for batch in first} != {frozenset(batch) for batch in second}
    assert sum(len(batch) * windows.length[batch].max() for batch in first) < 1.03 * windows.length.sum()


def test_updates_equal_stock_clipping_and_adamw_with_warm_up():
    torch.manual_seed(0)
    ours, stock = torch.nn.Linear(4, 3, bias=False), torch.nn.Linear(4, 3, bias=False)
    stock.load_state_dict(ours.state_dict())
    optimizer = Optimizer(ours, qa.configure("x", learning_rate=0.1, warmup=0.4).training, steps=5)
    adamw = torch.optim.AdamW(stock.parameters(), weight_decay=0.01)
    for step, (rate, size) in enumerate(
        zip([0.05, 0.1, 0.1, 0.2 / 3, 0.1 / 3], [9, 0.01, 3, 0.1, 50], strict=True)
    ):
        x = torch.randn(2, 4) * size
        (ours(x).square().sum() + stock(x).square().sum()).backward()
        optimizer.update(step)
        adamw.param_groups[0]["lr"] = rate
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 1.0)
        adamw.step()
        adamw.zero_grad()
        ours.zero_grad()
    torch.testing.assert_close(ours.weight, stock.weight)


def test_a_diverging_run_stops_and_stores_nothing(bert, data, cache):
    with pytest.raises(qa.InputError, match="Lower learning_rate"):
        qa.train(qa.configure(**bert, learning_rate=1e30), *data)
    assert not list(cache.glob("runs/*/run.json"))


def test_a_run_goes_on_from_an_earlier_one(bert, bidaf, data, weights):
    parent = qa.train(qa.configure(**bert, learning_rate=1e-3), *data)
    child = qa.train(qa.configure(**bert, learning_rate=1e-12, start_from=parent), *data)
    torch.testing.assert_close(weights(child), weights(parent))
    assert (
        child.provenance["train_seconds"]
        >= parent.provenance["train_seconds"] + child.history.seconds.max() - 0.1
    )
    with pytest.raises(qa.InputError, match="start_from holds"):
        qa.train(qa.configure(**bidaf, start_from=parent), *data)


def test_a_model_with_nothing_to_train_is_only_scored(tiny, data):
    run = qa.train(qa.configure(tiny["bert"], "none", frozen=True), *data)
    assert (run.history.step.tolist(), len(run.predictions)) == ([0, 0], 20)


def test_unlabelled_data_is_refused(bidaf, data):
    with pytest.raises(qa.InputError, match="no answers"):
        qa.train(qa.configure(**bidaf), qa.Dataset(data[0], labelled=False), data[1])


def test_batches_shrink_until_they_fit_the_memory(bidaf, data, weights, monkeypatch, tmp_path):
    config, forward = (
        qa.configure(**bidaf | {"dropout": 0, "precision": "fp32", "device": "cpu"}),
        Model.forward,
    )
    expected, room = qa.train(config, *data), 2

    def cramped(model, batch):
        if len(batch["labels"]) > room:
            raise torch.OutOfMemoryError
        return forward(model, batch)

    monkeypatch.setattr(Model, "forward", cramped)
    found = qa.train(config, *data, cache=tmp_path)
    torch.testing.assert_close(weights(found), weights(expected))
    assert found.reader.predict(data[1]).margins == pytest.approx(expected.predictions.margins, abs=1e-4)
    room = 0
    with pytest.raises(qa.InputError, match="too little free memory"):
        found.reader.predict(data[1])


OWN_ACCELERATOR = """
import sys, accelerate, qa_lib as qa
train, dev = (part.sample(8) for part in qa.load_demo())
qa.train(qa.configure(sys.argv[1], epochs=1), train, dev)
assert accelerate.Accelerator(mixed_precision="bf16").mixed_precision == "bf16"
qa.train(qa.configure(sys.argv[1], epochs=2), train, dev)
"""


def test_training_and_an_accelerator_of_the_user_leave_each_other_alone(tiny, cache):
    assert subprocess.run([sys.executable, "-c", OWN_ACCELERATOR, tiny["bert"]]).returncode == 0
