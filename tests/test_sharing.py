"""A project among other processes, other computers, and programs that move its files."""

import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import PureWindowsPath

import pytest

from engine import rounds
from engine.api import Completion, Labeler, Training
from engine.cluster import HERE
from engine.errors import Cancelled, Displaced, LabelerError
from engine.progress import Progress
from engine.project import database, label_files, presence
from engine.project.results import read_passes
from tests.samples import CAR, HEADER, STREET_CARS, box_line, read_rows, write_lines
from tests.test_nothing_lost import full_disk

KILLED_WHILE_STORING = """
import os, signal, sys
from engine.api import Completion, Labeler
from engine.progress import Progress

class Killing(Progress):
    def advance(self, stage, fraction):
        if fraction > 0.5:
            os.kill(os.getpid(), signal.SIGKILL)

Labeler(sys.argv[1]).import_labels([sys.argv[2]], Completion(), progress=Killing())
"""


def many_labels(folder, count):
    boxes = (CAR._replace(x=CAR.x + k % 1000 / 10, y=CAR.y - k // 1000 / 10) for k in range(count))
    return write_lines(folder / f"{count}.csv", HEADER, *(box_line("crate", box) for box in boxes))


@pytest.fixture
def impatient(monkeypatch):
    """A write fails at once if another holds the lock."""
    monkeypatch.setattr(database, "WAIT_SECONDS", 0)


def move_to_another_disk(folder):
    shutil.copytree(folder, moved := folder.with_name("moved"))
    shutil.rmtree(folder)
    return moved


def rename(folder):
    return folder.rename(folder.with_name("renamed"))


def rewrite(*endings):
    def sync(folder):
        for path in (folder / f"project.sqlite{ending}" for ending in endings):
            shutil.copyfile(path, folder / "download").replace(path)
        return folder

    return sync


@pytest.mark.parametrize(
    "meddle",
    [move_to_another_disk, rename, rewrite(""), rewrite("-wal"), rewrite("", "-wal", "-shm")],
)
def test_no_edit_is_taken_once_the_files_are_no_longer_ours_and_none_is_lost(street, meddle):
    with Labeler(street) as labeler:
        tile = labeler.tiles()[0]
        kept = labeler.add(tile, CAR, labeler.add_class("car"))
        now = meddle(street)
        with pytest.raises(Displaced, match="Open it again"):
            labeler.add(tile, STREET_CARS[1], "car")
    with Labeler(now) as again:
        assert again.labels() == [kept]
        again.add(tile, STREET_CARS[1], "car")


def test_an_older_copy_written_over_the_open_file_is_noticed(street):
    older = (street / "project.sqlite").read_bytes()
    with Labeler(street) as labeler:
        labeler.add_class("car")
        labeler.project.db.settle()
        (street / "project.sqlite").write_bytes(older)
        with pytest.raises(Displaced):
            labeler.add_class("van")


def test_a_second_computer_is_refused_until_the_first_has_left_or_lapsed(cli, street, monkeypatch):
    def on(computer):
        monkeypatch.setattr(presence.platform, "node", lambda: computer)

    on("desk")
    with Labeler(street) as first:
        cli("info", street)
        on("laptop")
        assert "open on another computer" in cli.refusal("info", street)
        first.add_class("car")
        [sign] = street.glob(".open-*")
        os.utime(sign, (0, time.time() - 3600))  # as if the desk had been asleep
        with Labeler(street), pytest.raises(Displaced, match="another computer"):
            first.add_class("van")
    assert cli.json("info", street)["classes"] == {"car": 0}
    assert not list(street.glob(".open-*"))


def test_a_windows_share_names_no_host_to_sqlite():
    assert (
        database.address_of(PureWindowsPath(r"\\server\share\a b?.db"))
        == "file:////server/share/a%20b%3F.db"
    )
    assert database.address_of(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"


def test_labels_can_be_read_on_a_full_disk(cli, trained_street, tmp_path):
    with full_disk():
        assert cli.json("info", trained_street)["labels"] == 2
        labeler = Labeler(trained_street)
    with labeler, pytest.warns(match="no coordinate system"):
        labeler.export(tmp_path / "rescued.csv")
    assert len(read_rows(tmp_path / "rescued.csv")) == 2


def test_edits_go_on_during_an_import_and_survive_its_being_cancelled(street, tmp_path, impatient):
    with Labeler(street) as importer, Labeler(street) as analyst:
        tile, drawn, seen = analyst.tiles()[0], [], []
        analyst.add_class("car")

        class Editing(Progress):
            def advance(self, stage, fraction):
                drawn.append(analyst.add(tile, CAR, "car"))
                seen.append(len(analyst.labels()) - len(drawn))
                if fraction > 0.7:
                    raise Cancelled

        with pytest.raises(Cancelled):
            importer.import_labels([many_labels(tmp_path, 2000)], Completion(), progress=Editing())
        assert seen[-4:] == [0, 500, 1000, 1500]
        assert (analyst.labels(), len(analyst.classes()), len(analyst.queue())) == (drawn, 1, 6)


def test_an_import_whose_class_is_removed_meanwhile_finishes_no_tile(street, car_csv):
    with Labeler(street) as importer, Labeler(street) as analyst:

        class Removing(Progress):
            def advance(self, stage, fraction):
                for key in analyst.classes():
                    analyst.delete_class(key)

        with pytest.raises(LabelerError, match="changed meanwhile"):
            importer.import_labels([car_csv], Completion(), progress=Removing())
        assert len(analyst.queue()) == 6


def test_a_killed_import_is_taken_back_by_the_next_command(cli, street, tmp_path):
    before = cli.json("info", street)
    command = [sys.executable, "-c", KILLED_WHILE_STORING, street, many_labels(tmp_path, 2000)]
    assert subprocess.run(command).returncode == -9
    assert cli.json("info", street) == before


def test_an_imports_memory_does_not_grow_with_its_labels(street, tmp_path, monkeypatch):
    monkeypatch.setattr(label_files, "BATCH", 500)
    peaks = []
    with Labeler(street) as labeler:
        for count in (10, 1500, 6000):
            path = many_labels(tmp_path, count)
            tracemalloc.start()
            labeler.import_labels([path])
            labeler.undo()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 4500 < 200


def test_no_edit_waits_for_a_rounds_ranking(trained_street, monkeypatch, impatient):
    rank = rounds.rank
    with Labeler(trained_street) as trainer, Labeler(trained_street) as analyst:
        monkeypatch.setattr(rounds, "rank", lambda *a: analyst.add_class("van") and rank(*a))
        trainer.train(Training(steps=1))
        assert len(analyst.classes()) == 2


def test_passes_are_read_only_with_the_round_that_made_them(trained_street):
    with Labeler(trained_street) as labeler:
        first, tiles = labeler.project.current_round(), labeler.tiles()
        assert len(read_passes(labeler.project, first, tiles)[0]) > 0
        labeler.change(labeler.labels()[0], kind=labeler.add_class("van"))
        second = labeler.train(Training(steps=20))
        assert len(read_passes(labeler.project, first, tiles)[0]) == 0
        assert read_passes(labeler.project, second, tiles)[0].probabilities.shape[1] == 3


def test_a_jobs_own_timeout_is_raised_and_not_waited_out():
    def work(_):
        raise TimeoutError("the share is gone")

    waits = iter(range(50))
    with pytest.raises(TimeoutError, match="share is gone"):
        list(HERE.map(work, [1], lambda: next(waits), 1))
