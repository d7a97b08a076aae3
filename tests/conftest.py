import os
from pathlib import Path

import pytest
from hypothesis import settings

import qa_lib as qa
from tests.needs import need

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The demo takes about as long as all else, so one of the two test processes starts on it at once."""
    items.sort(key=lambda item: item.path.name != "test_demo_study.py")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["QA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("QA_DATA_DIR", None)


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), "needs the third-party data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def squad_dev(shared):
    return qa.load_squad(shared / "squad" / "dev-v2.0.json")


@pytest.fixture(scope="session")
def demo():
    return qa.load_demo()


@pytest.fixture(scope="session")
def few(demo):
    """Twelve questions on two passages of different articles."""
    train = demo[0]
    return train.subset(train.ids[:6] + train.ids[-6:])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, demo):
    """Paths of small random stand-ins for each kind of pretrained weights."""
    from tests.tiny import write_tiny_weights

    return write_tiny_weights(tmp_path_factory.mktemp("tiny"), demo[0])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def any_cpu_runs_bf16(monkeypatch):
    """Emulate bf16 on a CPU without it, which is quick enough for tiny models."""
    import torch

    from qa_lib.models.cpu import tuning

    if not tuning.runs_bf16():
        monkeypatch.setattr(tuning, "runs_bf16", lambda: True)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
