"""A project that version 0.3.0 stored, with some of everything in it.

Its six tiles each hold a car. A round learned from tiles 1 and 2. Then tile 2 was reopened and
drawn as a check tile, as was 6; the proposal in 3 was accepted and that in 4 rejected; 5 was
skipped; and an import added a doubtful shed and marked 3 done.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engine.api import Labeler
from engine.project.records import Answer, Proposal
from tests.conftest import COMMAND
from tests.samples import read_rows

RELEASED = Path(__file__).parent / "released"
KILLED_AT_A_STATEMENT = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from engine.project.database import Database
from engine.project.project import Project

rows, numbers = Database.rows, itertools.count()

def counted(*arguments):
    if next(numbers) == stop:
        os.kill(os.getpid(), signal.SIGKILL)
    return rows(*arguments)

for stop in range(0, 200, 3):
    folder = Path(sys.argv[1]) / str(stop)
    shutil.unpack_archive(sys.argv[2], folder)
    if os.fork() == 0:
        Database.rows = counted
        Project(folder).close()
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def unpacked(folder):
    shutil.unpack_archive(RELEASED / "format-1-worked.zip", folder)
    return folder


@pytest.fixture
def old(tmp_path):
    return unpacked(tmp_path / "old")


def as_format_1(folder, *statements):
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection, connection:
        for statement in statements:
            connection.execute(statement)


def contents(folder):
    with Labeler(folder) as labeler:
        assert labeler.project.db.value("PRAGMA integrity_check") == "ok"
        assert labeler.project.db.rows("PRAGMA foreign_key_check") == []
        return labeler.labels(), labeler.tiles(), labeler.project.rounds(), labeler.undo_import()


def test_labels_columns_tiles_answers_and_scores_all_come_along(cli, old, tmp_path):
    cli("export", old, "-o", tmp_path / "out.csv")
    names = "class", "ignore", "label_origin", "Note", "source_label_id"
    assert [[row[name] for name in names] for row in read_rows(tmp_path / "out.csv")] == [
        ["car", "0", "imported", "first", "17"],
        ["car", "0", "imported", "second", "18"],
        ["car", "0", "accepted from round 1", "", ""],
        ["shed", "1", "imported", "", ""],
    ]
    with Labeler(old) as labeler:
        tiles, classes = labeler.tiles(), labeler.classes()
        assert [tile.state for tile in tiles] == ["done", "open", "done", "open", "skipped", "open"]
        assert [tile.done_for & classes.keys() for tile in tiles[:3]] == [{1}, set(), {1, 3}]
        assert (tiles[3].score, tiles[3].reason.text) == (
            pytest.approx(0.80082, abs=1e-5),
            "object doubt",
        )
        assert [p.answer for p in labeler.project.work.all(Proposal)] == [
            Answer.ACCEPTED,
            Answer.REJECTED,
        ]
        assert [len(labeler.proposals(tile)) for tile in tiles[2:5]] == [0, 0, 1]
        assert labeler.profile("car").size == pytest.approx((4, 2, 1.5))
        assert labeler.add_class("new") == 4


@pytest.mark.parametrize(("has_backups", "trained"), [(True, [1, 2]), (False, [1, 3])])
def test_the_tiles_that_old_models_learned_are_worked_out(old, has_backups, trained):
    if not has_backups:
        shutil.rmtree(old / "backups")
    with Labeler(old) as labeler:
        assert [tile.id for tile in labeler.tiles() if tile.trained] == trained
        assert [tile.id for tile in labeler.tiles() if tile.is_check] == sorted({2, 6} - {*trained})


def test_its_imports_can_still_be_undone(cli, old):
    assert "1 label and 1 tile" in cli("import-labels", old, "--undo").err
    assert cli.json("info", old)["classes"] == {"car": 3}
    assert 3 in [row["tile"] for row in cli.json("queue", old)]
    assert "2 labels" in cli("import-labels", old, "--undo").err


def test_its_backups_restore_with_the_labels_present_ids(old):
    as_format_1(old, "UPDATE labels SET dx = 4.5 WHERE id = 1")
    with Labeler(old) as labeler:
        labels, (at_migration, before_round) = labeler.labels(), labeler.backups()
        labeler.restore_backup(before_round)
        assert [(k.label_id, k.box.dx) for k in labeler.labels()] == [
            (k.label_id, 4) for k in labels[:2]
        ]
        assert [tile.state for tile in labeler.tiles()] == ["done"] * 2 + ["open"] * 4
        labeler.restore_backup(at_migration)
        assert labeler.labels() == labels


def test_copies_that_are_migrated_apart_agree_on_the_ids_of_unchanged_labels(tmp_path):
    ids = []
    for name, x in (("ours", 512100), ("theirs", 512140)):
        as_format_1(
            folder := unpacked(tmp_path / name),
            f"UPDATE classes SET name = '{name}' WHERE id = 1",
            f"INSERT INTO labels VALUES (NULL, 1, 1, {x}, 5120009, 9, 4, 2, 2, 0, 0, '', '{{}}')",
        )
        ids.append([label.label_id for label in contents(folder)[0]])
    assert ids[0][:4] == ids[1][:4]
    assert len({*ids[0], *ids[1]}) == 6


def test_killed_at_any_point_of_the_migration_it_loses_nothing(old, tmp_path):
    command = [
        sys.executable,
        "-c",
        KILLED_AT_A_STATEMENT,
        tmp_path / "killed",
        RELEASED / "format-1-worked.zip",
    ]
    subprocess.run(command, check=True)
    folders, expected = list((tmp_path / "killed").iterdir()), contents(old)
    assert 15 < len(folders) < 66
    assert all(contents(folder) == expected for folder in folders)


def test_a_read_only_one_is_read_and_left_as_it_is(old, tmp_path):
    for path in (old, *old.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
    before = (old / "project.sqlite").read_bytes()
    humbled = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run([*humbled, COMMAND, "export", old, "-o", tmp_path / "out.csv"], check=True)
    assert len(read_rows(tmp_path / "out.csv")) == 4
    assert (old / "project.sqlite").read_bytes() == before
