"""Dropout, in training and in the passes after it."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

RATE = 0.2
PERIOD = 1_000_003


def drop_out(values: Tensor, rng: np.random.Generator) -> Tensor:
    """The mask is a random window on one long strip.

    On a CPU, drawing a new mask costs as much as two convolutions. The strip repeats with a
    prime period, so that no channel meets the same part of it twice.
    """
    repeats = 2 ** (values.numel() // PERIOD + 1).bit_length()
    strip = _strip(repeats, values.dtype, values.device, torch.is_inference_mode_enabled())
    start = int(rng.integers(PERIOD))
    return values * strip[start : start + values.numel()].view_as(values)


@lru_cache(maxsize=4)
def _strip(repeats: int, kind: torch.dtype, device: torch.device, _inference: bool) -> Tensor:
    """A tensor made in inference mode can't be trained with, so the mode is part of the key."""
    kept = torch.from_numpy(np.random.default_rng(0).random(PERIOD) >= RATE)
    return (kept / (1 - RATE)).to(device, kind).repeat(repeats)
