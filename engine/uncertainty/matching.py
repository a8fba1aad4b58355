"""Which detections of different passes are the same object."""

from dataclasses import dataclass

import numpy as np

from engine.geometry.box import align
from engine.geometry.overlap import overlaps
from engine.uncertainty.detections import Detections

MISSED = -1


@dataclass(frozen=True)
class Sets:
    """One row for each object and one column for each pass, aligned to the row's seed."""

    seeds: np.ndarray  # (n,), the detection that started each set
    members: np.ndarray  # (n, passes), the detection from each pass, or MISSED
    boxes: np.ndarray  # (n, passes, 7)
    probabilities: np.ndarray  # (n, passes, classes + 1)
    counted: np.ndarray  # (n, passes), whether that pass has a member

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each set's members of an array of shape (n, passes, k)."""
        weights = self.counted[..., None]
        return (values * weights).sum(axis=1) / weights.sum(axis=1)


def match_with_fabrication(found: Detections, passes: int, threshold: float) -> Sets:
    """Algorithm 1 of Moses et al.: every detection seeds a set of exactly `passes` members."""
    pairs = overlaps(found.boxes, found.boxes, groups=(found.groups, found.groups))
    pairs = pairs.where(pairs.iou >= threshold)
    pairs = pairs.where(np.lexsort((pairs.b, -pairs.iou)))
    slots, best = np.unique(pairs.a * passes + found.passes[pairs.b], return_index=True)

    seeds = np.arange(len(found))
    members = np.full((len(found), passes), MISSED)
    members.flat[slots] = pairs.b[best]
    members[seeds, found.passes] = seeds
    return _gather(found, seeds, members, counted=np.ones(members.shape, bool))


def match_bsas(found: Detections, passes: int, threshold: float, same_class: bool = False) -> Sets:
    """Exclusive BSAS (Miller et al.): a detection joins the cluster that it overlaps most."""
    groups = found.groups
    if same_class:
        groups = groups * found.probabilities.shape[1] + found.classes
    seeds, members = np.zeros(0, int), np.full((0, passes), MISSED)
    for this_pass in range(passes):
        arrivals = np.flatnonzero(found.passes == this_pass)
        clusters = _gather(found, seeds, members, members != MISSED)
        pairs = overlaps(
            found.boxes[arrivals],
            clusters.mean(clusters.boxes),
            groups=(groups[arrivals], groups[seeds]),
        )
        pairs = pairs.where(pairs.iou >= threshold)
        pairs = pairs.where(np.lexsort((pairs.b, -pairs.iou, pairs.a)))
        alone = np.ones(len(arrivals), bool)
        for arrival, cluster in zip(pairs.a.tolist(), pairs.b.tolist(), strict=True):
            if alone[arrival] and members[cluster, this_pass] == MISSED:
                members[cluster, this_pass], alone[arrival] = arrivals[arrival], False
        started = np.full((alone.sum(), passes), MISSED)
        started[:, this_pass] = arrivals[alone]
        seeds, members = np.append(seeds, arrivals[alone]), np.vstack([members, started])
    return _gather(found, seeds, members, members != MISSED)


def _gather(found: Detections, seeds: np.ndarray, members: np.ndarray, counted: np.ndarray) -> Sets:
    """A missed member is fabricated: no size, the seed's pose, and a uniform class vector."""
    seed_boxes = found.boxes[seeds][:, None]
    missed = (members == MISSED)[..., None]
    absent = seed_boxes * (1, 1, 1, 0, 0, 0, 1)
    boxes = np.where(missed, absent, align(found.boxes[members], seed_boxes[..., 6]))
    uniform = 1 / found.probabilities.shape[1]
    vectors = np.where(missed, uniform, found.probabilities[members])
    return Sets(seeds, members, boxes, vectors, counted)
