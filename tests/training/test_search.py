import pytest
from optuna.distributions import FloatDistribution

import qa_lib as qa
from qa_lib.training import search as searching
from qa_lib.training.search import run_trial, search

SPACE = {"learning_rate": FloatDistribution(1e-5, 4e-4, log=True)}


@pytest.fixture
def config(tiny):
    return qa.configure(tiny["bert"], "bidaf", epochs=1, evaluations=2, batch_size=7, hidden=8)


def test_a_search_resumes_and_ignores_the_report_half(config, data, cache, monkeypatch):
    first = search(config, SPACE, *data, trials=2)
    assert first.trials.f1.max() == qa.evaluate(data[1].split()[0], first.best.predictions)["best_f1"]

    tried = []

    def fails_once(*job):
        tried.append(job[-1])
        if len(tried) == 1:
            raise KeyboardInterrupt
        run_trial(*job)

    monkeypatch.setattr(searching, "run_trial", fails_once)
    with pytest.raises(KeyboardInterrupt):
        search(config, SPACE, *data, trials=3)
    longer = search(config, SPACE, *data, trials=3)
    assert tried == [2, 2]
    assert longer.trials[:2].equals(first.trials)
    assert longer.trials.learning_rate.nunique() == 3


def test_a_trial_behind_the_median_is_pruned(config, data, cache, tmp_path):
    study = searching._study(tmp_path / "journal")
    for _ in range(2):
        (perfect := study.ask(SPACE)).report(100.0, 0)
        study.tell(perfect, 100.0)
    run_trial(config, *data, tmp_path / "journal", study.ask(SPACE).number)
    assert (study.trials[2].state.name, len(study.trials[2].intermediate_values)) == ("PRUNED", 1)
    assert not [path for path in (cache / "runs").iterdir() if path.is_dir()]
