"""What a tile is done for, and who may be a check tile."""

import numpy as np
import pytest

from engine.api import Labeler, Training
from engine.progress import Progress
from engine.project.project import Project
from engine.selection.snapshot import snapshot
from engine.synthetic.survey import EAST, NORTH
from tests.samples import CAR, HEADER, STREET_CARS, box_line, field, write_las, write_lines

SHED = CAR._replace(y=CAR.y - 12, dx=6, dy=5)


@pytest.fixture
def nothing(tmp_path):
    return write_lines(tmp_path / "none.csv", HEADER)


def tiles_in(rows):
    return sorted(row["tile"] for row in rows)


def add_strip(cli, project, tile=1):
    xyz = field(30, 30, (), seed=tile, density=1) + np.array([32 * (tile - 1), 0, 0])
    cli("import", project, write_las(project.parent / f"strip{tile}.laz", xyz))


def test_the_queue_gives_each_tiles_bounds_in_the_sources_own_units(cli, street, tmp_path):
    first = next(row for row in cli.json("queue", street) if row["tile"] == 2)
    assert (first["bounds"], first["check"]) == ([EAST + 32, NORTH, EAST + 64, NORTH + 32], False)
    xyz = (field() - (2e5, 5e6, 0)) * 3937 / 1200
    cli("import", tmp_path / "feet", write_las(tmp_path / "feet.laz", xyz, "EPSG:2263"))
    for row in cli.json("queue", tmp_path / "feet"):
        west, south, east, north = row["bounds"]
        inside = (xyz[:, :2] >= (west, south)) & (xyz[:, :2] < (east, north))
        assert inside.all(axis=1).sum() == pytest.approx(row["points"], abs=2)


def test_only_the_named_tiles_are_done_for_only_the_named_classes(cli, street, tmp_path, nothing):
    lines = [box_line("shed", SHED._replace(x=SHED.x + 32 * k)) for k in range(6)]
    lines += [box_line(box=box) for box in STREET_CARS[:2]]
    path = write_lines(tmp_path / "a.csv", HEADER, *lines)
    assert (
        "6 tiles done for shed"
        in cli("import-labels", street, path, "--complete", "--classes", "Shed").err
    )
    assert [row["done_for"] for row in cli.json("queue", street)] == [["shed"]] * 6
    cli("import-labels", street, nothing, "--complete", "--tiles", 1, 5, "--classes", "car")
    assert tiles_in(cli.json("queue", street)) == [2, 3, 4, 6]
    assert cli.json("info", street)["tiles_done_for"] == {"shed": 6, "car": 2}
    with Project(street) as project:
        examples = snapshot(project).examples
    # The car in tile 2 waits until that is done for cars.
    assert examples.classes.tolist() == [0] * 6 + [1, -1]
    assert [mask.tolist() for mask in examples.done.values()] == [
        [True, k in (1, 5)] for k in range(1, 7)
    ]


def test_tiles_that_were_done_for_the_only_class_open_again_for_the_next(cli, street, car_csv):
    cli("import-labels", street, car_csv, "--complete", "--classes", "car")
    assert cli.json("queue", street) == []
    cli("classes", street, "shed", "--add")
    assert len(cli.json("queue", street)) == 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--complete", "--tiles", 1, 99], "no tile 99"),
        (["--complete", "--classes", "cra"], "no class called cra. The classes: car"),
        (["--tiles", 1], "need --complete"),
    ],
)
def test_a_slip_in_the_options_changes_nothing(cli, street, car_csv, options, cause):
    before = cli.json("info", street)
    assert cause in cli.refusal("import-labels", street, car_csv, *options)
    assert cli.json("info", street) == before


def test_the_queue_and_the_proposals_leave_out_a_class_where_it_is_done(
    cli, trained_street, nothing
):
    cli("classes", trained_street, "shed", "--add")
    cli("import-labels", trained_street, nothing, "--complete", "--tiles", 3, "--classes", "car")
    reasons = {row["tile"]: row["reason"] for row in cli.json("queue", trained_street)}
    assert reasons[3] == "nothing found" != reasons[4]
    with Labeler(trained_street) as labeler:
        assert [len(labeler.proposals(tile)) for tile in labeler.tiles()[2:4]] == [0, 1]


def test_undo_never_makes_a_tile_done_with_points_that_nobody_saw(cli, trained_street):
    with Labeler(trained_street) as labeler:
        seen, stale = labeler.tiles()[0], labeler.tiles()[2]
        labeler.reopen(seen)
        add_strip(cli, trained_street, 1)
        labeler.undo()
        add_strip(cli, trained_street, 3)
        labeler.finish(stale)
        assert [(t.state, t.done_for) for t in labeler.tiles()[:3:2]] == [("open", set())] * 2
        labeler.finish(labeler.tiles()[0])
        labeler.skip(seen)
        assert labeler.tiles()[0].state == "done"


def test_check_tiles_are_drawn_with_a_known_chance_and_stay(cli, street, nothing):
    drawn = cli.json("check", street, "--draw", 2, "--seed", 3)
    assert [(row["check"], row["chance"]) for row in drawn] == [(True, 2 / 6)] * 2
    assert [row for row in cli.json("queue", street) if row["check"]] in (drawn, drawn[::-1])
    [later] = cli.json("check", street, "--draw", 1)
    assert later["chance"] == 1 / 4
    cli("import-labels", street, nothing, "--complete", "--tiles", *tiles_in(drawn))
    assert tiles_in(cli.json("check", street)) == tiles_in([*drawn, later])


def test_each_candidate_is_as_likely_to_be_drawn(street):
    counts = np.zeros(7)
    with Labeler(street) as labeler:
        for seed in range(150):
            counts[[tile.id for tile in labeler.draw_check_tiles(2, seed)]] += 1
            labeler.undo()
    assert counts[1:] == pytest.approx([50] * 6, abs=18)


@pytest.mark.parametrize("way", ["reopened", "second strip", "import undone", "backup"])
@pytest.mark.parametrize("by", ["check", "hold-out"])
def test_a_tile_that_a_model_has_learned_is_never_a_check_tile(
    cli, trained_street, nothing, way, by
):
    with Labeler(trained_street) as labeler:
        if way == "reopened":
            labeler.reopen(labeler.tiles()[0])
        elif way == "second strip":
            add_strip(cli, trained_street)
        else:
            labeler.undo_import()
        if way == "backup":
            labeler.restore_backup(labeler.backups()[0])
            labeler.undo()
    assert 1 in tiles_in(cli.json("queue", trained_street))
    if by == "check":
        assert "drew 4 check tiles" in cli("check", trained_street, "--draw", 99).err
    else:
        cli("import-labels", trained_street, nothing, "--complete", "--hold-out", 0.99)
    assert tiles_in(cli.json("check", trained_street)) == [3, 4, 5, 6]


def test_nor_is_one_that_is_skipped_or_whose_proposals_were_answered(trained_street):
    with Labeler(trained_street) as labeler:
        labeler.reject(labeler.proposals(labeler.tiles()[2]))
        labeler.skip(labeler.tiles()[3])
        assert [tile.id for tile in labeler.draw_check_tiles(9)] == [5, 6]


def test_nor_by_redo_nor_when_it_is_drawn_while_the_model_trains(street, car_csv):
    with Labeler(street) as labeler, Labeler(street) as other:
        labeler.import_labels([car_csv])
        labeler.draw_check_tiles(6)
        labeler.undo()
        for tile in other.tiles()[:2]:
            other.finish(tile)

        class Meddling(Progress):
            def advance(self, stage, fraction):
                with Labeler(street) as third:
                    third.reopen(third.tiles()[1])
                    third.draw_check_tiles(6)

        other.train(Training(steps=1), progress=Meddling())
        labeler.redo()
        assert [(t.trained, t.is_check) for t in labeler.tiles()] == [(True, False)] * 2 + [
            (False, True)
        ] * 4
