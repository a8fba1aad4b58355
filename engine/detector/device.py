"""Where the network runs: CUDA or Apple's MPS if one works, or else the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from threading import Lock, RLock
from typing import TypeVar

import torch
from torch import nn

from engine.detector.device_choice import AUTO, device_choice
from engine.detector.optimiser import Optimiser
from engine.errors import LabelerError

Model = TypeVar("Model", bound=nn.Module)
GPUS = ("cuda", "mps")
# Only CUDA has an exception of its own; the others raise RuntimeError with these words.
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")

# Our tensors are small, so torch's own threads gain little, and they wait for each other: with one
# core busy, two threads train at a third of one's speed. The cores get whole blocks instead.
CORES = torch.get_num_threads()
torch.set_num_threads(min(max(CORES // 4, 1), 4))
BLOCKS_AT_ONCE = min(CORES // torch.get_num_threads(), 6)

_CHOOSING, _MPS = Lock(), RLock()


def current_device() -> torch.device:
    """The one that the user chose, or else the first that passes a trial step."""
    if (name := device_choice()) == AUTO:
        name = next((gpu for gpu in GPUS if not _fault_of(gpu)), "cpu")
    elif name in GPUS and (fault := _fault_of(name)):
        raise LabelerError(f"The device {name} can't be used ({fault}). Choose auto or cpu.")
    return torch.device(name)


@cache
def _fault_of(gpu: str) -> str:
    """torch also finds cards that it has no kernels for, which only real work shows."""
    if not (torch.cuda if gpu == "cuda" else torch.backends.mps).is_available():
        return "torch finds none"
    try:
        _trial_step(torch.device(gpu))
    except Exception as error:  # each back end has its own kinds
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


@torch.inference_mode(False)
@torch.enable_grad()
def _trial_step(device: torch.device) -> None:
    layers = nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.Linear(288, 2))
    loss = layers.to(device)(torch.rand(2, 4, 8, 8).to(device)).square().mean()
    Optimiser(layers, fine_tuning=False).step(loss, 1.0)
    if not all(weights.isfinite().all() for weights in layers.parameters()):
        raise ArithmeticError("its arithmetic is wrong")


def fast_arithmetic() -> torch.autocast:
    """bfloat16 convolutions, on a CPU that has instructions for them. Others emulate it slowly."""
    return torch.autocast("cpu", enabled=_has_bfloat16())


@cache
def _has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def place(model: Model) -> Model:
    """Moves the model to the device, in the layout that convolves fastest."""
    model.to(current_device())
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return model


@contextmanager
def using_device() -> Iterator[None]:
    """Around all work on the device."""
    with _CHOOSING:
        device = current_device()
    try:
        # Two threads on MPS at once can kill the process.
        with _MPS if device.type == "mps" else nullcontext():
            yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(w in str(error) for w in OUT_OF_MEMORY):
            raise
        message = f"The detector ran out of memory ({device}). Free some, and try again."
        raise LabelerError(message) from error
