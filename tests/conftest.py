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
