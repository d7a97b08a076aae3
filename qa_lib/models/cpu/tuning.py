"""What this CPU can do, and the tricks that serve every model."""

import ctypes
import os
import platform
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def passes(trial: Callable[[], object]) -> bool:
    """Whether a fast path works here. A CPU's flags can't tell: torch may lack the operator, or be told
    to use fewer instructions."""
    try:
        with torch.no_grad():
            return bool(trial())
    except (RuntimeError, AttributeError, TypeError):
        return False


@cache
def runs_bf16() -> bool:
    """Without oneDNN's bf16 an LSTM fails, and products are ten times as slow as in fp32."""

    def train_an_lstm() -> bool:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            with torch.autocast("cpu", torch.bfloat16):
                states, _ = torch.nn.LSTM(16, 16)(torch.ones(2, 2, 16))
            states.sum().backward()
        return True

    return passes(train_an_lstm)


@cache
def gains_by_bf16() -> bool:
    """Intel's bf16 vector instructions are slower than its fp32 ones. Only its matrix unit, AMX, gains."""

    def has_fast_instructions() -> bool:
        cpu = torch.cpu.get_capabilities()
        return bool(cpu.get("amx_bf16" if "Intel" in cpu["cpu_name"] else "avx512_bf16"))

    return torch.backends.cpu.get_cpu_capability() == "AVX512" and passes(has_fast_instructions)


@cache
def tune_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    # oneDNN keeps kernels for each batch shape. At its default of 1,024 they break up gigabytes of that heap.
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "64")


class Dropout(nn.Dropout):
    """Dropout that, on the CPU, cuts four 16-bit draws from each random number, as drawing is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        kept = draws >= round(self.p * 2**16) - 2**15
        return x * kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))
