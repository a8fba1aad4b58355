import shutil
import sys

import numpy as np
import pytest

from engine import rounds
from engine.api import Labeler
from engine.cli.terminal import TerminalProgress
from engine.project.project import Project
from engine.project.records import Reason
from engine.selection.inspection import inspect
from engine.selection.second_look import second_look
from engine.selection.strategy import REASONS, TileEstimates, default_scores, estimate_tiles
from engine.uncertainty.detections import Detections
from engine.uncertainty.objects import find_objects
from engine.uncertainty.options import STRATEGIES
from tests.samples import CAR, HEADER, field, read_rows, write_las, write_lines


def add_bare_ground(cli, project):
    """Sixty tiles."""
    path = write_las(project.parent / "bare.laz", field(320, 192, (), density=1))
    cli("import", project, path, "--scene", "bare")


def test_every_metric_reranks_from_the_stored_passes_alone(cli, trained, monkeypatch):
    usual = cli.json("queue", trained)
    shutil.rmtree(trained / "models")
    monkeypatch.setitem(sys.modules, "engine.detector.inference", None)
    queues = {name: cli.json("queue", trained, "--metric", name) for name in STRATEGIES}
    assert len({str([row["score"] for row in rows]) for rows in queues.values()}) == len(STRATEGIES)
    assert queues["default"] == cli.json("queue", trained) == usual
    cli("queue", trained, "--metric", "entropy", "--keep")
    assert cli.json("queue", trained) == queues["entropy"]


def test_find_leads_to_the_tiles_that_hold_the_class(cli, trained, town):
    rows = [row for row in read_rows(town / "unseen.csv") if row["class"] == "van"]
    holding = {(float(row["x"]) // 32, float(row["y"]) // 32) for row in rows}
    first = cli.json("queue", trained, "--find", "Van")[0]
    assert (first["x_m"] // 32, first["y_m"] // 32) in holding
    assert "no model has learned" in cli.refusal("queue", trained, "--find", "yeti")


def test_a_search_ends_when_its_class_is_removed(cli, trained):
    cli("queue", trained, "--find", "van", "--keep")
    with Labeler(trained) as labeler:
        labeler.delete_class("van")
    cli("train", trained, "--steps", 2)
    assert cli.json("queue", trained)[0]["score"] == 1


def test_check_tiles_and_exploration_are_mixed_in_and_every_tile_has_a_reason(cli, trained):
    add_bare_ground(cli, trained)
    cli("train", trained, "--steps", 2)
    reasons = [row["reason"] for row in cli.json("queue", trained)]
    assert all(reasons)
    assert reasons.count("check tile") == 5
    assert 2 < reasons.index("check tile") < 10
    assert "exploration" in reasons


def test_check_tiles_stay_check_tiles_when_labels_are_imported_as_complete(cli, trained):
    add_bare_ground(cli, trained)
    cli("train", trained, "--steps", 2)
    assert cli.json("info", trained)["check_tiles"] == 5
    cli("import-labels", trained, write_lines(trained.parent / "none.csv", HEADER), "--complete")
    assert cli.json("info", trained)["check_tiles"] == 5


def test_the_default_prefers_rare_classes_and_cheap_tiles_and_spreads_out():
    def scores(gain, places):
        gain = np.array(gain, float)
        estimates = TileEstimates(gain, gain, gain, gain, gain, 5 + 2 * gain.sum(axis=1))
        return default_scores(estimates, np.array([50, 2]), np.array([(1, x, 0) for x in places]))

    car_park, odd_truck = scores([[12, 0], [0, 1]], [0, 9])
    assert odd_truck > car_park
    first, beside, apart = scores([[0, 1]] * 3, [0, 1, 9])
    assert first > apart > beside


def seen_in_three_passes(*finds):
    """Each find is a tile and a class vector. The passes agree on them all."""
    boxes = np.array([(10.0 * k, 0, 1, 4, 2, 1.5, 0) for k in range(len(finds))] * 3)
    tiles, vectors = (np.array(column * 3) for column in zip(*finds, strict=True))
    passes = np.repeat(range(3), len(finds))
    objects = find_objects(Detections(boxes, vectors, passes, tiles), 3)
    return estimate_tiles(objects, tiles[objects.sets.seeds], tiles.max() + 1, np.array([9, 9]))


def test_likely_objects_come_before_a_tile_of_likely_false_alarms():
    faint, likely = (0.35, 0, 0.65), (0.8, 0, 0.2)
    estimates = seen_in_three_passes(*[(0, faint)] * 3, *[(1, likely)] * 3)
    assert estimates.boxes[0].sum() < 0.3
    alarms, real = default_scores(estimates, np.array([9, 9]), np.diag([9, 9, 9])[:2])
    assert real > 2 * alarms


def test_before_a_model_the_queue_shows_each_kind_of_thing_and_then_follows_the_boxes(
    cli, tmp_path
):
    cars = [CAR._replace(x=CAR.x + 32 * k) for k in range(4)]
    houses = [
        CAR._replace(x=CAR.x + 32 * k, z=CAR.bottom + 3, dx=12, dy=9, dz=6) for k in range(4, 8)
    ]
    cli(
        "import",
        tmp_path / "p",
        write_las(tmp_path / "mixed.laz", field(320, 32, cars + houses, density=4)),
    )
    with Labeler(tmp_path / "p") as labeler:
        order = [tile.id for tile in labeler.queue()]
        assert sorted(key <= 4 for key in order[:2]) == [False, True]
        assert set(order[-2:]) == {9, 10}
        labeler.add(first := labeler.tiles()[4], houses[0], labeler.add_class("house"))
        labeler.finish(first)
        assert labeler.queue()[0].id in (6, 7, 8)


def test_doubt_of_an_object_is_told_from_doubt_of_its_class():
    estimates = seen_in_three_passes((0, (0.5, 0, 0.5)), (1, (0.5, 0.48, 0.02)))
    assert [REASONS[k].text for k in estimates.reasons.argmax(axis=1)] == [
        "object doubt",
        "class doubt",
    ]


def test_a_done_tile_whose_labels_the_model_disputes_is_listed(cli, trained):
    with Labeler(trained) as labeler:
        label = labeler.labels()[0]
        bare = next(
            t for t in labeler.tiles() if t.state == "done" and not t.reason and not t.things[4]
        )
        x, y = (np.add(bare.cell, 0.5) * 32).tolist()
        labeler.add(bare, label.box._replace(x=x, y=y, z=label.box.z + 30), label.class_id)
    cli("queue", trained, "--keep")
    with Project(trained) as project:
        assert second_look(project.tile(bare.id), project.class_ids()) is Reason.MODEL_DISAGREES


@pytest.mark.parametrize("metric", ["default", "local-mi", "entropy"])
def test_the_objects_shares_of_a_tiles_score_add_up(cli, trained, metric):
    first = cli.json("queue", trained, "--metric", metric, "--keep")[0]
    with Project(trained) as project:
        shares = [
            item.share
            for item in inspect(project, project.current_round(), project.tile(first["tile"]))
        ]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1)


def test_a_large_pool_is_reordered_early_by_one_model_alone_and_scoring_resumes(
    cli, trained, monkeypatch
):
    add_bare_ground(cli, trained)

    def interrupt(progress):
        progress.has_published = True
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rounds, "FIRST_SECONDS", 0)
        patch.setattr(TerminalProgress, "queue_changed", interrupt)
        result = cli.attempt("train", trained, "--steps", 2)
    assert (result.status, "--resume" in result.err) == (130, True)
    early = [row for row in cli.json("queue", trained) if row["scored"]]
    assert 0 < len(early) <= 9
    assert {row["scene"] for row in early} == {"unseen"}

    cli("train", trained, "--resume")
    resumed = cli.json("queue", trained)
    assert all(row["scored"] for row in resumed)
    assert cli.json("info", trained)["rounds"] == 2
