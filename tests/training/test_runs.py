"""Runs are never lost, stale or read as good when damaged."""

import json
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch

import qa_lib as qa
from qa_lib.config import SETTINGS
from qa_lib.training import checkpoints, trainer
from qa_lib.training.optimizer import Optimizer
from qa_lib.training.runs import run_key

STORED = Path(__file__).with_name("stored")


class StoppedError(Exception):
    pass


def stop(history):
    raise StoppedError


def assert_same(run, other, weights):
    torch.testing.assert_close(weights(run), weights(other), atol=0, rtol=0)
    assert run.predictions == other.predictions
    assert run.history.drop(columns="seconds").equals(other.history.drop(columns="seconds"))


def test_a_finished_run_is_reused(bidaf, data, monkeypatch):
    first = qa.train(qa.configure(**bidaf), *data)
    monkeypatch.delattr(trainer, "fit")
    assert qa.train(qa.configure(**bidaf), *data).folder == first.folder
    assert first.config == qa.configure(**bidaf)
    assert first.reader.predict(data[1]) == first.predictions


def test_no_epochs_scores_a_fine_tuned_checkpoint_and_refuses_any_other(tiny, data):
    run = qa.train(qa.configure(tiny["roberta"], epochs=0), *data)
    assert run.predictions == qa.Reader.load(tiny["roberta"]).predict(data[1])
    assert (run.provenance["train_questions"], run.provenance["train_seconds"]) == (0, 0)
    with pytest.raises(qa.InputError, match="epochs must be at least 1"):
        qa.train(qa.configure(tiny["bert"], epochs=0), *data)


def test_the_key_follows_content_and_not_names(bidaf, data, tmp_path):
    train, _ = data
    copy = Path(shutil.copy(bidaf["vectors"], tmp_path))
    config, moved = qa.configure(**bidaf), qa.configure(**bidaf | {"vectors": copy})
    key = run_key(config, train)
    assert run_key(moved, qa.Dataset(train, "renamed")) == key
    copy.write_bytes(copy.read_bytes().replace(b"1", b"2"))
    edited = qa.Dataset([train[0]._replace(question="Why?"), *train.examples[1:]])
    others = [(moved, train), (config, edited), (qa.configure(**bidaf, clip=2), train)]
    assert len({key, *(run_key(*other) for other in others)}) == 4


def test_a_setting_added_later_changes_no_key(bidaf, data, monkeypatch):
    config, portable = qa.configure(**bidaf), qa.Config.portable
    key = run_key(config, data[0])
    monkeypatch.setitem(SETTINGS, "later", SETTINGS["seed"])
    monkeypatch.setattr(qa.Config, "portable", lambda self: portable(self) | {"later": 0})
    assert run_key(config, data[0]) == key


def test_other_dev_data_is_predicted_once_and_never_trained_for(bidaf, data, demo, cache, monkeypatch):
    other, first = demo[1].sample(9, seed=3), qa.train(qa.configure(**bidaf), *data)
    monkeypatch.delattr(trainer, "fit")
    again = qa.train(qa.configure(**bidaf), data[0], other)
    assert (first.origin, again.origin, again.folder) == ("trained", "reused", first.folder)
    assert again.predictions == first.reader.predict(other)
    monkeypatch.delattr(qa.Reader, "predict")
    assert qa.Run(first).predict(other) == again.predictions != qa.Run(first).predictions


def test_an_interrupt_saves_the_step_that_it_met(bidaf, data, cache, weights, monkeypatch, tmp_path):
    config, update, steps = qa.configure(**bidaf), Optimizer.update, []

    def interrupted(self, step):
        steps.append(step)
        if len(steps) == 4:
            signal.raise_signal(signal.SIGINT)
        update(self, step)

    monkeypatch.setattr(Optimizer, "update", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        qa.train(config, *data)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    resumed = qa.train(config, *data)
    assert (resumed.origin, steps) == ("resumed", list(range(15)))
    assert_same(resumed, qa.train(config, *data, cache=str(tmp_path / "unbroken")), weights)


@pytest.mark.parametrize("model", ["bidaf", "bert"])
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(
    model, request, data, cache, start, weights, tmp_path
):
    settings = request.getfixturevalue(model)
    process = start(settings, pause=0.05)
    assert "7\n" in process.stdout
    process.kill()
    process.wait()
    assert not list(cache.glob("runs/*/run.json"))
    again = start(settings)
    assert int(again.communicate()[0].split()[0]) >= 7
    config = qa.configure(**settings)
    assert_same(qa.train(config, *data), qa.train(config, *data, cache=tmp_path / "unbroken"), weights)
    assert [path.name for path in (cache / "runs").iterdir() if path.is_dir()] == [run_key(config, data[0])]


@pytest.mark.slow
def test_twenty_kills_at_random_moments(bidaf, data, cache, start, weights, tmp_path):
    luck, finished, kills = random.Random(0), {}, 0
    while kills < 20:
        settings = bidaf | {"seed": len(finished)}
        process = start(settings)
        # After any step; past the last, while it predicts and stores the run.
        for _ in range(luck.randint(1, 9)):
            if process.stdout.readline() == "14\n":
                break
        time.sleep(luck.uniform(0, 0.08))
        process.kill()
        kills += process.wait() < 0
        folder = cache / "runs" / run_key(qa.configure(**settings), data[0])
        if folder.exists():
            finished[settings["seed"]] = folder
        assert all(len(qa.Run(each).predictions) == 20 for each in finished.values())
    assert len(finished) >= 3
    for seed, folder in finished.items():
        assert_same(
            qa.Run(folder),
            qa.train(qa.configure(**bidaf, seed=seed), *data, cache=tmp_path / "unbroken"),
            weights,
        )


def test_a_full_disk_costs_only_the_work_since_the_last_checkpoint(
    bidaf, data, cache, start, weights, tmp_path
):
    process = start(bidaf, pause=0.1, stderr=subprocess.DEVNULL)
    assert "3\n" in process.stdout
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    assert process.wait() != 0
    assert [path.name[:5] for path in cache.glob("runs/*.unfinished/*")] == ["step-"]
    config = qa.configure(**bidaf)
    assert_same(qa.train(config, *data), qa.train(config, *data, cache=tmp_path / "unbroken"), weights)


def test_two_processes_train_one_run_once(bidaf, data, cache, start):
    processes = [start(bidaf, pause=0.2) for _ in range(2)]
    assert sorted(len(process.communicate()[0].split()) for process in processes) == [0, 15]
    assert [process.returncode for process in processes] == [0, 0]
    assert len(qa.train(qa.configure(**bidaf), *data).predictions) == 20


@pytest.mark.parametrize(
    "name", ["predictions.parquet", "history.json", "run.json", "reader/reader.safetensors"]
)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-20])])
def test_a_damaged_run_is_reported(bidaf, data, tmp_path, name, damage):
    folder = shutil.copytree(qa.train(qa.configure(**bidaf), *data), tmp_path / "run")
    damage(folder / name)
    with pytest.raises(qa.InputError, match="damaged"):
        _ = qa.Run(folder).reader


def test_a_damaged_checkpoint_is_reported(bidaf, data, cache, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    with pytest.raises(StoppedError):
        qa.train(qa.configure(**bidaf), *data, watcher=stop)
    (state,) = cache.glob("runs/*.unfinished/*/state.safetensors")
    state.write_bytes(state.read_bytes()[:-4] + b"oops")
    with pytest.raises(qa.InputError, match=r"checkpoint .* is damaged"):
        qa.train(qa.configure(**bidaf), *data)


def test_a_newer_format_is_refused(bidaf, data, tmp_path):
    folder = shutil.copytree(qa.train(qa.configure(**bidaf), *data), tmp_path / "run")
    (folder / "run.json").write_text(
        json.dumps(json.loads((folder / "run.json").read_text()) | {"format": 99})
    )
    with pytest.raises(qa.InputError, match="newer release"):
        qa.Run(folder)


def test_an_exported_run_has_no_text_weights_or_paths(bidaf, data, tmp_path):
    run = qa.train(qa.configure(**bidaf), *data)
    run.export(tmp_path / "run")
    assert qa.Run(tmp_path / "run", data[1]).predictions == run.predictions
    assert "/" not in (tmp_path / "run" / "run.json").read_text()
    with pytest.raises(qa.InputError, match="needs that file"):
        _ = qa.Run(tmp_path / "run", data[0]).predictions
    with pytest.raises(qa.InputError, match="no weights"):
        qa.Reader.load(tmp_path / "run")


@pytest.mark.parametrize("name", ["bidaf", "bert"])
def test_runs_stored_in_format_1_open_whole(name):
    """The folders were written once. Never write them again: a change that breaks this needs a migration."""
    run, dev = qa.Run(STORED / f"format-1-{name}"), qa.load_squad(STORED / "questions.csv")
    found = qa.Reader.load(run).predict(dev)
    assert (
        found.answers()
        == run.predictions.answers()
        == {e.id: e.answers[0].text if e.answers else "" for e in dev}
    )
    assert found.margins == pytest.approx(run.predictions.margins, abs=1e-3)
    assert run.history.f1.iloc[-1] == 100
    assert run.reader.config.windows.max_answer == 30


def test_a_cache_that_cannot_be_written_is_named_before_training(bidaf, data, cache, monkeypatch):
    cache.touch()  # not even root can make a folder in a file
    monkeypatch.delattr(trainer, "fit")
    with pytest.raises(qa.InputError, match=r"can't be written.*QA_CACHE_DIR"):
        qa.train(qa.configure(**bidaf), *data)


def test_training_on_dev_passages_is_pointed_out(bidaf, data):
    with pytest.warns(UserWarning, match=r"1 passage\(s\) of the dev data .* are in the training data"):
        qa.train(qa.configure(**bidaf), qa.Dataset([*data[0], data[1][0]._replace(id="copy")]), data[1])
