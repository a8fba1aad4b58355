"""How unlike its class a box is, for finding mistakes."""

import numpy as np

LEAST_SPREAD = 0.03


def oddness(boxes: np.ndarray) -> np.ndarray:
    """The side that is furthest from the median, in robust standard deviations of its logarithm."""
    if len(boxes) == 0:
        return np.zeros(0)
    sides = np.log(np.column_stack([np.sort(boxes[:, 3:5]), boxes[:, 5]]))
    gaps = np.abs(sides - np.median(sides, axis=0))
    return (gaps / (1.48 * np.median(gaps, axis=0)).clip(min=LEAST_SPREAD)).max(axis=1)
