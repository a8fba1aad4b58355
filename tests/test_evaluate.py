import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from engine.api import Labeler
from engine.evaluation.average_precision import Truth, judge
from engine.evaluation.check import check_accuracy, mean_ap50
from engine.evaluation.pdq import Soft, pdq
from engine.evaluation.trial import Trial, make_trial, trial_places
from engine.geometry.box import Box
from engine.project.round_records import Trend
from engine.settings import MERGINGS, SOURCES
from engine.synthetic.survey import EAST
from tests.judging import ap50, detections, truth_of
from tests.samples import CAR, HEADER, random_boxes, read_rows, write_lines


def independently(shared, truth, found):
    return json.loads(subprocess.check_output([sys.executable, shared / "score.py", truth, found]))


def test_average_precision_agrees_with_the_independent_scorer(shared, tmp_path):
    rng = np.random.default_rng(0)
    truth = Truth(
        random_boxes(rng, 80, 25), rng.integers(3, size=80), rng.random(80) < 0.2, np.zeros(80, int)
    )
    copies = rng.integers(80, size=150)
    boxes = truth.boxes[copies] + rng.uniform(-0.25, 0.25, (150, 7))
    found = detections(boxes, -np.sort(-rng.random(150)), truth.classes[copies])
    for name, column, rows in (
        ("truth", "ignore", zip(truth.classes, truth.boxes, truth.doubtful * 1, strict=True)),
        ("found", "score", zip(found.classes, found.boxes, found.scores, strict=True)),
    ):
        lines = [",".join(map(str, [kind, *box, last])) for kind, box, last in rows]
        write_lines(tmp_path / name, f"{HEADER},{column}", *lines)
    expected = independently(shared, tmp_path / "truth", tmp_path / "found")
    for measure, from_top in (("ap50_3d", False), ("ap50_top", True)):
        assert judge(truth, found, from_top=from_top).mean(truth) == pytest.approx(
            expected[measure], abs=1e-4
        )


def test_evaluate_agrees_with_scoring_the_detections(cli, shared, trained, town, tmp_path):
    result = cli.json("evaluate", trained)
    cli("detect", trained, town / "seen.laz", "-o", tmp_path / "found.csv")
    expected = independently(shared, town / "seen.csv", tmp_path / "found.csv")
    assert result["ap50_3d"] == pytest.approx(expected["ap50_3d"], abs=1e-3)


def test_evaluate_gives_each_class_and_says_when_nothing_was_held_out(cli, trained):
    result = cli.json("evaluate", trained)
    assert {row["class"]: row["boxes"] for row in result["classes"]} == cli.json("info", trained)[
        "classes"
    ]
    assert 0.1 < result["pdq_3d"]["pdq"] < result["pdq_top"]["pdq"] < 1
    assert not result["held_out"]
    assert "not held out" in cli("evaluate", trained).err


@pytest.mark.parametrize("from_top", [False, True])
def test_pdq_by_hand(from_top):
    def quality(boxes, scores):
        return pdq(truth_of([CAR]), detections(boxes, scores), np.zeros(len(scores)), from_top)

    assert quality([CAR], [0.5]).pdq == pytest.approx(0.5**0.5)
    assert quality([CAR] * 10, [1.0] * 10).pdq == pytest.approx(0.1)
    assert quality([CAR._replace(x=0)], [1.0])[5:] == (0, 1, 1)


def test_pdq_rewards_doubt_that_fits_the_error():
    def quality(deviation):
        found = detections(
            [CAR._replace(x=CAR.x + 0.3)], [1.0], None, np.diag([deviation**2, *[0] * 6])
        )
        return pdq(truth_of([CAR]), found, np.full(1, 0.02), True).pdq

    assert quality(0.01) < quality(0.3) > quality(3)


def test_the_chance_of_containing_a_point_agrees_with_sampling():
    rng = np.random.default_rng(0)
    factor = rng.normal(0, (0.1, 0.1, 0.05, 0.1, 0.05, 0.05, 0.02), (3, 7))
    factor[1:, 6], factor[0, :6] = 0, 0
    covariance = factor.T @ factor + np.diag([0.01, 0.01, 0.002, 0.01, 0.005, 0.002, 0.002])
    points = rng.uniform(-1, 1, (300, 3)) * (3, 2.5, 1.2) + CAR[:3]
    samples = map(Box._make, rng.multivariate_normal(CAR, covariance, 3000))
    held = np.mean(
        [b.covers(points[:, :2]) & (abs(points[:, 2] - b.z) <= b.dz / 2) for b in samples], axis=0
    )
    soft = Soft(np.array(CAR), covariance, 0)
    np.testing.assert_allclose(
        soft.from_top(points[:, :2]) * soft.in_height(points[:, 2]), held, atol=0.08
    )


def trial(tiles, found_share):
    """Three cars in each tile, of which the model finds a share."""
    boxes = np.array([CAR._replace(x=10.0 * k) for k in range(3 * tiles)])
    owners, found = (
        np.arange(3 * tiles) // 3,
        np.random.default_rng(0).random(3 * tiles) < found_share,
    )
    return Trial(
        truth_of(boxes),
        detections(boxes[found], [0.9] * found.sum()),
        [1],
        owners,
        owners[found],
        np.ones(tiles),
    )


def test_accuracy_has_an_interval_only_when_there_are_enough_boxes():
    assert "too few to tell" in str(check_accuracy(trial(3, 0.7), 3, None))
    few, many = (check_accuracy(trial(tiles, 0.7), tiles, None) for tiles in (10, 160))
    assert few.low < few.ap50 < few.high
    assert many.high - many.low == pytest.approx(2 * 1.645 * (0.7 * 0.3 / 480) ** 0.5, rel=0.2)
    assert (few.high - few.low) / (many.high - many.low) == pytest.approx(4, rel=0.5)


def test_a_check_tile_counts_for_as_many_tiles_as_it_stands_for():
    half = trial(40, 0.5)
    missed = np.bincount(half.truth_tiles) - np.bincount(half.found_tiles, minlength=40)
    weights = np.where(missed, 1.0, 10.0)
    recall = weights[half.found_tiles].sum() / weights[half.truth_tiles].sum()
    assert check_accuracy(half._replace(weights=weights), 40, None).ap50 == pytest.approx(recall)
    assert recall > check_accuracy(half, 40, None).ap50 + 0.1


def test_an_accuracy_says_when_it_leaves_classes_out():
    assert str(check_accuracy(trial(10, 0.7)._replace(class_ids=[1, 2]), 10, None)).endswith(
        "on 30 boxes, leaving out 1 class"
    )


def test_labeling_is_said_to_have_stopped_paying_only_when_it_has():
    assert "stopped paying" in str(check_accuracy(trial(40, 0.8), 40, earlier=trial(40, 0.8)))
    assert check_accuracy(trial(40, 0.8), 40, earlier=trial(40, 0.6)).trend is Trend.UNKNOWN
    assert check_accuracy(trial(40, 0.8), 40, None).trend is Trend.UNKNOWN


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        (0.9, 0.2, "got worse"),
        (0.9, 0.7, "got worse"),
        (0.03, 0.03, "hasn't learned"),
        (0, 0, "hasn't learned"),
    ],
)
def test_a_fall_or_a_failure_is_not_called_a_plateau(before, now, words):
    said = str(check_accuracy(trial(40, now), 40, earlier=trial(40, before)))
    assert words in said
    assert "stopped paying" not in said


@pytest.mark.parametrize(
    ("label", "detection", "boxes", "counted", "ap"),
    [(-0.05, 0.05, 2, 2, 1), (0.05, -0.05, 1, 1, 1), (-0.05, 9, 2, 1, 0.5), (9, -3, 1, 2, 0.5)],
)
def test_at_a_check_tiles_edge_a_detection_goes_with_its_label(
    project, label, detection, boxes, counted, ap
):
    """The two offsets are from the tile's eastern edge. Another car, in its middle, is found."""
    with Labeler(project) as labeler:
        tile, edge = labeler.tiles()[0], EAST + 32
        labeler.add_class("car")
        labels = [labeler.add(tile, box, "car") for box in (CAR._replace(x=edge + label), CAR)]
        labeler.finish(tile)
        found = detections([CAR._replace(x=edge + detection), CAR], [0.9, 0.8])
        found = replace(found, groups=np.full(2, tile.scene))
        made = make_trial(found, [1], labeler.tiles()[:1], labels, 32)
    assert (made.boxes, len(made.found), mean_ap50(made)) == (boxes, counted, (ap, ap))


def test_a_trial_looks_as_far_beyond_its_tiles_as_a_hit_on_a_large_label_could_lie(project):
    with Labeler(project) as labeler:
        own, beside = labeler.tiles()
        labeler.add_class("hall")
        for length, places in ((4, [own.place]), (30, [own.place, beside.place])):
            label = labeler.add(own, CAR._replace(x=EAST + 31, dx=length), "hall")
            assert trial_places(labeler.project.scenes(), [own], [label]) == places


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_of_passes_disagrees_a_little_and_merges_both_ways(cli, trained, town, source):
    cli("train", trained, "--source", source, "--passes", 2, "--steps", 30, "--metric", "variance")
    assert cli.json("queue", trained)[0]["score"] > 0
    for merging in MERGINGS:
        path = trained.parent / f"{merging}.csv"
        cli(
            "detect",
            trained,
            town / "unseen.laz",
            "-o",
            path,
            "--source",
            source,
            "--merging",
            merging,
        )
        assert ap50(town / "unseen.csv", path) > 0.6
        assert 0 < np.median([float(row["sd_dx"]) for row in read_rows(path)[:8]]) < 0.3


def test_passes_that_the_model_was_not_trained_for_are_refused(cli, trained, tmp_path):
    assert "no ensemble passes" in cli.refusal(
        "detect", trained, "-o", tmp_path / "a.csv", "--source", "ensemble"
    )
