"""Boxes as offsets from anchors, and back."""

import numpy as np

from engine.detector.spec import Spec, Symmetry
from engine.geometry.box import align, wrap

STRIDE = 2  # pillars from one anchor position to the next

# x, y, bottom, log dx, log dy, log dz; the axis as a vector that repeats with the footprint;
# and the heading as a vector, which only chooses the front.
CODE_SIZE = 10
HEADING = slice(8, 10)
MAX_LOG_SCALE = 2.0


def anchor_positions(indices: np.ndarray, spec: Spec) -> np.ndarray:
    return (indices + 0.5) * STRIDE * spec.cell


def encode(boxes: np.ndarray, positions: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """`anchors` has a row of `Anchor` fields, and `positions` an x and y, for each box."""
    symmetry = anchors[:, 3]
    long_axis = boxes[:, 6] + (boxes[:, 4] > boxes[:, 3]) * np.pi / 2
    solid = align(boxes, np.where(symmetry == Symmetry.OBLONG, long_axis, 0.0))
    axis = solid[:, 6] * symmetry
    return np.column_stack(
        [
            (solid[:, :2] - positions) / anchors[:, 1:2] * 2,
            (solid[:, 2] - solid[:, 5] / 2) / anchors[:, 2] * 2,
            np.log(solid[:, 3:6] / anchors[:, :3]) * 2,
            np.cos(axis),
            np.sin(axis),
            np.cos(boxes[:, 6]),
            np.sin(boxes[:, 6]),
        ]
    )


def decode(codes: np.ndarray, positions: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    symmetry = anchors[:, 3]
    sizes = anchors[:, :3] * np.exp(np.clip(codes[:, 3:6] / 2, -MAX_LOG_SCALE, MAX_LOG_SCALE))
    yaw = np.arctan2(codes[:, 7], codes[:, 6]) / symmetry.clip(min=1) * (symmetry > 0)
    backwards = codes[:, 8] * np.cos(yaw) + codes[:, 9] * np.sin(yaw) < 0
    return np.column_stack(
        [
            positions + codes[:, :2] * anchors[:, 1:2] / 2,
            codes[:, 2] * anchors[:, 2] / 2 + sizes[:, 2] / 2,
            sizes,
            wrap(yaw + np.pi * (backwards & (symmetry > 0))),
        ]
    )
