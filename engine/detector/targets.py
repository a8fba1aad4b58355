"""What each anchor of a batch of crops should predict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.detector.coder import STRIDE, anchor_positions, encode
from engine.detector.crops import Crop
from engine.detector.examples import UNSURE
from engine.detector.spec import Spec

# An anchor's quality falls from 1 at a box's centre as a Gaussian, this wide for a unit side.
SPREAD = 0.2
MIN_QUALITY = 0.1


class Targets(NamedTuple):
    """Anchors are numbered through (samples, x, y, anchors)."""

    known: np.ndarray  # (samples, x, y, classes): whether a position is done for a class
    taught: np.ndarray  # (samples, x, y): whether it teaches background at all
    positives: np.ndarray  # the anchors that belong to a box, and for each of them:
    classes: np.ndarray
    quality: np.ndarray
    weights: np.ndarray  # its share of its box
    codes: np.ndarray


def assign(crops: Sequence[Crop], spec: Spec) -> Targets:
    known = np.stack([crop.known for crop in crops])
    boxes = np.concatenate([crop.boxes for crop in crops])
    classes = np.concatenate([crop.classes for crop in crops])
    samples = np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])
    box_anchors = np.array([*spec.class_anchors, UNSURE])[classes]

    taught = np.asarray(known.any(axis=-1))
    quality = np.zeros((*taught.shape, len(spec.anchors)), np.float32)
    owners = np.zeros(quality.shape, np.int64)
    _paint(boxes, samples, box_anchors, STRIDE * spec.cell, quality, owners, taught)

    positives = np.flatnonzero(quality)
    owner, best = owners.flat[positives], quality.flat[positives]
    _, i, j, anchors = np.unravel_index(positives, quality.shape)
    positions = anchor_positions(np.column_stack([i, j]), spec)
    codes = encode(boxes[owner], positions, np.array(spec.anchors)[anchors])
    weights = best**2 / np.bincount(owner, best**2)[owner].clip(min=1)
    return Targets(known, taught, positives, classes[owner], best, weights, codes)


@njit(cache=True, nogil=True)
def _paint(
    boxes: np.ndarray,
    samples: np.ndarray,
    anchors: np.ndarray,
    pitch: float,
    quality: np.ndarray,
    owners: np.ndarray,
    taught: np.ndarray,
) -> None:
    size = quality.shape[1]
    for index in range(len(boxes)):
        x, y, _, dx, dy, _, yaw = boxes[index]
        sample, anchor, cos, sin = samples[index], anchors[index], np.cos(yaw), np.sin(yaw)
        radius = np.hypot(dx, dy) / 2 + 2 * pitch
        # A long box's centre is no vaguer than its ends, so its spread is capped by its width.
        along = max(SPREAD * min(dx, 1.6 * dy), 0.7 * pitch)
        across = max(SPREAD * min(dy, 1.6 * dx), 0.7 * pitch)
        for i in range(max(int((x - radius) / pitch), 0), min(int((x + radius) / pitch) + 1, size)):
            for j in range(
                max(int((y - radius) / pitch), 0), min(int((y + radius) / pitch) + 1, size)
            ):
                east, north = (i + 0.5) * pitch - x, (j + 0.5) * pitch - y
                ahead, left = east * cos + north * sin, north * cos - east * sin
                if anchor == UNSURE:
                    if abs(ahead) < dx / 2 + pitch / 2 and abs(left) < dy / 2 + pitch / 2:
                        taught[sample, i, j] = False
                    continue
                value = min(1.0, 1.25 * np.exp(-((ahead / along) ** 2 + (left / across) ** 2) / 2))
                if value > max(MIN_QUALITY, quality[sample, i, j, anchor]):
                    quality[sample, i, j, anchor], owners[sample, i, j, anchor] = value, index
