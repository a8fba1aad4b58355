import numpy as np
import pyogrio
import pyproj
import pytest
from platformdirs import user_log_path
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QKeySequenceEdit,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QTreeWidget,
)

from tests.samples import CAR, field, write_las
from tests.window.analyst import CTRL, LEFT, choosing


def test_dropping_clouds_and_labels_makes_a_project_that_is_then_recent(launch, car_csv, tmp_path):
    analyst, cloud = launch(), write_las(tmp_path / "a.laz", field())
    analyst.answering(
        lambda: analyst.drop(car_csv, cloud), tmp_path / "dropped", QDialog.accept, choosing("No")
    )
    assert (analyst.box(), len(analyst.space.queue)) == (CAR, 2)
    analyst.window.close()

    again = launch()
    [recent] = [b for b in again.window.findChildren(QAbstractButton) if b.text() == "dropped"]
    QTest.mouseClick(recent, LEFT)
    assert again.box() == CAR


def test_the_window_asks_for_the_crs_of_a_cloud_in_degrees(analyst, tmp_path):
    xyz = field()
    xyz[:, 0], xyz[:, 1] = pyproj.Proj("EPSG:32631")(xyz[:, 0], xyz[:, 1], inverse=True)
    path = write_las(tmp_path / "degrees.laz", xyz, scale=1e-8)
    analyst.answering(lambda: analyst.press("Ctrl+I"), path, QDialog.accept, QDialog.accept)
    assert list(analyst.space.project.scene_names().values()) == ["no-crs", "EPSG:4326"]


def searching(words):
    def search(dialog):
        QTest.keyClicks(dialog.findChild(QLineEdit), words)
        dialog.accept()

    return search


def test_the_import_shows_what_clouds_declare_and_asks_only_for_those_that_lack_a_crs(
    launch, tmp_path
):
    (folder := tmp_path / "clouds").mkdir()
    write_las(folder / "bare.laz", field())
    write_las(folder / "feet.laz", field(seed=1), "EPSG:2263")
    analyst, shown = launch(), []

    def read_and_search(dialog):
        shown.extend(label.text() for label in dialog.findChildren(QLabel))
        searching("wgs 84 / utm 31n")(dialog)

    analyst.answering(lambda: analyst.drop(folder), tmp_path / "p", read_and_search)
    assert "1 cloud: no coordinate system" in shown[0]
    assert "Long Island (ftUS), positions in US survey feet" in shown[0]
    assert list(analyst.space.project.scene_names().values()) == ["EPSG:32631", "EPSG:2263"]
    analyst.menu("Notes from the Import")
    notes = analyst.window.findChild(QPlainTextEdit).toPlainText().splitlines()
    assert ["the terrain is estimated" in line for line in notes] == [True, True]


def test_an_export_with_no_crs_says_so_and_the_crs_can_be_set_afterwards(analyst, tmp_path):
    analyst.click(CAR[:2], CTRL)
    analyst.answering(lambda: analyst.press("Ctrl+E"), tmp_path / "a.gpkg")
    assert "no coordinate system" in analyst.message()
    analyst.answering(lambda: analyst.menu("Set the Coordinate"), searching("32631"))
    analyst.answering(lambda: analyst.press("Ctrl+E"), tmp_path / "b.gpkg")
    assert pyogrio.read_info(tmp_path / "b.gpkg")["crs"] == "EPSG:32631"


def test_labels_are_exported_as_frames(analyst, tmp_path):
    def pick_openpcdet(dialog):
        [chosen] = [name for name in dialog.nameFilters() if name.startswith("OpenPCDet")]
        analyst.choose(dialog.findChild(QComboBox, "fileTypeCombo"), chosen)

    analyst.click(CAR[:2], CTRL)
    analyst.answering(lambda: analyst.press("Ctrl+E"), pick_openpcdet, tmp_path / "frames")
    assert np.load(tmp_path / "frames/points/000001.npy").shape[1] == 4


def test_a_key_can_be_remapped_and_is_taken_from_its_last_owner(launch, project):
    analyst = launch(project)
    analyst.press("?")
    dialog = QApplication.activeModalWidget()
    keys, editor = dialog.findChild(QTreeWidget), dialog.findChild(QKeySequenceEdit)
    [line] = [
        keys.topLevelItem(k)
        for k in range(keys.topLevelItemCount())
        if keys.topLevelItem(k).text(0).startswith("Finish Tile and")
    ]
    keys.setCurrentItem(line)
    QTest.keySequence(editor, QKeySequence("S"))
    analyst.qtbot.waitUntil(lambda: line.text(1) == "S")
    dialog.reject()
    analyst.window.close()

    again = launch(project)
    assert again.bench.hint.text().endswith("then press S.")
    again.press("Return", "S")
    assert sorted(tile.state for tile in again.space.tiles.values()) == ["done", "open"]


def test_two_windows_never_overwrite_each_others_edits(analyst, launch, project):
    analyst.click(CAR[:2], CTRL)
    other = launch(project)
    other.press("Tab", "R")
    flipped = other.box()
    analyst.drag(CAR[:2], (CAR.x + 3, CAR.y))
    assert "changed meanwhile" in analyst.message()
    assert analyst.space.contents.labels[0].box == analyst.box() == flipped


@pytest.mark.qt_no_exception_capture
def test_opening_a_folder_that_is_no_project_keeps_the_open_one(analyst, reporting, tmp_path):
    (tmp_path / "empty").mkdir()
    analyst.answering(lambda: analyst.press("Ctrl+O"), tmp_path / "empty")
    assert "not a LOCAL Labeler project" in analyst.message()
    assert len(analyst.space.tiles) == 2


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_error_is_shown_and_logged_and_the_app_goes_on(
    analyst, reporting, monkeypatch
):
    analyst.draw(CAR)
    with monkeypatch.context() as patch:
        patch.setattr("engine.fitting.box_fitter.settled", lambda *_: 1 / 0)
        analyst.press("W")
    assert "ZeroDivisionError" in analyst.message()
    assert (
        "Traceback" in (user_log_path("local-labeler", appauthor=False) / "errors.log").read_text()
    )
    analyst.press("W")
    assert analyst.box().dy == pytest.approx(CAR.dy, abs=0.25)
