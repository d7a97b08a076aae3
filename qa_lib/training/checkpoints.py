"""What an unfinished run needs in order to go on."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors.torch import load_file, save_file

from qa_lib.folders import open_folder, stored_folder
from qa_lib.storage import remove
from qa_lib.training.optimizer import Optimizer

INTERVAL = 60.0  # seconds; longer where saving would otherwise take more than LONGEST_SHARE of the time
LONGEST_SHARE = 0.02


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0  # of training, without evaluations and checkpoints
    untrained: int = 0  # questions whose answer no window holds
    history: list[dict] = field(default_factory=list)


class Checkpoints:
    def __init__(self, folder: Path, optimizer: Optimizer) -> None:
        self.folder, self.optimizer = folder, optimizer
        self.next = time.monotonic() + INTERVAL

    def resume(self) -> Progress:
        latest = max(self.folder.glob("step-*"), default=None)
        if latest is None:
            return Progress()
        progress = Progress(**open_folder(latest, "checkpoint")["progress"])
        self.optimizer.restore(load_file(latest / "state.safetensors"))
        return progress

    def due(self, last: bool) -> bool:
        """After the last step it is due sooner, since predicting may take long."""
        return time.monotonic() >= self.next - last * INTERVAL / 2

    def save(self, progress: Progress) -> None:
        """The earlier checkpoint goes only once the new one is whole."""
        began, target = time.monotonic(), self.folder / f"step-{progress.step:09}"
        with stored_folder(target, "checkpoint", {"progress": asdict(progress)}) as draft:
            save_file(self.optimizer.state(), draft / "state.safetensors")
        for other in set(self.folder.iterdir()) - {target}:
            remove(other)
        self.next = time.monotonic() + max(INTERVAL, (time.monotonic() - began) / LONGEST_SHARE)


@contextmanager
def deferred_interrupt(wanted: bool) -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C waits to be asked for, so that a step can end and be saved. A second one doesn't."""
    before, pressed = signal.getsignal(signal.SIGINT), threading.Event()
    wanted = wanted and threading.current_thread() is threading.main_thread() and callable(before)

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, before)

    if wanted:
        signal.signal(signal.SIGINT, note)
    try:
        yield pressed.is_set
    finally:
        if wanted:
            signal.signal(signal.SIGINT, before)
