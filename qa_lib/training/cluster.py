"""Do independent jobs here, one by one, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_lib.errors import InputError
from qa_lib.storage import cache_dir

Job = Callable[[], Any]


class Workers:
    def __init__(self, client: Any = None) -> None:
        self.client = client

    def __len__(self) -> int:
        return max(1, len(self.client.nthreads())) if self.client else 1

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        """For each job, a call that waits for its result. Dask gives a dead worker's job to another."""
        if not self.client:
            return list(jobs)
        return [self.client.submit(_in_cache, cache_dir(), job, pure=False).result for job in jobs]


def _in_cache(cache: Path, job: Job) -> Any:
    os.environ["QA_CACHE_DIR"] = str(cache)  # a worker must use the cache of whoever sent the job
    return job()


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    if not scheduler:
        yield Workers()
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError('A scheduler needs Dask. In a clone, run: pip install ".[cluster]"') from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        yield Workers(client)
