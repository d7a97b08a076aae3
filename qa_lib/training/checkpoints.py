"""What an unfinished run needs in order to go on."""

import time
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

    def due(self) -> bool:
        return time.monotonic() >= self.next

    def save(self, progress: Progress) -> None:
        """The earlier checkpoint goes only once the new one is whole."""
        began, target = time.monotonic(), self.folder / f"step-{progress.step:09}"
        with stored_folder(target, "checkpoint", {"progress": asdict(progress)}) as draft:
            save_file(self.optimizer.state(), draft / "state.safetensors")
        for other in set(self.folder.iterdir()) - {target}:
            remove(other)
        self.next = time.monotonic() + max(INTERVAL, (time.monotonic() - began) / LONGEST_SHARE)
