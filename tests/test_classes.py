"""Merging classes, their profiles, and what an answer to a proposal holds for."""

import numpy as np
import pytest

from engine.api import Labeler, Training
from engine.detector.size_groups import size_groups
from engine.detector.spec import Symmetry
from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps
from engine.project.records import Answer, Proposal
from engine.selection.proposals import unanswered
from engine.selection.snapshot import snapshot
from engine.selection.tile_contents import TileContents
from engine.settings import Settings
from tests.samples import CAR, STREET_CARS, field, write_las


def standing(labeler):
    tiles = [(t.state, t.done_for & labeler.classes().keys()) for t in labeler.tiles()]
    return labeler.labels(), tiles, [labeler.proposals(tile) for tile in labeler.tiles()]


def test_merging_an_empty_class_either_way_changes_nothing_but_the_name(trained_street):
    with Labeler(trained_street) as labeler:
        before = standing(labeler)
        labeler.merge_class(labeler.add_class("cra"), "car")
        assert standing(labeler) == before
        labeler.merge_class("car", labeler.add_class("vehicle"))
        assert standing(labeler) == before
        assert [item.name for item in labeler.classes().values()] == ["vehicle"]


def test_a_merged_class_is_done_where_both_were_and_keeps_their_rejections(trained_street):
    with Labeler(trained_street) as labeler:
        tiles, van = labeler.tiles(), labeler.add_class("van")
        labeler.add(tiles[2], STREET_CARS[2], van)
        labeler.finish(tiles[2])
        labeler.finish(tiles[1])
        labeler.reject(labeler.proposals(tiles[3]))
        labeler.merge_class("car", van)
        assert [van in tile.done_for for tile in labeler.tiles()[:3]] == [False, True, True]
        assert [p.class_id for p in labeler.project.work.all(Proposal)] == [van]


def test_a_rejection_holds_for_its_class_and_its_height():
    car = Proposal(None, 1, 1, CAR, 0.9, 1)
    rejected = Proposal(1, 1, 1, CAR._replace(x=CAR.x + 0.3), 0.9, 1, Answer.REJECTED)
    shed, on_deck = (
        Proposal(None, 1, 2, CAR, 0.9, 2),
        Proposal(None, 1, 1, CAR._replace(z=109), 0.9, 2),
    )
    assert unanswered([car, shed, on_deck], [rejected]) == [shed, on_deck]


def test_a_shed_is_proposed_where_a_car_was_rejected(trained_street):
    with Labeler(trained_street) as labeler:
        tiles = labeler.tiles()
        labeler.reject(labeler.proposals(tiles[3]))
        labeler.change_all(labeler.labels(), shed := labeler.add_class("shed"))
        for tile in tiles[:2]:
            labeler.finish(tile)
        labeler.train(Training(steps=60))
        assert [proposal.class_id for proposal in labeler.proposals(tiles[3])] == [shed]


@pytest.mark.parametrize(
    ("kind", "changes", "hides"),
    [
        ("tree", {"z": 104, "dx": 5, "dy": 5, "dz": 8}, False),
        ("tree", {"z": 106, "dz": 4}, False),
        ("van", {"z": 101, "dx": 5, "dz": 2}, True),
        ("car", {"dx": 6, "dy": 3.5}, True),
    ],
)
def test_only_a_label_of_the_same_object_hides_a_proposal(trained_street, kind, changes, hides):
    with Labeler(trained_street) as labeler:
        tile = labeler.tiles()[2]
        labeler.add_class("tree"), labeler.add_class("van")
        labeler.add(tile, STREET_CARS[2]._replace(**changes), kind)
        assert len(labeler.proposals(tile)) == len(labeler.finish(tile)) == (0 if hides else 1)


def test_a_proposal_is_accepted_once(trained_street):
    with Labeler(trained_street) as labeler:
        offered = labeler.proposals(labeler.tiles()[2])
        labeler.accept(offered)
        with pytest.raises(Exception, match="changed meanwhile"):
            labeler.accept(offered)
        assert len(labeler.labels()) == 3


@pytest.mark.parametrize("length", [4, 150, 300, 480])
def test_a_box_shows_in_every_tile_that_it_covers(cli, tmp_path, length):
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", field(544, 32, (), density=1)))
    with Labeler(tmp_path / "p") as labeler:
        tiles, box = labeler.tiles(), CAR._replace(x=CAR.x + 262, dx=length, yaw=0)
        labeler.add(tiles[8], box, labeler.add_class("pier"))
        shown = [bool(TileContents(labeler.project, tile).labels) for tile in tiles]
        covered = [abs(32 * (k - 8)) < length / 2 + 24 for k in range(17)]
    assert shown == covered


def test_the_fitter_and_the_detector_go_by_one_profile(cli, street):
    def guesses(labeler):
        anchor = size_groups(snapshot(labeler.project).examples, Settings())[0].spec.anchors[0]
        fitted = labeler.fit(labeler.tiles()[5], *STREET_CARS[5][:2], "bush")
        return (
            labeler.profile("bush").has_heading,
            anchor.symmetry != Symmetry.UNTURNED,
            fitted.yaw != 0,
        )

    with Labeler(street) as labeler:
        labeler.add_class("bush")
        # All but one lie along the axes.
        for k, tile in enumerate(labeler.tiles()[:3] * 2):
            box = STREET_CARS[k % 3]._replace(y=CAR.y - 6 * k // 3, dy=3, yaw=0.0 if k else 0.4)
            labeler.add(tile, box, "bush")
            labeler.finish(tile)
        assert guesses(labeler) == (False, False, False)
        [row] = cli.json("classes", street, "bush", "--heading", "yes")
        assert [row[key] for key in ("labels", "length", "width", "height")] == [6, 4, 3, 1.5]
        assert guesses(labeler) == (True, True, True)


def test_a_class_that_stands_on_roofs_is_fitted_there(cli, tmp_path):
    hall = CAR._replace(x=CAR.x + 20, y=CAR.y - 4, z=105, dx=50, dy=24, dz=10, yaw=0)
    units = [CAR._replace(x=hall.x + 12 * k, y=hall.y, z=110.75) for k in (-1, 1)]
    xyz = field(cars=[hall, *units])
    cloud = write_las(tmp_path / "a.laz", xyz, classification=np.where(xyz[:, 2] > 100, 6, 2))
    cli("import", tmp_path / "p", cloud)
    with Labeler(tmp_path / "p") as labeler:
        west, east = labeler.tiles()
        labeler.add(west, hall, labeler.add_class("hall"))
        labeler.add(west, units[0], labeler.add_class("unit"))
        assert [labeler.profile(name).stands_on for name in ("hall", "unit")] == [
            "ground",
            "structure",
        ]
        fitted = labeler.fit(east, *units[1][:2], "unit")
    assert overlaps(as_array([fitted]), as_array(units)).iou.sum() > 0.7


def test_accepted_proposals_do_not_give_a_round_class_a_heading(street):
    crown = CAR._replace(dx=5, dy=4.6, dz=8, yaw=0)
    with Labeler(street) as labeler:
        labeler.add(labeler.tiles()[0], crown, key := labeler.add_class("tree"))
        assert not labeler.profile(key).has_heading
        turned = (crown._replace(x=crown.x + 9 * k, yaw=0.3 * k) for k in range(1, 5))
        labeler.accept([Proposal(None, 1, key, box, 0.9, 1) for box in turned])
        assert not labeler.profile(key).has_heading
