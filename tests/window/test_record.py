"""Finishing by class, authors, profiles, jobs, and a project that changes under the window."""

import shutil
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget

from engine.api import Labeler
from engine.geometry.box import Box
from engine.project.terrain_upgrade import has_old_terrain
from local_gui.state.job_runner import JobKind
from tests.samples import CAR, HEADER, STREET_CARS, box_line, write_lines
from tests.test_label_reading import FOOTPRINT, STUDY_AREA, write_layer
from tests.test_migration import unpacked
from tests.window.analyst import CTRL, choosing, count_of


def test_tiles_are_finished_for_one_class_and_the_next_that_lacks_it_opens(cli, launch, street):
    for name in ("car", "shed"):
        cli("classes", street, name, "--add")
    analyst, visited = launch(street), []

    def tick_only_sheds(dialog):
        choices = dialog.findChild(QListWidget)
        choices.item(0).setCheckState(Qt.CheckState.Unchecked)
        choices.item(1).setCheckState(Qt.CheckState.Checked)
        dialog.accept()

    for answer in (tick_only_sheds, choosing("Finish"), choosing("Finish")):
        visited.append(analyst.space.tile.id)
        analyst.answering(lambda: analyst.press("Ctrl+Return"), answer)
    assert (len({*visited, analyst.space.tile.id}), len(analyst.space.queue)) == (4, 6)
    assert cli.json("info", street)["tiles_done_for"] == {"car": 0, "shed": 3}
    analyst.space.open_tile(visited[0])
    assert analyst.bench.tile_title.text().endswith("done for shed")


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_footprints_are_imported_as_complete_for_their_own_class(cli, analyst, project, tmp_path):
    path = tmp_path / "town.gpkg"
    write_layer(path, [STUDY_AREA], {"name": ["area"]}, None, layer="area")
    write_layer(path, [FOOTPRINT], {"id": [7], "use": ["shed"]}, None, layer="sheds")
    analyst.answering(analyst.bench.classes.add.trigger, "car")

    def pick_the_sheds(dialog):
        layer, field = dialog.findChildren(QComboBox)
        layer.setCurrentText("sheds")
        assert (field.currentText(), dialog.findChild(QLineEdit).text()) == (
            "one class for all",
            "sheds",
        )
        field.setCurrentText("the field use")
        choosing("Yes, every object of their")(dialog)

    analyst.answering(lambda: analyst.press("Ctrl+L"), path, pick_the_sheds)
    info = cli.json("info", project)
    assert (info["classes"], info["tiles_done_for"]) == (
        {"car": 0, "shed": 1},
        {"car": 0, "shed": 2},
    )
    assert len(analyst.space.queue) == 2
    analyst.press("Ctrl+Z", "Ctrl+Shift+Z")
    assert cli.json("info", project) == info


def test_work_is_signed_with_the_name_from_the_settings(analyst):
    def name_myself(dialog):
        next(f for f in dialog.findChildren(QLineEdit) if f.placeholderText() == "none").setText(
            "<b>Ana"
        )
        dialog.accept()

    analyst.answering(lambda: analyst.press("Ctrl+,"), name_myself)
    analyst.click(CAR[:2], CTRL)
    assert analyst.stored()[0].author == "<b>Ana"
    assert analyst.bench.box.origin.text() == "drawn · <b>Ana"
    assert "&lt;b&gt;Ana" in analyst.bench.box.origin.toolTip()


def test_a_class_with_no_heading_is_boxed_along_the_axes(analyst):
    def no_heading(dialog):
        dialog.findChild(QComboBox).setCurrentIndex(2)
        dialog.accept()

    analyst.answering(analyst.bench.classes.add.trigger, "bush")
    analyst.answering(analyst.bench.classes.profile.trigger, no_heading)
    analyst.click(CAR[:2], CTRL)
    assert analyst.box().yaw == 0


def test_space_accepts_the_car_under_a_tree_that_was_just_boxed(launch, trained_street):
    with Labeler(trained_street) as labeler:
        tile = labeler.queue()[0]
        x, y = STREET_CARS[tile.id - 1][:2]
        labeler.add(tile, Box(x, y, 104, 4.5, 4, 8, 0), labeler.add_class("tree"))
    analyst = launch(trained_street)
    analyst.press("Space")
    assert [label.class_id for label in analyst.stored()[2:]] == [2, 1]


def test_a_round_from_the_command_line_is_followed_at_the_next_tile(cli, launch, trained_street):
    analyst = launch(trained_street)
    with Labeler(trained_street) as labeler:
        labeler.change_all(labeler.labels(), van := labeler.add_class("van"))
        labeler.delete_class("car")
    cli("train", trained_street, "--steps", 40)
    analyst.press("PgDown")
    assert (analyst.space.latest.id, {p.class_id for p in analyst.space.proposals}) == (2, {van})


def test_a_moved_project_is_closed_at_once_and_can_be_found_again(analyst, project, tmp_path):
    analyst.click(CAR[:2], CTRL)
    before = analyst.stored()

    def move():
        shutil.copytree(project, tmp_path / "moved")
        shutil.rmtree(project)
        analyst.press("Right")

    analyst.answering(move, choosing("Find It"), tmp_path / "moved")
    assert analyst.space.contents.labels == before
    analyst.press("Tab", "Right")
    assert analyst.box().x == pytest.approx(before[0].box.x + 0.05)


def test_an_abandoned_job_does_not_end_the_next(analyst):
    jobs, results, release = analyst.window.jobs, [], threading.Event()
    jobs.start(JobKind.RANKING, lambda _: "old", results.append)
    jobs.abandon()
    jobs.start(JobKind.RANKING, lambda how: release.wait(9) and how.advance("", 0), results.append)
    analyst.qtbot.wait(50)
    release.set()
    analyst.wait_for_job()
    assert results == [None]


def test_a_failed_export_is_called_an_export(analyst, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.project.label_export.export_boxes", lambda *_: 1 / 0)
    analyst.answering(lambda: analyst.press("Ctrl+E"), tmp_path / "out.csv")
    assert analyst.message().startswith("The export failed")


def test_a_crowded_tile_still_shows_each_box_in_its_colour(cli, launch, project, tmp_path):
    spots = [(CAR.x - 9 + k % 30, CAR.y - 19 + k // 30) for k in range(900)]
    lines = [box_line("ab"[x > CAR.x], Box(x, y, 100.3, 0.6, 0.6, 0.6, 0)) for x, y in spots]
    cli("import-labels", project, write_lines(tmp_path / "a.csv", HEADER, *lines))
    analyst = launch(project)
    for item, x in zip(analyst.space.classes.values(), (CAR.x - 5, CAR.x + 12), strict=True):
        assert count_of(item.colour, analyst.around((x, CAR.y - 9), 9), 70) > 10


def test_a_project_of_format_1_opens_and_gets_new_terrain_under_unmoved_labels(launch, tmp_path):
    with Labeler(folder := unpacked(tmp_path / "old")) as labeler:
        before = labeler.labels(), [tile.state for tile in labeler.tiles()]
        assert has_old_terrain(labeler.project)
    analyst = launch(folder)
    analyst.wait_for_job()
    assert not has_old_terrain(analyst.space.project)
    assert (analyst.stored(), [tile.state for tile in analyst.space.tiles.values()]) == before
