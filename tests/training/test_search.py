import pytest

import qa_lib as qa
from qa_lib.training import search as searching
from qa_lib.training.search import run_trial, search


@pytest.fixture
def config(tiny):
    return qa.configure(tiny["bert"], "bidaf", epochs=1, evaluations=2, batch_size=7)


def test_a_search_resumes_and_ignores_the_report_half(config, data, cache, monkeypatch):
    train, dev = data
    first = search(config, train, dev, trials=2)
    select, _ = dev.split()
    assert first.trials.f1.max() == qa.evaluate(select, first.best.predictions)["best_f1"]

    tried = []
    monkeypatch.setattr(searching, "run_trial", lambda *job: tried.append(job) or run_trial(*job))
    longer = search(config, train, dev, trials=3)
    assert len(tried) == 1
    assert longer.trials[:2].equals(first.trials)
    assert longer.trials.learning_rate.nunique() == 3


def test_a_trial_behind_the_median_is_pruned(config, data, cache):
    settings = {"learning_rate": 1e-4, "head_learning_rate": 1e-3, "dropout": 0.1, "hidden": 32}
    perfect = [{"settings": settings, "curve": [100.0, 100.0], "f1": 100.0}] * 2
    outcome = run_trial(config, *data, perfect, cache, settings)
    assert (outcome["f1"], len(outcome["curve"])) == (None, 1)
    assert not [path for path in (cache / "runs").iterdir() if path.is_dir()]
