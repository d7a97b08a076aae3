"""The device, the precision and the batch size that suit this machine."""

import ctypes
import platform
import time

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
TRIM_INTERVAL = 30  # seconds
_next_trim = 0.0


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def uses_bf16(precision: str, device: torch.device) -> bool:
    """For "auto", only where bf16 is in hardware: emulated, it is slower than fp32."""
    if precision in ("fp32", "bf16"):
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"cpu ({torch.get_num_threads()} threads)" if device.type == "cpu" else device.type


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to fault it in again next step."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_MAX, 0)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def trim_now_and_then() -> None:
    """Batches of many shapes leave holes in the kept memory, which would add up to gigabytes."""
    global _next_trim
    if GLIBC and time.monotonic() > _next_trim:
        GLIBC.malloc_trim(0)
        _next_trim = time.monotonic() + TRIM_INTERVAL
