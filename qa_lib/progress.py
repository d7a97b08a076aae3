"""Progress: a bar where someone is watching, and a line every half minute in a log."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from qa_lib.errors import in_notebook

LINE_SECONDS = 30
ON_TERMINAL = "QA_ON_TERMINAL"  # set for a kernel whose output the command passes on to a terminal

if in_notebook():  # tqdm's own lock starts a process, for which a kernel waits half a minute as it ends
    tqdm.set_lock(threading.RLock())


class Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and self.format_dict["elapsed"] >= LINE_SECONDS:  # a `msg` would wipe the bar
            say(self)
        return False


def say(line: object) -> None:
    print(line, file=_stream(), flush=True)


def _stream() -> Any:
    return sys.stdout if in_notebook() else sys.stderr  # JupyterLab shows stderr in red, like an error


def is_watched() -> bool:
    """Whether a terminal or JupyterLab shows the output. papermill and nbconvert allow no input."""
    request = sys.modules["IPython"].get_ipython().kernel.get_parent() if in_notebook() else {}
    live = request.get("content", {}).get("allow_stdin")
    return bool(live or os.environ.get(ON_TERMINAL) or sys.stderr.isatty())


def progress_of(work: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    if is_watched():
        return tqdm(items, work, leave=False, file=_stream(), delay=2, mininterval=1, **options)
    pace = {"delay": LINE_SECONDS, "mininterval": LINE_SECONDS, "maxinterval": 10 * LINE_SECONDS}
    line = "{desc}: {n_fmt} of {total_fmt} [{elapsed}, {remaining} left{postfix}]"
    return Lines(items, work, leave=False, miniters=1, bar_format=line, **pace, **options)
