"""Dropout on the encoder's output, in training and in every pass after it."""

import numpy as np
import torch
from torch import Tensor

PERIOD = 1_000_003


class Dropout:
    """Each mask is a random window on one long random strip.

    On a CPU, drawing a new mask costs as much as the first two convolutions. The strip repeats
    with a prime period, so it doesn't depend on the sizes that were asked for before.
    """

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self._strip = torch.from_numpy((rng.random(PERIOD) >= rate).astype(np.float32))

    def __call__(self, values: Tensor) -> Tensor:
        if len(self._strip) < PERIOD + values.numel():
            self._strip = (
                self._strip[:PERIOD].to(values.device).repeat(values.numel() // PERIOD + 2)
            )
        start = int(self.rng.integers(PERIOD))
        return values * self._strip[start : start + values.numel()].view_as(values)
