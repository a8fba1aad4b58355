"""The training loop, which fits its schedule to a budget of seconds or steps."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from engine.detector.crops import CROP_CELLS, CropSampler
from engine.detector.device import place, reporting_memory
from engine.detector.dropout import Dropout
from engine.detector.examples import Examples
from engine.detector.loss import detection_loss
from engine.detector.network import Detector
from engine.detector.optimiser import Optimiser
from engine.detector.settings import Training
from engine.detector.spec import spec_for
from engine.detector.targets import assign
from engine.detector.warm_start import Start, inherit, starter
from engine.errors import LabelerError
from engine.progress import Progress

BATCH = 8
WARM_UP = 0.03
LOSS_POINTS = 120
MIN_POINTS = 16  # for batch norm


@dataclass(frozen=True)
class Trained:
    model: Detector
    steps: int
    losses: list[tuple[float, float]]
    started_from: str


@reporting_memory()
def train(
    examples: Examples, settings: Training, progress: Progress, start: Start = starter
) -> Trained:
    """`start` picks the model that the new one begins from, if there is one."""
    rng = np.random.default_rng(settings.seed)
    spec = spec_for(examples, settings)
    model = Detector(spec)
    model.initialise(torch.Generator().manual_seed(int(rng.integers(2**32))))
    if donor := start(spec):
        inherit(model, donor)
    place(model).train()
    sampler = CropSampler(examples, spec, rng)
    optimiser = Optimiser(model, donor is not None)
    dropout = Dropout(spec.dropout, rng)

    def step(done: float) -> float:
        crops = [sampler.sample() for _ in range(BATCH)]
        grouped = model.backbone.group(
            [crop.points for crop in crops], (CROP_CELLS, CROP_CELLS), spec
        )
        if len(grouped.features) < MIN_POINTS:
            return np.nan
        features = model.features(model.encode(grouped), grouped, dropout)
        loss = detection_loss(model, features, assign(crops, spec))
        optimiser.step(loss, min(0.1 + done / WARM_UP, 1 - done))
        return loss.item()

    # The first step loads and compiles code, which is no part of the budget.
    recent, steps, started = [step(0.0)], 1, time.monotonic()
    losses: list[tuple[float, float]] = []
    while True:
        elapsed = time.monotonic() - started
        done = steps / settings.steps if settings.steps else elapsed / settings.seconds
        progress.advance("Training", min(done, 1.0))
        if min(done, 1.0) * LOSS_POINTS >= len(losses) + 1 and np.isfinite(recent).any():
            losses.append((round(elapsed, 2), round(float(np.nanmean(recent)), 4)))
            progress.loss(*losses[-1])
            recent = []
        if done >= 1:
            break
        recent.append(step(done))
        steps += 1
    if not losses:
        raise LabelerError("The finished tiles hold too few points to learn from.")
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise LabelerError("Training diverged. Look for boxes of absurd size, and retrain.")
    return Trained(model.eval(), steps, losses, donor.name if donor else "scratch")
