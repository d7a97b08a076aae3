"""Keep a GPU busy. At these sizes, Python takes longer to launch a kernel than the GPU takes to run it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from qa_lib.models.tokens import Batch

MULTIPLE = 32  # lengths are padded to it, so that few shapes occur


@cache
def _stream(device: torch.device, purpose: str) -> Any:
    return torch.cuda.Stream(device)


def side_by_side(
    first: Callable[[], Tensor], second: Callable[[], Tensor], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Both results. A GPU works on them at the same time, and so on their gradients."""
    if device.type != "cuda":
        return first(), second()
    main, side = torch.cuda.current_stream(device), _stream(device, "side")
    side.wait_stream(main)
    with torch.cuda.stream(side):
        other = second()
    result = first()
    main.wait_stream(side)
    return result, other


def to_host(x: Tensor) -> Callable[[], Tensor]:
    """Start to copy `x`. The function waits for that copy, and for none of the work that follows it."""
    if not x.is_cuda:
        return x.cpu
    copy, done = x.to("cpu", non_blocking=True), torch.cuda.current_stream(x.device).record_event()
    return lambda: done.synchronize() or copy


class Replays:
    """Runs `work` on a batch of a new shape, records it the next time, and then launches the record at once.

    So `work` may depend on nothing but the batch's tensors and others that stay in place. Its result is valid
    until the next call.
    """

    def __init__(self, work: Callable[[Batch], Tensor], device: torch.device) -> None:
        self.work, self.device = work, device
        self.records: dict[tuple, tuple[Any, Batch, Tensor] | None] = {}

    def __call__(self, batch: Batch) -> Tensor:
        tensors = {name: x for name, x in batch.items() if torch.is_tensor(x)}
        shapes = tuple((name, x.shape) for name, x in tensors.items())
        if shapes not in self.records:
            self.records[shapes] = None
            return self.work(batch)
        graph, inputs, result = self.records[shapes] = self.records[shapes] or self._record(tensors)
        for name, x in tensors.items():
            inputs[name].copy_(x)
        graph.replay()
        return result

    def _record(self, inputs: Batch) -> tuple[Any, Batch, Tensor]:
        graph, earlier = torch.cuda.CUDAGraph(), next(filter(None, self.records.values()), None)
        main, side = _stream(self.device, "recording"), _stream(self.device, "side")
        # Not torch.cuda.graph, which would wait for the GPU and empty its cache each time.
        with torch.cuda.stream(main):
            graph.capture_begin(earlier and earlier[0].pool(), capture_error_mode="thread_local")
            side.wait_stream(main)
            try:
                return graph, inputs, self.work(inputs)
            finally:
                main.wait_stream(side)  # work that fails, as for lack of memory, leaves it unjoined
                graph.capture_end()
