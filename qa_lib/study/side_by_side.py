"""Notebooks that only read stored runs keep one core busy each, so several can run at once."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from multiprocessing import Pool
from typing import Any

MOST = 4  # each takes about a gigabyte


def _quieten() -> None:
    sys.stderr = StringIO()  # their lines of progress would mingle
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the pool stops them, once
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def timed[Result](job: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    """With its own seconds. Whoever waits for it may find it finished already."""
    began = time.monotonic()
    return job(*arguments), time.monotonic() - began


@contextmanager
def started[Key, Result](
    jobs: Mapping[Key, Callable[[], Result]],
) -> Iterator[dict[Key, Callable[[], Result]]]:
    """For each job, a function that waits for its result."""
    if (size := min(len(jobs), os.process_cpu_count() or 1, MOST)) < 2:
        yield dict(jobs)
        return
    with Pool(size, _quieten) as pool:
        yield {key: pool.apply_async(job).get for key, job in jobs.items()}
