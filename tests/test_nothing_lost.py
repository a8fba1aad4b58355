import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from engine.api import Labeler
from engine.project.project import Project
from engine.project.project_file import FORMAT_VERSION
from tests.conftest import COMMAND
from tests.samples import CAR, boxes_in, field, write_las

KILLS = int(os.environ.get("KILLS", 1))  # for each of the three kinds of work
RELEASED = Path(__file__).parent / "released"


def labels_of(folder):
    with Project(folder) as project:
        assert project.db.value("PRAGMA integrity_check") == "ok"
        return project.labels()


@contextmanager
def full_disk():
    """No file can grow."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def kill_when(command, has_begun, delay):
    """Returns what it had printed."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not has_begun(process):
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
        assert process.wait() in (0, -9)
        return process.stdout.read()


@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_while_editing_it_keeps_every_edit_that_the_window_showed(project, seed):
    command = [sys.executable, "-m", "tests.window.endless_editing", project]
    printed = kill_when(
        command, lambda process: process.stdout.readline(), random.Random(seed).uniform(0.2, 1)
    )
    shown = [int(line) for line in printed.splitlines()]
    assert len(labels_of(project)) - shown[-1] in (0, 1)


@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_while_importing_it_has_all_of_the_cloud_or_none(
    cli, project, car_csv, tmp_path, seed
):
    cli("import-labels", project, car_csv)
    before, files = cli.json("info", project)["points"], set((project / "points").iterdir())
    xyz = field(640, 320, seed=1, density=4)
    command = [COMMAND, "import", project, write_las(tmp_path / "big.las", xyz)]
    kill_when(
        command,
        lambda _: set((project / "points").iterdir()) != files,
        random.Random(seed).uniform(0, 0.6),
    )
    assert cli.json("info", project)["points"] in (before, before + len(xyz))
    assert len(labels_of(project)) == 1
    cli(*command[1:])
    assert cli.json("info", project)["points"] == before + len(xyz)
    assert len(list((project / "points").iterdir())) == 4


@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_in_a_round_it_has_the_old_model_or_the_new(cli, trained, tmp_path, seed):
    labels, queue, models = labels_of(trained), cli.json("queue", trained), trained / "models"
    # Half of the kills come while it trains, and half once it has begun to write.
    late = seed % 2 == 0
    watched = models if late else trained / "backups"
    files, delay = set(watched.iterdir()), random.Random(seed).uniform(0, 0.5 if late else 3)
    kill_when(
        [COMMAND, "train", trained, "--steps", 10], lambda _: set(watched.iterdir()) != files, delay
    )
    assert labels_of(trained) == labels
    assert cli.json("info", trained)["rounds"] == 2 or cli.json("queue", trained) == queue
    assert all(row["scored"] for row in cli.json("queue", trained))
    cli("detect", trained, "-o", tmp_path / "found.csv")


def test_a_full_disk_gives_a_message_and_changes_nothing(cli, project, car_csv, tmp_path):
    more, before = write_las(tmp_path / "more.laz", field(seed=1)), cli.json("info", project)
    with Project(project), full_disk():
        messages = [
            cli.refusal("import", project, more),
            cli.refusal("import-labels", project, car_csv),
        ]
        messages.append(cli.refusal("export", project, "-o", tmp_path / "out.csv"))
    assert all(str(tmp_path) in message for message in messages)
    assert cli.json("info", project) == before
    assert not (tmp_path / "out.csv").exists()


def test_a_read_only_project_can_be_read_and_says_why_it_cannot_be_changed(project, car_csv):
    for path in (project, *project.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
    # Root writes anywhere, until it gives up the right to.
    humbled = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def attempt(*words):
        return subprocess.run([*humbled, COMMAND, *words], capture_output=True, text=True)

    assert "points" in attempt("info", project).stdout
    refused = attempt("import-labels", project, car_csv)
    assert refused.returncode == 1
    assert "readonly" in refused.stderr


def test_reading_commands_work_and_a_second_job_is_refused_while_one_runs(cli, trained, tmp_path):
    with Project(trained) as project, project.job(), project.transaction():
        project.db.rows("DELETE FROM labels")
        assert cli.json("info", trained)["labels"] > 0
        assert len(cli.json("queue", trained, "--metric", "entropy")) == 9
        cli("export", trained, "-o", tmp_path / "out.csv")
        assert "already running" in cli.refusal("train", trained)


def test_a_zipped_project_opens_elsewhere_without_its_sources(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv, "--complete")
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "sent", "zip", project), tmp_path / "é #?%"
    )
    shutil.rmtree(project)
    (tmp_path / "field.laz").unlink()
    cli("train", tmp_path / "é #?%", "--steps", 2)
    assert [label.box for label in labels_of(tmp_path / "é #?%")] == [CAR]


def test_a_project_from_a_newer_version_is_refused_untouched(cli, project, car_csv):
    with closing(sqlite3.connect(project / "project.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    assert "newer LOCAL Labeler" in cli.refusal("import-labels", project, car_csv)
    assert {path: path.read_bytes() for path in project.rglob("*") if path.is_file()} == before


def test_damaged_points_models_and_passes_cost_no_label(cli, trained, tmp_path):
    for path in (*(trained / "points").iterdir(), *(trained / "models").iterdir()):
        path.write_bytes(b"rubbish")
    with Project(trained) as project:
        project.db.rows("UPDATE passes SET detections = randomblob(length(detections) + tile % 2)")
    cli("queue", trained, "--keep")
    assert "missing or damaged" in cli.refusal("train", trained)
    cli("export", trained, "-o", tmp_path / "out.csv")
    assert len(boxes_in(tmp_path / "out.csv")) == len(labels_of(trained)) > 0


def test_a_backup_brings_back_labels_classes_and_tiles_and_can_itself_be_undone(cli, trained):
    before = labels_of(trained), cli.json("info", trained)
    with Labeler(trained) as labeler:
        labeler.merge_class(*list(labeler.classes())[:2])
        first, second, *_ = labeler.labels()
        labeler.delete([first])
        labeler.change(second, doubtful=True)
        labeler.reopen(labeler.tiles()[0])
    changed = labels_of(trained)
    cli("backups", trained, "--restore", 1)
    assert (labels_of(trained), cli.json("info", trained)) == before
    cli("backups", trained, "--restore", 1)
    assert labels_of(trained) == changed


@pytest.mark.parametrize("name", ["models", "backups", "job.lock", "project.sqlite-wal"])
def test_a_link_in_a_project_leads_no_write_outside(cli, project, car_csv, tmp_path, name):
    cli("import-labels", project, car_csv, "--complete")
    (outside := tmp_path / "outside").mkdir()
    (project / name).unlink(missing_ok=True)
    (project / name).symlink_to(outside if "." not in name else outside / "file")
    assert "no links" in cli.refusal("train", project, "--steps", 1)
    assert not list(outside.iterdir())


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_project_of_each_released_format_opens_whole(cli, tmp_path, version):
    shutil.unpack_archive(RELEASED / f"format-{version}.zip", folder := tmp_path / "old")
    info = cli.json("info", folder)
    assert [info[key] for key in ("points", "tiles", "tiles_done", "rounds")] == [8192, 2, 1, 1]
    assert info["classes"] == {"car": 1}
    assert cli.json("queue", folder, "--metric", "entropy")[0]["score"] > 0
    assert len(cli.json("backups", folder)) >= 1
    cli("export", folder, "-o", tmp_path / "labels.csv")
    np.testing.assert_allclose(boxes_in(tmp_path / "labels.csv"), [CAR], atol=1e-8, rtol=0)
    cli("detect", folder, "-o", tmp_path / "found.csv", "--min-score", 0.4)
    assert sorted(boxes_in(tmp_path / "found.csv")[:, 0] - CAR.x) == pytest.approx([0, 32], abs=0.5)
    cli("train", folder, "--steps", 1)
    assert cli.json("rounds", folder)[-1]["started_from"] == "round 1"
