"""The training loop, which fits its schedule to a budget of seconds or steps."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from engine.detector.crops import CROP_CELLS, CropSampler
from engine.detector.device import place, using_device
from engine.detector.examples import Examples
from engine.detector.grouping import Grouped
from engine.detector.loss import detection_loss
from engine.detector.network import Detector
from engine.detector.optimiser import Optimiser
from engine.detector.spec import spec_for
from engine.detector.targets import Targets, assign
from engine.detector.warm_start import Start, inherit
from engine.errors import LabelerError
from engine.progress import Progress, Stage
from engine.settings import Settings, Training

BATCH = 8
WARM_UP = 0.03
LOSS_POINTS = 120
MIN_POINTS = 16  # for batch norm

# Takes one step, given the share of the budget that is spent, and returns the loss.
Learner = Callable[[float], float]


@dataclass(frozen=True)
class Trained:
    members: list[Detector]
    steps: int
    losses: list[tuple[float, float]]
    started_from: str


@using_device()
def train(
    examples: Examples, settings: Settings, budget: Training, progress: Progress, start: Start
) -> Trained:
    """`start` picks the model to begin from. An ensemble's members take turns at the budget."""
    rng, spec = np.random.default_rng(budget.seed), spec_for(examples, settings)
    count = settings.sampling.passes if spec.source == "ensemble" else 1
    members, donor = [Detector(spec) for _ in range(count)], start(spec)
    for number, model in enumerate(members):
        model.initialise(torch.Generator().manual_seed(int(rng.integers(2**32))))
        if donor:
            inherit(model, donor, number)
    with ThreadPoolExecutor(1, "batches") as helper:
        batches = _Batches(members[0], CropSampler(examples, spec, rng.spawn(1)[0]), helper)
        learners = [_learner(model, batches, rng, donor is not None) for model in members]
        steps, losses = _spend(budget, learners, progress)
    if not losses:
        raise LabelerError("The finished tiles hold too few points to learn from.")
    if not all(weights.isfinite().all() for model in members for weights in model.parameters()):
        raise LabelerError("Training diverged. Look for boxes of absurd size, and retrain.")
    return Trained(members, steps, losses, donor.name if donor else "scratch")


def _spend(
    budget: Training, learners: Sequence[Learner], progress: Progress
) -> tuple[int, list[tuple[float, float]]]:
    # The first step loads and compiles code, which is no part of the budget.
    recent, steps, started = [learners[0](0.0)], 1, time.monotonic()
    losses: list[tuple[float, float]] = []
    while True:
        elapsed = time.monotonic() - started
        done = steps / budget.steps if budget.steps else elapsed / budget.seconds
        progress.advance(Stage.TRAINING, min(done, 1.0))
        if min(done, 1.0) * LOSS_POINTS >= len(losses) + 1 and np.isfinite(recent).any():
            losses.append((round(elapsed, 2), round(float(np.nanmean(recent)), 4)))
            progress.loss(*losses[-1])
            recent = []
        if done >= 1:
            return steps, losses
        recent.append(learners[steps % len(learners)](done))
        steps += 1


class _Batches:
    """Another thread makes the next batch during the backward pass, which needs no Python."""

    def __init__(self, model: Detector, sampler: CropSampler, helper: ThreadPoolExecutor) -> None:
        self._model, self._sampler, self._helper = model, sampler, helper
        self.order()

    def order(self) -> None:
        self.next = self._helper.submit(self._make)

    def _make(self) -> tuple[Grouped, Targets]:
        crops, spec = [self._sampler.sample() for _ in range(BATCH)], self._model.spec
        grouped = self._model.backbone.group([c.points for c in crops], [CROP_CELLS] * 2, spec)
        return grouped, assign(crops, spec)


def _learner(
    model: Detector, batches: _Batches, rng: np.random.Generator, fine_tuning: bool
) -> Learner:
    optimiser = Optimiser(place(model).train(), fine_tuning)
    dropout = rng if model.spec.source.endswith("dropout") else None

    def step(done: float) -> float:
        grouped, targets = batches.next.result()
        if len(grouped.features) < MIN_POINTS:
            batches.order()
            return np.nan
        loss = detection_loss(
            model, model.features(model.trunk(grouped), grouped, dropout), targets
        )
        batches.order()
        optimiser.step(loss, min(0.1 + done / WARM_UP, 1 - done))
        return loss.item()

    return step
