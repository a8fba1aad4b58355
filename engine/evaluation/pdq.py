"""Probability-based detection quality (Hall et al., 2020), for rotated boxes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from engine.evaluation.average_precision import DOUBTFUL_OVERLAP, Truth
from engine.geometry.box import Box, rotate
from engine.geometry.overlap import overlaps
from engine.uncertainty.merging import Merged

EPSILON = 1e-14
FAINTEST = 0.0027
WORTHLESS = 1e-8
INSIDE_SAMPLES, OUTSIDE_SAMPLES = (16, 10, 8), (30, 22, 14)
YAW_NODES, YAW_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Quality(NamedTuple):
    """The four qualities are means over the true positives."""

    pdq: float
    spatial: float
    label: float
    foreground: float
    background: float
    true_positives: int
    false_positives: int
    false_negatives: int


class Soft:
    """A box whose six faces and yaw are Gaussian. `floor` is the least doubt, in its own widths."""

    def __init__(self, box: np.ndarray, covariance: np.ndarray, floor: float) -> None:
        self.box, (cos, sin) = Box(*box), (math.cos(box[6]), math.sin(box[6]))
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        least = floor * np.array([min(box[3:5]), min(box[3:5]), box[5]])
        # Shape (2, 3): the near and the far face along each axis.
        faces = np.stack([np.hstack([axes, sign * np.eye(3) / 2]) for sign in (-1, 1)])
        variances = np.einsum("fai,ij,faj->fa", faces, covariance[:6, :6], faces)
        self.spreads = np.sqrt(variances.clip(min=0) + least**2) + 1e-9
        self.yaw_spread = math.sqrt(covariance[6, 6] + (least[0] / max(box[3:5])) ** 2)

    def from_top(self, xy: np.ndarray) -> np.ndarray:
        """The chance that the footprint holds each position."""
        local = rotate(self.box.to_local(xy), YAW_NODES[:, None] * self.yaw_spread)
        inside = self._between(local[..., 0], 0) * self._between(local[..., 1], 1)
        return YAW_WEIGHTS @ inside / YAW_WEIGHTS.sum()

    def in_height(self, z: np.ndarray) -> np.ndarray:
        return self._between(z - self.box.z, 2)

    def support(self) -> Box:
        """Outside this, the chance is too faint to count."""
        swing = self.yaw_spread * np.array([self.box.dy, self.box.dx, 0]) / 2
        dx, dy, dz = self.box[3:6] + 6 * np.hypot(self.spreads.max(axis=0), swing)
        return self.box._replace(dx=dx, dy=dy, dz=dz)

    def _between(self, offsets: np.ndarray, axis: int) -> np.ndarray:
        half, (near, far) = self.box[3 + axis] / 2, self.spreads[:, axis]
        return ndtr((offsets + half) / near) * ndtr((half - offsets) / far)


def spatial_qualities(true: Box, soft: Soft, from_top: bool) -> tuple[float, float]:
    """The foreground's and the background's, whose product is the spatial quality."""

    def chances(box: Box, counts: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
        """At the centres of a grid over the box, and which of those the true box holds."""
        x, y, z = (((np.arange(n) + 0.5) / n - 0.5) * box[3 + k] for k, n in enumerate(counts))
        xy = box.from_local(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
        if from_top:
            return soft.from_top(xy), true.covers(xy)
        level = np.abs(z + box.z - true.z) <= true.dz / 2
        return np.outer(soft.from_top(xy), soft.in_height(z + box.z)), np.outer(
            true.covers(xy), level
        )

    support = soft.support()
    foreground = np.log(chances(true, INSIDE_SAMPLES)[0] + EPSILON).mean()
    around, held = chances(support, OUTSIDE_SAMPLES)
    background = np.log(1 - around[~held & (around >= FAINTEST)].clip(max=1) + EPSILON).sum()
    background *= np.divide(support[3:6], true[3:6])[: 2 if from_top else 3].prod() / around.size
    return min(math.exp(foreground), 1.0), min(math.exp(background), 1.0)


def pdq(truth: Truth, found: Merged, floors: np.ndarray, from_top: bool) -> Quality:
    """`floors` has one for each detection. Pairs that don't touch are worth next to nothing."""
    pairs = overlaps(found.boxes, truth.boxes, from_top=True, groups=(found.groups, truth.groups))
    excused = pairs.a[truth.doubtful[pairs.b] & (pairs.iou >= DOUBTFUL_OVERLAP)]
    pairs = pairs.where(~truth.doubtful[pairs.b])
    parts = np.zeros((len(pairs.a), 3))
    for row, (a, b) in enumerate(zip(pairs.a, pairs.b, strict=True)):
        soft = Soft(found.boxes[a], found.covariances[a], floors[a])
        label = found.probabilities[a, :-1][truth.classes[b] : truth.classes[b] + 1].sum()
        parts[row] = *spatial_qualities(Box(*truth.boxes[b]), soft, from_top), label
    spatial = parts[:, 0] * parts[:, 1]
    quality = np.sqrt(np.where(spatial > WORTHLESS, spatial, 0) * parts[:, 2])

    matched = _best_assignment(pairs.a, pairs.b, quality)
    false = len(found) - len(np.union1d(pairs.a[matched], excused))
    missed = int(np.count_nonzero(~truth.doubtful)) - len(matched)
    foreground, background, label = (parts[matched].sum(axis=0) / max(len(matched), 1)).tolist()
    return Quality(
        float(quality[matched].sum()) / max(len(matched) + false + missed, 1),
        float(spatial[matched].sum()) / max(len(matched), 1),
        *(label, foreground, background),
        *(len(matched), false, missed),
    )


def _best_assignment(a: np.ndarray, b: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """The pairs that the Hungarian method picks, run on each cluster of touching boxes."""
    useful = np.flatnonzero(quality > 0)
    if len(useful) == 0:
        return useful
    shift = a.max() + 1
    graph = coo_array((quality[useful], (a[useful], b[useful] + shift)), [shift + b.max() + 1] * 2)
    clusters = connected_components(graph, directed=False)[1][a[useful]]
    order, picked = np.argsort(clusters), []
    for rows in np.split(useful[order], np.flatnonzero(np.diff(clusters[order])) + 1):
        i, j = (np.unique(ends[rows], return_inverse=True)[1] for ends in (a, b))
        pair_at = np.full((i.max() + 1, j.max() + 1), -1)
        pair_at[i, j] = rows
        best = pair_at[linear_sum_assignment((pair_at >= 0) * quality[pair_at], maximize=True)]
        picked += best[best >= 0].tolist()
    return np.array(picked)
