import os
from pathlib import Path

import pytest
from hypothesis import settings

import qa_lib as qa

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["QA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("QA_DATA_DIR", None)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the third-party data in ../shared")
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
