"""Undo and backups, among rounds, imports and other people's edits."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from engine import rounds
from engine.api import Completion, Labeler, LabelerError, Training
from engine.project import backups, edits
from engine.project.cloud_import import import_clouds
from engine.project.records import Proposal, TileMark
from engine.selection.snapshot import snapshot
from tests.samples import CAR, HEADER, STREET_CARS, box_line, field, write_las, write_lines

NAMES = st.sampled_from(["car", "van", "VAN", "shed"])
INDEX = st.integers(0, 29)


def work_of(labeler):
    project = labeler.project
    records = [project.work.all(kind) for kind in (Proposal, TileMark)]
    return labeler.labels(), labeler.classes(), records, project.profiles(), project.class_counts()


class Analyst(RuleBasedStateMachine):
    """Rounds and clouds can't be undone, so they are among the things that undo must survive."""

    source = scratch = None

    def __init__(self):
        super().__init__()
        self.folder = Path(mkdtemp(dir=self.scratch))
        self.labeler = Labeler(shutil.copytree(self.source, self.folder / "p"), "Ana")
        self.start, self.learned = work_of(self.labeler), {1, 2}

    def tile(self, index):
        return self.labeler.tiles()[index % 6]

    def pick(self, items, index):
        return list(items)[index % len(items)]

    def has_classes(self):
        return self.labeler.classes()

    def has_labels(self):
        return self.labeler.labels()

    @precondition(has_classes)
    @rule(tile=INDEX, kind=INDEX, doubtful=st.booleans())
    def draw(self, tile, kind, doubtful):
        box = STREET_CARS[tile % 6]._replace(y=CAR.y - tile // 6 * 3)
        self.labeler.add(self.tile(tile), box, self.pick(self.has_classes(), kind), doubtful)

    @precondition(has_labels)
    @rule(index=INDEX, kind=INDEX, deletes=st.booleans())
    def change(self, index, kind, deletes):
        label = self.pick(self.has_labels(), index)
        if deletes:
            self.labeler.delete([label])
        else:
            box = label.box._replace(dx=3 + index / 10)
            self.labeler.change(label, box, self.pick(self.has_classes(), kind))

    @rule(tile=INDEX, action=st.sampled_from(["accept", "reject"]))
    def answer(self, tile, action):
        getattr(self.labeler, action)(self.labeler.proposals(self.tile(tile)))

    @rule(tile=INDEX, action=st.sampled_from(["finish", "finish", "skip", "reopen"]))
    def mark(self, tile, action):
        getattr(self.labeler, action)(self.tile(tile))

    @precondition(has_classes)
    @rule(tile=INDEX, kind=INDEX)
    def finish_one_class(self, tile, kind):
        self.labeler.finish(self.tile(tile), [self.pick(self.has_classes(), kind)])

    @rule(count=st.integers(1, 6), seed=INDEX)
    def draw_check_tiles(self, count, seed):
        self.labeler.draw_check_tiles(count, seed)

    @rule(name=NAMES, other=NAMES, action=st.sampled_from(["add", "rename", "merge", "delete"]))
    def change_classes(self, name, other, action):
        labeler, before = self.labeler, work_of(self.labeler)
        try:
            {
                "add": lambda: labeler.add_class(name),
                "rename": lambda: labeler.change_class(name, name=other, has_heading=False),
                "merge": lambda: labeler.merge_class(name, other),
                "delete": lambda: labeler.delete_class(name),
            }[action]()
        except LabelerError:
            assert work_of(labeler) == before

    @rule(name=NAMES, tile=INDEX, how=st.sampled_from(["add", "all", "own", "hold out"]))
    def import_labels(self, name, tile, how):
        lines = [f"{box_line(name, STREET_CARS[tile % 6])},,{tile}"]
        for label in self.labeler.labels()[:1]:
            lines.append(f"{box_line(name, label.box._replace(dy=1.5))},{label.label_id},")
        path = write_lines(self.folder / "a.csv", f"{HEADER},label_id,note", *lines)
        completions = {
            "all": Completion([self.tile(tile).id]),
            "own": Completion(classes_of_files=True),
            "hold out": Completion(hold_out=0.5),
        }
        self.labeler.import_labels([path], completions.get(how))

    @rule(tile=INDEX)
    def import_a_strip(self, tile):
        xyz = field(20, 20, (), density=1) + np.array([32 * (tile % 6), 0, 0])
        import_clouds(self.labeler.project, [write_las(self.folder / "strip.las", xyz)])

    @rule()
    def train(self):
        with suppress(LabelerError):
            places = snapshot(self.labeler.project).examples.done
            self.learned |= {tile.id for tile in self.labeler.tiles() if tile.place in places}
            self.labeler.train(Training(steps=1))

    @rule(index=INDEX)
    def restore(self, index):
        self.labeler.restore_backup(self.pick(self.labeler.backups(), index))

    @rule(count=st.integers(1, 3), redoes=st.booleans())
    def undo(self, count, redoes):
        before, undone = work_of(self.labeler), [self.labeler.undo() for _ in range(count)]
        if redoes:
            for _ in filter(None, undone):
                self.labeler.redo()
            assert work_of(self.labeler) == before

    @rule()
    def redo(self):
        self.labeler.redo()

    @invariant()
    def no_trained_tile_is_a_check_tile(self):
        tiles = self.labeler.tiles()
        assert {tile.id for tile in tiles if tile.trained} == self.learned
        assert not self.learned & {tile.id for tile in tiles if tile.is_check}

    def teardown(self):
        with self.labeler:
            while self.labeler.undo():
                self.no_trained_tile_is_a_check_tile()
            assert work_of(self.labeler) == self.start
        shutil.rmtree(self.folder)


def test_undoing_everything_gives_the_start_and_no_trained_tile_is_ever_checked(
    trained_street, tmp_path, monkeypatch
):
    monkeypatch.setattr(Analyst, "source", trained_street)
    monkeypatch.setattr(Analyst, "scratch", tmp_path)
    monkeypatch.setattr(rounds.check_tiles, "CHECK_EVERY", 2)  # so that rounds draw from six tiles
    examples = int(os.environ.get("EXAMPLES", 14))
    options = {
        "derandomize": True,
        "database": None,
        "phases": [Phase.generate],  # shrinking a history with rounds in it takes many minutes
        "deadline": None,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        Analyst, settings=settings(max_examples=examples, stateful_step_count=30, **options)
    )


def test_an_import_is_undone_after_the_next_cloud_has_come(cli, street, car_csv, tmp_path):
    with Labeler(street) as labeler:
        labeler.import_labels([car_csv], Completion())
        cli("import", street, write_las(tmp_path / "next.laz", field(40, seed=1)))
        labeler.undo()
        assert (labeler.labels(), len(labeler.queue())) == ([], 6)


def test_labels_come_back_though_their_classs_name_has_been_taken(cli, trained_street, tmp_path):
    with Labeler(trained_street) as labeler:
        before = labeler.labels()
        labeler.skip(labeler.tiles()[5])
        labeler.delete_class("car")
        cli(
            "import-labels",
            trained_street,
            write_lines(tmp_path / "a.csv", HEADER, box_line("Car")),
        )
        assert not labeler.undo().is_whole
        assert labeler.labels()[:2] == before
        assert cli.json("info", trained_street)["classes"] == {"car (2)": 2, "Car": 1}
        labeler.undo()
        assert labeler.tiles()[5].state == "open"


def test_undo_leaves_alone_what_another_has_changed_and_goes_on(trained_street):
    with Labeler(trained_street) as labeler, Labeler(trained_street) as other:
        labeler.change_all(labeler.labels(), doubtful=True)
        theirs = other.change(other.labels()[0], CAR._replace(dx=5))
        labeler.undo()
        assert [label.doubtful for label in labeler.labels()] == [True, False]
        assert (labeler.labels()[0], labeler.undo()) == (theirs, None)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, LabelerError])
def test_an_old_backup_goes_only_after_a_restore_or_a_round_has_succeeded(
    trained_street, monkeypatch, failure
):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(backups, "KEPT", 2)
    with Labeler(trained_street) as labeler:
        labeler.delete(labeler.labels()[:1])
        labeler.train(Training(steps=1))
        before = labeler.backups()
        with monkeypatch.context() as patch:
            patch.setattr(rounds, "Learning", fail)
            patch.setattr(edits, "apply", fail)
            with pytest.raises(failure):
                labeler.train()
            assert labeler.backups() == before
            with pytest.raises(failure):
                labeler.restore_backup(before[-1])
        assert labeler.backups()[-2:] == before
        labeler.restore_backup(before[-1])
        assert (len(labeler.labels()), [item.labels for item in labeler.backups()]) == (2, [1, 1])
