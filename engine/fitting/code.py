"""A box as the click network's outputs, in a form that has no jump at any yaw."""

import numpy as np

# A view has one answer for things that are flat, one for the upright and one for the slender,
# so that a car and the crown over it are not averaged. These part them, as height over length.
SHAPE_LIMITS = np.array([0.0, 0.75, 3.5, np.inf])
SHAPES = len(SHAPE_LIMITS) - 1

CENTRE = slice(0, 2)
SIZE = 2  # the mean of the logarithms of length and width
STRETCH = slice(3, 5)  # half the logarithm of their ratio, as a vector at twice the yaw
AXES = slice(5, 7)  # a unit vector at four times the yaw, which also a square has
HEIGHT, LIFT = 7, 8  # the lift is the bottom's height above the view's floor
# Logits: it stands on a structure; it is round; it is what was meant; it is an object at all;
# what was meant is too large for this view.
RAISED, ROUND, MEANT, REAL, LARGER = range(9, 14)
CODE_SIZE = 14
USUAL_SHARE = 0.3  # of the view's side
CENTRE_GAIN = 8.0


def encode(boxes: np.ndarray, floor: float) -> np.ndarray:
    """The boxes are in a view's axes, with heights above the terrain. The logits are left at 0."""
    codes, yaw = np.zeros((len(boxes), CODE_SIZE)), boxes[:, 6:]
    length, width = np.log(boxes[:, 3:5] / USUAL_SHARE).T
    codes[:, CENTRE], codes[:, SIZE] = CENTRE_GAIN * boxes[:, :2], (length + width) / 2
    codes[:, STRETCH] = (
        (length - width)[:, None] / 2 * np.hstack([np.cos(2 * yaw), np.sin(2 * yaw)])
    )
    codes[:, AXES] = np.hstack([np.cos(4 * yaw), np.sin(4 * yaw)])
    codes[:, HEIGHT] = np.log(boxes[:, 5] / 3)
    codes[:, LIFT] = np.arcsinh(boxes[:, 2] - boxes[:, 5] / 2 - floor)
    return codes


def decode(codes: np.ndarray, floors: np.ndarray | float, yaw: float | None = None) -> np.ndarray:
    """With a `yaw`, the box of that yaw which comes nearest."""
    stretch, axes = codes[:, STRETCH] @ (1, 1j), codes[:, AXES] @ (1, 1j)
    yaws = np.angle(axes + stretch**2) / 4 if yaw is None else np.full(len(codes), yaw)
    half_ratio = (stretch * np.exp(-2j * yaws)).real
    sides = codes[:, SIZE, None] + np.column_stack([half_ratio, -half_ratio])
    height = 3 * np.exp(codes[:, HEIGHT].clip(-4, 4))
    bottom = (floors + np.sinh(codes[:, LIFT].clip(-5, 5))).clip(min=0) * (codes[:, RAISED] > 0)
    centres, sides = codes[:, CENTRE] / CENTRE_GAIN, USUAL_SHARE * np.exp(sides.clip(-5, 2))
    return np.column_stack([centres, bottom + height / 2, sides, height, yaws])
