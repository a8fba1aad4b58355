"""Detections made by hand, and AP from files."""

import numpy as np

from engine.evaluation.average_precision import Truth, judge
from engine.uncertainty.merging import Merged
from tests.samples import boxes_in, read_rows


def detections(boxes, scores, classes=None, covariance=None):
    boxes, count = np.reshape(boxes, (-1, 7)), len(scores)
    classes = np.zeros(count, int) if classes is None else classes
    vectors = np.zeros((count, classes.max(initial=0) + 2))
    vectors[range(count), classes], vectors[:, -1] = scores, 1 - np.asarray(scores)
    covariances = np.broadcast_to(
        np.zeros((7, 7)) if covariance is None else covariance, (count, 7, 7)
    )
    return Merged(
        boxes, covariances, vectors, np.array(scores), np.full(count, 3), np.zeros(count, int)
    )


def truth_of(boxes):
    boxes = np.reshape(boxes, (-1, 7))
    none = np.zeros(len(boxes), int)
    return Truth(boxes, none, none > 0, none)


def ap50(truth_file, found_file):
    """Whatever the class."""
    truth, scores = (
        truth_of(boxes_in(truth_file)),
        [float(r["score"]) for r in read_rows(found_file)],
    )
    return judge(truth, detections(boxes_in(found_file), scores)).mean(truth)
