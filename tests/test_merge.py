import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
import shapely

from engine.api import Field, Labeler
from tests.samples import CAR, STREET_CARS, field, write_area, write_las

NOTHING = dict.fromkeys(("added", "changed", "deleted", "conflicts", "tiles"), 0)


def copy(folder, name):
    return Path(shutil.copytree(folder, folder.with_name(name)))


def files_in(folder):
    return {p: hashlib.sha256(p.read_bytes()).digest() for p in folder.rglob("*") if p.is_file()}


def work_in(folder):
    with Labeler(folder) as labeler:
        names = {key: kind.name for key, kind in labeler.classes().items()}
        labels = {
            k.label_id: (names[k.class_id], k.box, k.extra, k.author) for k in labeler.labels()
        }
        marks = [
            (t.state, {names[k] for k in t.done_for if k in names}, t.is_check)
            for t in labeler.tiles()
        ]
        return labels, marks, sorted(names.values()), len(labeler.conflicts())


@pytest.fixture
def ours(street):
    """Ana has boxed the first three cars."""
    with Labeler(street, "Ana") as labeler:
        labeler.add_class("car")
        for tile, car in zip(labeler.tiles(), STREET_CARS[:3], strict=False):
            labeler.add(tile, car, "car")
    return street


def test_a_merge_brings_all_their_work_once_and_can_be_undone(cli, ours):
    theirs = copy(ours, "theirs")
    with Labeler(theirs, "Ben") as labeler:
        tiles, (first, second, third) = labeler.tiles(), labeler.labels()
        labeler.change(first, first.box._replace(x=first.box.x + 0.2))
        labeler.delete([second])
        labeler.change_class("car", name="vehicle")
        labeler.set_fields("vehicle", [Field("owner")])
        labeler.set_value([third], "owner", "=city")
        labeler.add(tiles[3], STREET_CARS[3], labeler.add_class("van"))
        labeler.finish(tiles[3])
    with Labeler(ours, "Ana") as labeler:
        labeler.add_class("bus")  # which takes the id that their van has
    before, untouched = work_in(ours), files_in(theirs)
    assert cli.json("merge", ours, theirs) == {
        "added": 1,
        "changed": 2,
        "deleted": 1,
        "conflicts": 0,
        "tiles": 1,
    }
    assert files_in(theirs) == untouched
    merged = work_in(ours)
    assert merged[:2] == work_in(theirs)[:2]
    assert {author for *_, author in merged[0].values()} == {"Ben"}
    assert merged[2] == ["bus", "van", "vehicle"]
    assert [row["field"] for row in cli.json("fields", ours, "vehicle")] == ["owner"]
    with Labeler(ours) as labeler:
        assert [(k.label.author, k.ended_by) for k in labeler.past_of(second.label_id)] == [
            ("Ana", "Ben")
        ]
    assert cli.json("merge", ours, theirs) == NOTHING
    cli("merge", ours, "--undo")
    assert work_in(ours) == before
    assert cli.json("merge", ours, theirs)["added"] == 1
    assert work_in(ours) == merged


@pytest.mark.parametrize(
    ("keep", "authors"), [("ours", "AAA"), ("theirs", "ABB"), ("both", "AAABB")]
)
def test_in_a_conflict_ours_stands_until_it_is_settled(cli, ours, keep, authors):
    theirs = copy(ours, "theirs")
    for folder, name, shift in ((ours, "A", 0.2), (theirs, "B", -0.2)):
        with Labeler(folder, name) as labeler:
            first, second, _ = labeler.labels()
            labeler.change(first, first.box._replace(x=first.box.x + shift))
            labeler.change(second, doubtful=True) if name == "B" else labeler.delete([second])
            labeler.add(labeler.tiles()[4], STREET_CARS[4]._replace(y=CAR.y + shift), "car")
    before = work_in(ours)[0]
    assert cli.json("merge", ours, theirs) == NOTHING | {"conflicts": 3}
    assert work_in(ours)[0] == before
    assert cli.json("merge", ours, theirs) == NOTHING
    causes = [row["cause"] for row in cli.json("conflicts", ours)]
    assert causes == ["both changed it", "we deleted it", "both boxed it"]
    assert cli.json("conflicts", ours, "--keep", keep) == []
    expected = authors + "B" * (keep != "ours")
    assert "".join(sorted(author[0] for *_, author in work_in(ours)[0].values())) == expected
    assert cli.json("merge", ours, theirs) == NOTHING
    assert cli.json("merge", theirs, ours)["conflicts"] == 0
    assert work_in(theirs) == work_in(ours)


def test_an_object_is_not_lost_when_each_side_discards_the_others_box(cli, ours):
    theirs = copy(ours, "theirs")
    for folder, shift in ((ours, 0.2), (theirs, -0.2)):
        with Labeler(folder) as labeler:
            labeler.add(labeler.tiles()[4], STREET_CARS[4]._replace(y=CAR.y + shift), "car")
    for pair in ((ours, theirs), (theirs, ours)):
        cli("merge", *pair)
    for folder in (ours, theirs):
        cli("conflicts", folder, "--keep", "ours")
    assert cli.json("merge", ours, theirs)["conflicts"] > 0
    assert len(work_in(ours)[0]) == 4


def test_what_we_reopened_removed_or_undid_is_not_brought_back_or_disputed(cli, ours):
    with Labeler(ours) as labeler:
        labeler.add_class("slip")
        labeler.finish(labeler.tiles()[0])
    theirs = copy(ours, "theirs")
    with Labeler(ours) as labeler:
        labeler.reopen(labeler.tiles()[0])
        labeler.delete_class("slip")
        labeler.delete(labeler.labels())
        labeler.undo()
    with Labeler(theirs) as labeler:
        labeler.change(labeler.labels()[0], doubtful=True)
    assert cli.json("merge", ours, theirs) == NOTHING | {"changed": 1}
    cli("merge", theirs, ours)
    assert work_in(theirs) == work_in(ours)
    assert (work_in(ours)[1][0][0], work_in(ours)[2]) == ("open", ["car"])


def test_rejections_come_along_and_a_tile_that_either_side_trained_on_is_no_check_tile(
    cli, trained_street
):
    theirs = copy(trained_street, "theirs")
    with Labeler(theirs) as labeler:
        third, fourth = labeler.tiles()[2:4]
        labeler.accept(labeler.proposals(third))
        labeler.reject(labeler.proposals(fourth))
        labeler.finish(third)
    cli("train", theirs, "--steps", 2)
    cli("check", trained_street, "--draw", 4)
    cli("merge", trained_street, theirs)
    assert [row["tile"] for row in cli.json("check", trained_street)] == [5, 6]
    assert cli.json("check", trained_street, "--draw", 4) == []
    with Labeler(trained_street) as labeler:
        assert labeler.proposals(labeler.tiles()[3]) == []
    cli("merge", trained_street, "--undo")
    assert len(cli.json("check", trained_street)) == 4


def test_an_area_is_handed_out_as_a_small_project_and_merged_back(cli, trained_street, tmp_path):
    area = write_area(tmp_path / "east.gpkg", east=shapely.Point(STREET_CARS[5][:2]).buffer(3))
    cli("hand-out", trained_street, part := tmp_path / "part", "--area", area)
    assert [row["tile"] for row in cli.json("queue", part)] == [6]
    assert (cli.json("info", part)["tiles"], cli.json("info", part)["labels"]) == (2, 0)
    sizes = [
        sum(k.stat().st_size for k in (p / "points").iterdir()) for p in (part, trained_street)
    ]
    assert sizes[0] < 0.4 * sizes[1]
    with Labeler(part, "Ben") as labeler:
        [tile] = labeler.queue()
        assert labeler.fit(tile, *STREET_CARS[5][:2]).x == pytest.approx(STREET_CARS[5].x, abs=0.4)
        labeler.accept(labeler.proposals(tile))
        labeler.finish(tile)
    assert cli.json("merge", trained_street, part) == NOTHING | {"added": 1, "tiles": 1}
    assert "left out 2 boxes on ground that we lack" in cli("merge", part, trained_street).err


def test_what_cannot_be_merged_is_refused_by_name(cli, ours, tmp_path):
    cli("import", tmp_path / "other", write_las(tmp_path / "other.laz", field()))
    assert "other: it has no cloud in common" in cli.refusal("merge", ours, tmp_path / "other")
    assert "into itself" in cli.refusal("merge", ours, ours)
    (tmp_path / "other" / "project.sqlite").write_bytes(b"no database" * 99)
    assert str(tmp_path / "other") in cli.refusal("merge", ours, tmp_path / "other")


def test_a_merge_that_is_killed_leaves_nothing_behind(cli, ours):
    theirs, before = copy(ours, "theirs"), work_in(ours)
    with Labeler(theirs) as labeler:
        labeler.delete(labeler.labels()[:2])
    script = (
        "import os, sys; from engine.api import Labeler;"
        "from engine.project.tables.imports import ImportTables;"
        "ImportTables.set_state = lambda *_: os._exit(9); Labeler(sys.argv[1]).merge(sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, ours, theirs], check=False).returncode == 9
    assert work_in(ours) == before
    assert cli.json("merge", ours, theirs)["deleted"] == 2


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 6))))
def test_three_copies_lose_no_edit_and_agree_once_conflicts_are_settled(ours, seed):
    rng, folders = Random(seed), [ours, copy(ours, "b"), copy(ours, "c")]
    sides = [Labeler(folder, name) for folder, name in zip(folders, "ABC", strict=True)]
    made, replaced = set(), set()  # boxes; and those that someone who saw them chose to end

    def settle(side):
        for conflict in side.conflicts():
            conflict = next(k for k in side.conflicts() if k.record == conflict.record)
            keep = rng.choice(("ours", "theirs", "both"))
            loser = {"ours": conflict.theirs, "theirs": conflict.ours}.get(keep)
            replaced.update([loser.box] if loser else [])
            side.settle(conflict, keep)

    def edit(side):
        labels, tile, choice = side.labels(), rng.choice(side.tiles()), rng.random()
        box = STREET_CARS[tile.id - 1]._replace(y=CAR.y + rng.choice((0, 5)) + rng.random() / 4)
        if choice < 0.35 or not labels:
            made.add(side.add(tile, box, "car").box)
        elif choice < 0.75:
            replaced.add((label := rng.choice(labels)).box)
            made.add(side.change(label, label.box._replace(dz=1 + rng.random())).box)
        elif choice < 0.87:
            replaced.add((label := rng.choice(labels)).box)
            side.delete([label])
        else:
            side.finish(tile) if rng.random() < 0.7 else side.reopen(tile)

    for _ in range(30):
        side, other = rng.sample(sides, 2)
        choice = rng.random()
        edit(side) if choice < 0.65 else side.merge(
            other.project.folder
        ) if choice < 0.92 else settle(side)
    hub, *others = rng.sample(sides, 3)
    for side in others:
        settle(side)
        hub.merge(side.project.folder)
        settle(hub)
    for side in others:
        assert side.merge(hub.project.folder).conflicts == 0
    assert not any(a.merge(b.project.folder).id for a in sides for b in sides if a is not b)
    standing = {label.box for label in hub.labels()}
    for side in sides:
        side.close()
    assert work_in(folders[0]) == work_in(folders[1]) == work_in(folders[2])
    assert made - replaced <= standing


def test_a_verdict_travels_keeps_the_author_and_lapses_when_the_box_changes(cli, ours):
    theirs, (first, second, _) = (
        copy(ours, "theirs"),
        (k["label_id"] for k in cli.json("review", ours)),
    )
    cli("review", theirs, "--approve", first, "--author", "Ben")
    cli("review", theirs, "--send-back", second, "--note", "too long", "--author", "Ben")
    cli("merge", ours, theirs)
    rows = [(k["review"], k["note"]) for k in cli.json("review", ours, "--by", "Ana")]
    assert rows == [("approved by Ben", ""), ("sent back by Ben", "too long"), ("", "")]
    with Labeler(ours, "Ana") as labeler:
        labeler.change(labeler.labels()[0], doubtful=True)
    assert cli.json("review", ours)[0]["review"] == ""
