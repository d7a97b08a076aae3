"""The processes that train one run together: those that torchrun or accelerate started, or just this one."""

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta

import torch
from torch import distributed, nn

PATIENCE = timedelta(hours=3)  # the others wait while the first one predicts


class Group:
    """It makes no `Accelerator`: that fixes settings for the whole process, which the user's own may need."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.rank, self.size = device, 0, 1
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=device.type == "cpu", timeout=PATIENCE)
            self.device = device if device.type == "cpu" else state.device
            self.rank, self.size = state.process_index, state.num_processes
        self.leads = self.rank == 0

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def share(self, model: nn.Module, skips_layers: bool) -> nn.Module:
        """The model, with its gradients averaged over the processes."""
        if self.size == 1:
            return model
        return nn.parallel.DistributedDataParallel(
            model, broadcast_buffers=False, find_unused_parameters=skips_layers
        )


def unaveraged(shared: nn.Module) -> AbstractContextManager[None]:
    """Gradients add up in this process, until a later pass averages them."""
    return getattr(shared, "no_sync", nullcontext)()
