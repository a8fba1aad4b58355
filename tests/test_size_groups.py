"""Any mix of classes trains, each at a scale that suits it."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from engine.detector.size_groups import size_groups
from engine.geometry.overlap import iou_with
from engine.labeler import Labeler
from engine.project.results import model_path
from engine.selection.snapshot import snapshot
from engine.settings import Settings
from engine.survey.appearance import Cue
from tests.samples import HEADER, box_line, boxes_in, read_rows, write_lines
from tests.sites import CAR_SIZE, Site, Survey

CAR, BUS, POLE, HALL = CAR_SIZE, (12, 2.6, 3.2), (0.3, 0.3, 7), (60, 36, 9)


def label(survey, *options, **boxes):
    lines = (box_line(name, box) for name, own in boxes.items() for box in own)
    path = write_lines(survey.scratch / "labels.csv", HEADER, *lines)
    survey.cli("import-labels", survey.folder, path, "--complete", *options)


def detected(survey, name):
    survey.cli("detect", survey.folder, "-o", out := survey.scratch / "found.csv", "--force")
    scores = np.array([float(row["score"]) * (row["class"] == name) for row in read_rows(out)])
    return boxes_in(out)[np.argsort(-scores)[: np.count_nonzero(scores > 0.3)]]


def groups_of(survey):
    with Labeler(survey.folder) as labeler:
        taken = snapshot(labeler.project)
        names = [labeler.classes()[key].name for key in taken.class_ids]
        groups = size_groups(taken.examples, Settings())
    return [([names[k] for k in group.spec.class_indices], group.spec) for group in groups]


def weights(survey):
    with Labeler(survey.folder) as labeler:
        return load_file(model_path(labeler.project, labeler.project.current_round()))


@pytest.fixture
def survey(cli, tmp_path):
    return Survey(cli, tmp_path)


def test_a_hall_and_a_pole_leave_the_cars_as_they_were(cli, survey):
    site = Site(96, 14)
    cars = [site.put(10 + 12 * k, 10, CAR, yaw=k) for k in range(6)]
    hall, poles = (
        site.put(48, 62, HALL, yaw=0.1),
        [site.box(9 + 20 * k, 24, POLE) for k in range(4)],
    )
    for pole in poles:
        hit = site.under(pole._replace(dx=0.6, dy=0.6))
        site.add(hit, np.linspace(pole.top, 102, hit.sum()))
    survey.load(site)
    label(survey, car=cars)
    cli("train", survey.folder, "--steps", 25)
    alone = weights(survey)
    label(survey, hall=[hall], pole=poles)
    cli("train", survey.folder, "--steps", 25, "--fresh")
    together = weights(survey)
    assert len(together) == 3 * len(alone)
    assert all(np.array_equal(values, together[name]) for name, values in alone.items())

    cli("rounds", survey.folder, "--restore", 1)
    cli("train", survey.folder, "--steps", 40)
    assert cli.json("rounds", survey.folder)[-1]["started_from"] == "round 1, starter weights"
    for name, boxes in (("car", cars), ("hall", [hall])):
        found = detected(survey, name)
        assert len(found) == len(boxes)
        assert min(iou_with(box, found).max() for box in boxes) > 0.5


def test_like_classes_share_a_network_and_a_class_of_two_sizes_has_two(survey):
    site = Site(192, 1)
    survey.load(site)
    sizes = {"car": CAR, "bus": BUS, "pole": POLE, "building": (12, 8, 7)}
    boxes = {
        name: [site.box(15 * k + 10, 20 * row + 10, size) for k in range(5)]
        for row, (name, size) in enumerate(sizes.items())
    }
    boxes["building"] += [site.box(32 + 64 * k, 150, HALL) for k in range(3)]
    label(survey, **boxes)
    groups = sorted((names, round(spec.anchors[0].length)) for names, spec in groups_of(survey))
    assert groups == [(["building"], 12), (["building"], 60), (["car", "bus"], 4), (["pole"], 0)]


def test_things_on_roofs_are_learned_at_any_height(cli, survey):
    site, units = Site(96, 8), []
    for x, height in ((24, 6), (72, 23)):
        roof = site.put(x, 48, (36, 80, height), yaw=0)
        for k in range(5):
            units.append(
                site.put(x + 7 * (-1) ** k, 20 + 14 * k, (3, 2, 1.2), bottom=roof.top, yaw=k)
            )
    survey.load(site)
    west = [
        tile["tile"] for tile in cli.json("queue", survey.folder) if tile["bounds"][0] < units[1].x
    ]
    label(survey, "--tiles", *west, unit=units[:5])
    cli("train", survey.folder, "--steps", 80)
    found = detected(survey, "unit")
    assert len(found) == len(units)
    assert min(iou_with(unit, found).max() for unit in units) > 0.5


@pytest.mark.parametrize("bright", [False, True])
def test_a_class_reads_intensity_only_if_that_tells_it_from_other_things(survey, bright):
    site = Site(64)
    things = [site.put(8 + 9 * k, y, CAR) for y in (24, 32) for k in range(6)]
    own = np.any([site.under(box) for box in things[:6]], axis=0)
    survey.load(site, intensity=site.rng.integers(100, 200, len(own)) + 300 * own * bright)
    label(survey, car=things[:6])
    [(_, spec)] = groups_of(survey)
    assert spec.cues == (Cue.INTENSITY,) * bright
    if bright:
        survey.cli("train", survey.folder, "--steps", 120)
        best = detected(survey, "car")[:6]
        assert min(iou_with(box, best).max() for box in things[:6]) > 0.5
