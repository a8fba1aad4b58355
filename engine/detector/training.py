"""The training loop, which fits its schedule to a budget of seconds or steps."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from engine.detector.crops import CROP_CELLS, CropSampler
from engine.detector.examples import Examples
from engine.detector.loss import detection_loss
from engine.detector.network import Detector, place
from engine.detector.pillars import pillarise
from engine.detector.settings import Training
from engine.detector.spec import spec_for
from engine.detector.targets import assign
from engine.errors import LabelerError
from engine.progress import Progress

BATCH = 8
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
WARM_UP = 0.03
LOSS_POINTS = 120


@dataclass(frozen=True)
class Trained:
    model: Detector
    steps: int
    losses: list[tuple[float, float]]


def train(examples: Examples, settings: Training, progress: Progress) -> Trained:
    rng = np.random.default_rng(settings.seed)
    spec = spec_for(examples, settings.dropout)
    model = Detector(spec)
    model.initialise(torch.Generator().manual_seed(int(rng.integers(2**32))))
    place(model).train()
    sampler = CropSampler(examples, spec, rng)
    groups: list[dict[str, Any]] = [
        {"params": [p for p in model.parameters() if p.dim() > 1]},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(
        groups,
        betas=(0.9, 0.98),
        weight_decay=WEIGHT_DECAY,
        fused=True,
    )

    def step(done: float) -> float:
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min(0.1 + done / WARM_UP, 1 - done)
        crops = [sampler.sample() for _ in range(BATCH)]
        pillars = pillarise([crop.points for crop in crops], (CROP_CELLS, CROP_CELLS), spec)
        if len(pillars.cells) < 2:  # batch norm needs two
            return np.nan
        features = model.features(model.encode(pillars), rng)
        loss = detection_loss(model, features, assign(crops, spec))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0, foreach=True)
        optimiser.step()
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
    return Trained(model.eval(), steps, losses)
