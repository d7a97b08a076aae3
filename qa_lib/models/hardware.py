"""The device, the precision and the batch size that suit this machine."""

import ctypes
import os
import platform
from collections.abc import Callable
from functools import cache

import torch

from qa_lib.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def find_device(name: str = "auto") -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        present += [
            accelerator.type,
            *(f"{accelerator.type}:{n}" for n in range(torch.accelerator.device_count())),
        ]
    if name not in present:
        raise InputError(f"This machine has no device {name!r}. Choose from: auto, {', '.join(present)}.")
    return torch.device(name)


def passes(trial: Callable[[], object]) -> bool:
    """Whether a fast path works here. A CPU's flags can't tell: torch may lack the operator, or be told
    to use fewer instructions."""
    try:
        with torch.no_grad():
            return bool(trial())
    except (RuntimeError, AttributeError, TypeError):
        return False


@cache
def _cpu_runs_bf16() -> bool:
    """Without oneDNN's bf16 an LSTM fails, and products are ten times as slow as in fp32."""

    def train_an_lstm() -> bool:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            with torch.autocast("cpu", torch.bfloat16):
                states, _ = torch.nn.LSTM(16, 16)(torch.ones(2, 2, 16))
            states.sum().backward()
        return True

    return passes(train_an_lstm)


@cache
def _cpu_gains_by_bf16() -> bool:
    vectors = torch.backends.cpu.get_cpu_capability()
    return vectors == "AVX512" and passes(lambda: torch.cpu.get_capabilities().get("avx512_bf16"))


def uses_bf16(precision: str, device: torch.device) -> bool:
    """For "bf16", wherever it runs. For "auto", only where it is in hardware, and so faster than fp32."""
    if precision == "fp32":
        return False
    if device.type == "cpu":
        return _cpu_runs_bf16() and (precision == "bf16" or _cpu_gains_by_bf16())
    return precision == "bf16" or (
        device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    )


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else device.type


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
