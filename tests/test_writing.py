"""An export replaces the old one whole, or leaves it be."""

import errno
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engine.errors import LabelerError
from engine.formats.writing import whole_file

KILLED = """
import os, pathlib, sys
from engine.formats.writing import whole_file
pathlib.Path.replace = lambda *_: os._exit(9)
with whole_file(pathlib.Path(sys.argv[1])) as partial:
    partial.mkdir()
"""


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("old")
    return tmp_path / "out"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_geopackage_that_a_gis_has_open_is_not_replaced(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv)
    words = "export", project, "-o", tmp_path / "a.gpkg", "--force"
    cli(*words)
    with closing(sqlite3.connect(tmp_path / "a.gpkg", isolation_level=None)) as gis:
        gis.executescript("PRAGMA journal_mode = WAL; DELETE FROM boxes")
        assert "another program has it open" in cli.refusal(*words)
    cli(*words)


def test_a_file_that_is_opened_during_the_export_is_not_replaced(old):
    with pytest.raises(LabelerError, match="has it open"), whole_file(old / "a.txt") as partial:
        partial.write_text("new")
        (old / "a.txt-journal").touch()
    assert (old / "a.txt").read_text() == "old"


def test_the_old_folder_stays_if_the_last_rename_fails(old, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(LabelerError, match="Access is denied"), whole_file(old) as partial:
        partial.mkdir()
    assert (names_in(old.parent), names_in(old)) == (["out"], ["a.txt"])


def test_the_next_export_clears_up_after_a_killed_one_but_not_a_live_one(old):
    assert subprocess.run([sys.executable, "-c", KILLED, old]).returncode == 9
    with whole_file(old.with_name("b")) as first:
        first.write_text("b")
        with whole_file(old.with_name("c")) as second:
            second.write_text("c")
    assert (names_in(old.parent), names_in(old)) == (["b", "c", "out"], ["a.txt"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs inodes and modes")
def test_an_export_is_synced_first_and_made_with_its_folders_rights(old, monkeypatch):
    synced = {}
    monkeypatch.setattr(
        os, "fsync", lambda handle: synced.update({os.fstat(handle).st_ino: names_in(old)})
    )
    usual = old.stat().st_mode
    with whole_file(old) as partial:
        partial.mkdir()
        (partial / "b.txt").write_text("new")
        assert {folder.stat().st_mode for folder in partial.parents[:2]} == {usual}
    assert synced[(old / "b.txt").stat().st_ino] == synced[old.stat().st_ino] == ["a.txt"]
    assert synced[old.parent.stat().st_ino] == ["b.txt"]
