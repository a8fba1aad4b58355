"""The training loop, which fits its schedule to a budget of seconds or steps."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
import torch

from engine.detector.crops import CROP_CELLS, CropSampler
from engine.detector.device import BLOCKS_AT_ONCE, current_device, place, using_device
from engine.detector.grouping import Grouped
from engine.detector.loss import detection_loss
from engine.detector.network import Detector
from engine.detector.optimiser import Optimiser
from engine.detector.size_groups import SizeGroup
from engine.detector.targets import Targets, assign
from engine.detector.warm_start import Start, inherit
from engine.detector.weights import Model
from engine.errors import LabelerError
from engine.progress import Progress, Stage
from engine.settings import Training

BATCH = 8
WARM_UP = 0.03
LOSS_POINTS = 120
MIN_POINTS = 16  # for batch norm


@dataclass(frozen=True)
class Trained:
    model: Model
    steps: int  # of the group of classes that took most
    losses: list[tuple[float, float]]
    started_from: str


@using_device()
def train(
    groups: Sequence[SizeGroup], passes: int, budget: Training, progress: Progress, start: Start
) -> Trained:
    """The groups share the seconds, and each has the steps. An ensemble's members take turns."""
    on_cpu = current_device().type == "cpu"
    at_once = min(len(groups), BLOCKS_AT_ONCE if on_cpu else 1)
    with (
        ThreadPoolExecutor(at_once, "batches") as helper,
        ThreadPoolExecutor(at_once, "steps") as pool,
    ):
        learners = [
            _Learner(group, len(groups), passes, budget.seed, start, helper) for group in groups
        ]
        losses = _spend(budget, learners, pool, at_once, progress)
    model = [learner.members for learner in learners]
    if not losses:
        raise LabelerError("The finished tiles hold too few points to learn from.")
    if not all(weights.isfinite().all() for ks in model for k in ks for weights in k.parameters()):
        raise LabelerError("Training diverged. Look for boxes of absurd size, and retrain.")
    donors = ", ".join(sorted({learner.started_from for learner in learners}))
    return Trained(model, max(learner.steps for learner in learners), losses, donors)


def _spend(
    budget: Training,
    learners: Sequence["_Learner"],
    pool: ThreadPoolExecutor,
    at_once: int,
    progress: Progress,
) -> list[tuple[float, float]]:
    # The first steps load and compile code, which is no part of the budget.
    recent, started = [learner.step(0.0) for learner in learners], time.monotonic()
    losses: list[tuple[float, float]] = []
    running: dict[Future[float], _Learner] = {}

    def spent(learner: _Learner) -> float:
        share = learner.turns / budget.steps if budget.steps else elapsed / (budget.seconds or 1)
        return min(share, 1.0)

    while True:
        elapsed = time.monotonic() - started
        progress.advance(Stage.TRAINING, done := min(map(spent, learners)))
        if done * LOSS_POINTS >= len(losses) + 1 and np.isfinite(recent).any():
            losses.append((round(elapsed, 2), round(float(np.nanmean(recent)), 4)))
            progress.loss(*losses[-1])
            recent = []
        idle = [k for k in learners if k not in running.values() and spent(k) < 1]
        for learner in sorted(idle, key=lambda k: k.turns)[: at_once - len(running)]:
            running[pool.submit(learner.step, spent(learner))] = learner
        if not running:
            return losses
        for finished in wait(running, return_when=FIRST_COMPLETED).done:
            del running[finished]
            recent.append(finished.result())


class _Learner:
    """Trains one group's networks. Its own generator keeps it apart from the other groups."""

    def __init__(
        self,
        group: SizeGroup,
        groups: int,
        passes: int,
        seed: int,
        start: Start,
        helper: ThreadPoolExecutor,
    ) -> None:
        self._spec, self._effort, self._helper = group.spec, group.effort, helper
        self._rng, donor = np.random.default_rng(seed), start.donor(group.spec)
        count = passes if group.spec.source == "ensemble" else 1
        self.members = [Detector(group.spec) for _ in range(count)]
        for number, network in enumerate(self.members):
            network.initialise(torch.Generator().manual_seed(int(self._rng.integers(2**32))))
            if donor:
                inherit(network, donor, number)
        self.steps, self.started_from = 0, donor.name if donor else "scratch"
        self._optimisers = [Optimiser(place(k).train(), donor is not None) for k in self.members]
        self._sampler = CropSampler(group.examples, group.spec, self._rng.spawn(1)[0], groups)
        self._next = helper.submit(self._batch)

    @property
    def turns(self) -> float:
        return self.steps / self._effort

    def step(self, spent: float) -> float:
        """Given the share of the budget that is spent. Returns the loss."""
        (grouped, targets), turn = self._next.result(), self.steps % len(self.members)
        network, loss = self.members[turn], None
        if len(grouped.features) >= MIN_POINTS:
            dropout = self._rng if self._spec.source.endswith("dropout") else None
            features = network.features(network.trunk(grouped), grouped, dropout)
            loss = detection_loss(network, features, targets)
        # Another thread makes the next batch during the backward pass, which needs no Python.
        self._next = self._helper.submit(self._batch)
        self.steps += 1
        if loss is None:
            return np.nan
        self._optimisers[turn].step(loss, min(0.1 + spent / WARM_UP, 1 - spent))
        return loss.item()

    def _batch(self) -> tuple[Grouped, Targets]:
        crops = [self._sampler.sample() for _ in range(BATCH)]
        grouped = self.members[0].backbone.group(
            [c.points for c in crops], [CROP_CELLS] * 2, self._spec
        )
        return grouped, assign(crops, self._spec)
