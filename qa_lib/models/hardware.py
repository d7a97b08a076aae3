"""The device and the precision that suit this machine."""

import torch

from qa_lib.errors import InputError
from qa_lib.models.cpu import tuning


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


def uses_bf16(precision: str, device: torch.device) -> bool:
    """For "bf16", wherever it runs. For "auto", only where it is faster than fp32."""
    if precision == "fp32":
        return False
    if device.type == "cpu":
        return tuning.runs_bf16() and (precision == "bf16" or tuning.gains_by_bf16())
    return precision == "bf16" or (
        device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    )


def gpu_batch_tokens(device: torch.device) -> int:
    """To train on 1,024 tokens, BERT-base takes about half a gigabyte."""
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 2**33
    return min(2**15, memory // 2**20)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else device.type
