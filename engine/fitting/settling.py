"""The network says about how tall a thing is, and what it stands on. The points say exactly."""

import numpy as np

from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box, align, reach, wrap
from engine.survey.scene import Area, Scene

MOST_POINTS = 12_000
TOP_RANGE = (0.72, 1.3)  # times the network's height, within which the top is looked for
BORDER = 0.8  # metres around a box in which its support shows
LOWEST_SUPPORT = 0.05
FITTING = 0.6  # metres: the least that a thing on a roof stands out
TOP_GAP = 0.2  # of the height: what hangs further above is something else


def settled(scene: Scene, box: Box, ceiling: float) -> Box | None:
    """`box` has its z above the terrain; the result is on the map. None if no point is in it."""
    area = Area.around(box.x, box.y, float(reach(np.array(box))) + 2 * BORDER)
    patch = scene.read(area, slice(None, None, scene.estimate_points(area) // MOST_POINTS + 1))
    patch = patch.where(patch.heights < ceiling)
    xy = np.column_stack([patch.points["x"], patch.points["y"]]) + np.array(area[:2])
    outside = (np.abs(box.to_local(xy)) - (box.dx / 2, box.dy / 2)).max(axis=1)
    z, base = patch.points["z"].astype(float), float(scene.bases(np.array([box]))[0])
    if box.bottom > LOWEST_SUPPORT:
        around = (outside > 0.1) & (outside < 2 * BORDER)
        around &= np.abs(patch.heights - box.bottom) < 0.6 * box.dz + 0.3
        if np.count_nonzero(around) > 2:
            base = _level(xy[around] - box[:2], z[around])
        else:  # nothing holds it up, so it is the top of something that stands on the ground
            box = box._replace(z=box.top / 2, dz=box.top)

    # A slender thing has few points, and they may lie just outside its box.
    slack = max(0.25 - 0.1 * min(box.dx, box.dy), 0)
    heights = np.sort(z[outside < slack]) - base
    heights = heights[(heights > 0.15 * box.dz) & (heights < TOP_RANGE[1] * box.dz + 0.1)]
    if len(heights) == 0:
        return None
    last = (np.diff(heights, append=np.inf) > TOP_GAP * box.dz) & (heights > TOP_RANGE[0] * box.dz)
    heights = heights[: last.argmax() + 1]
    # The highest few points may be a fin, which counts, or a chimney, which doesn't.
    tops = np.quantile(heights, (0.975, 0.998), method="higher") if last.any() else [box.dz]
    height = float(
        min(tops, key=lambda top: abs(top - box.dz)) if np.ptp(tops) > FITTING else tops[-1]
    )
    dx, dy, dz = np.clip((box.dx, box.dy, height), MIN_SIDE, MAX_SIDE).tolist()
    return Box(box.x, box.y, base + dz / 2, dx, dy, dz, box.yaw)


def lengthwise(box: Box, heading: float | None = None) -> Box:
    """The same solid, with its length first, and facing the `heading` as nearly as it can."""
    yaw = box.yaw + np.pi / 2 * (box.dy > box.dx)
    if heading is not None and np.cos(yaw - heading) < 0:
        yaw += np.pi
    return Box._make(align(np.array(box), yaw).tolist())._replace(yaw=float(wrap(yaw)))


def _level(offsets: np.ndarray, z: np.ndarray) -> float:
    """Of a roof at the box's middle. It may slope, and hold other things."""
    terms, kept = np.column_stack([np.ones(len(z)), offsets]), z <= np.quantile(z, 0.9)
    if len(z) < 12:
        return float(np.median(z))
    for _ in range(4):
        plane = np.linalg.lstsq(terms[kept], z[kept])[0]
        kept = (gaps := np.abs(z - terms @ plane)) <= np.quantile(gaps, 0.6)
    return float(np.clip(plane[0], z.min(), z.max()))
