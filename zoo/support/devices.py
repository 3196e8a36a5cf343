"""Choosing the device that a model runs on, and saying which it is."""

import os

import torch

from zoo.support.progress import note


def best_device() -> torch.device:
    """The device to run on when the user has named none.

    Returns:
        This process's GPU, if CUDA works, and otherwise the CPU.

    Examples:
        >>> best_device().type in ("cuda", "cpu")
        True
    """
    return own_device("cuda" if torch.cuda.is_available() else "cpu")


def own_device(name: str) -> torch.device:
    """The named device. Under torchrun, a bare "cuda" is the GPU of this process's local rank."""
    device = torch.device(name)
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        gpus = max(torch.cuda.device_count(), 1)
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)
    return device


def announce(device: torch.device, processes: int = 1) -> None:
    """Say where the work runs, so that a GPU that torch cannot use does not go unnoticed.

    Args:
        device: this process's.
        processes: how many share the work.

    Examples:
        >>> announce(best_device())
    """
    place = f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device
    note(f"Device: {place}" + (f", the first of {processes} processes." if processes > 1 else "."))
