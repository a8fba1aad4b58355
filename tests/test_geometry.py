import numpy as np
import pytest
import shapely

from engine.geometry.box import align, footprints
from engine.geometry.overlap import nms, overlaps
from tests.samples import random_boxes


def matrix(a, b, **options):
    pairs, result = overlaps(a, b, **options), np.zeros((len(a), len(b)))
    result[pairs.a, pairs.b] = pairs.iou
    return result


def by_shapely(a, b, from_top):
    origin = a[0, :2]
    first, second = (shapely.polygons(footprints(boxes) - origin) for boxes in (a, b))
    shared = shapely.area(shapely.intersection(first[:, None], second))
    sizes = [boxes[:, 3 : 5 if from_top else 6].prod(axis=1) for boxes in (a, b)]
    if not from_top:
        top = np.minimum.outer(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
        bottom = np.maximum.outer(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
        shared *= (top - bottom).clip(min=0)
    return shared / (np.add.outer(*sizes) - shared)


@pytest.mark.parametrize("from_top", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_iou_agrees_with_shapely_at_map_coordinates(seed, from_top):
    rng = np.random.default_rng(seed)
    a, b = random_boxes(rng, 60), random_boxes(rng, 70)
    b[:3, 3:5] *= 20
    np.testing.assert_allclose(
        matrix(a, b, from_top=from_top), by_shapely(a, b, from_top), atol=1e-7
    )


@pytest.mark.parametrize("nudge", [0, 1e-15, 1e-12, 1e-9])
def test_a_box_overlaps_itself_wholly_in_any_description(nudge):
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, 200, spread=500)
    same = align(boxes, rng.uniform(-7, 7, 200)) + nudge
    np.testing.assert_allclose(matrix(boxes, same).diagonal(), 1, atol=1e-6)


def test_nms_keeps_what_a_greedy_search_keeps():
    rng = np.random.default_rng(0)
    boxes, scores, groups = random_boxes(rng, 150), rng.random(150), rng.integers(3, size=150)
    iou = by_shapely(boxes, boxes, False) * (groups[:, None] == groups)
    kept = []
    for index in np.argsort(-scores):
        if not (iou[index, kept] > 0.2).any():
            kept.append(index)
    assert nms(boxes, scores, 0.2, groups).tolist() == kept
