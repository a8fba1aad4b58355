"""Where the network runs: CUDA or Apple's MPS if torch finds one, or else the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from torch import nn

from engine.errors import LabelerError

Model = TypeVar("Model", bound=nn.Module)
# Only CUDA has an exception of its own; the others raise RuntimeError with these words.
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")

# Our tensors are small, so torch's own threads gain little, and they wait for each other: with one
# core busy, two threads train at a third of one's speed. The cores get whole blocks instead.
CORES = torch.get_num_threads()
torch.set_num_threads(min(max(CORES // 4, 1), 4))
BLOCKS_AT_ONCE = min(CORES // torch.get_num_threads(), 6)


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_arithmetic() -> torch.autocast:
    """bfloat16 convolutions, on a CPU that has instructions for them. Others emulate it slowly."""
    return torch.autocast("cpu", enabled=_has_bfloat16())


@cache
def _has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def place(model: Model) -> Model:
    """Moves the model to the device, in the layout that convolves fastest."""
    model.to(best_device())
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return model


@contextmanager
def reporting_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(w in str(error) for w in OUT_OF_MEMORY):
            raise
        message = f"The detector ran out of memory ({best_device()}). Free some, and try again."
        raise LabelerError(message) from error
