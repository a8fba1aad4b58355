import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

from local_gui.drawing.colours import BACKGROUND
from local_gui.drawing.terrain import INK
from local_gui.views.close_up import Side
from tests.conftest import COMMAND
from tests.samples import CAR, HEADER, box_line, field, write_las, write_lines
from tests.window.analyst import LEFT, RIGHT, count_of

BARE = (CAR.x + 10, CAR.y - 8)


def colour_at(analyst, place):
    pixels = analyst.around(place, 9).reshape(-1, 3)
    return np.median(pixels[(pixels != BACKGROUND).any(axis=1)], axis=0)


@pytest.fixture
def opened(cli, launch, tmp_path):
    def open_cloud(xyz, **attributes):
        cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", xyz, **attributes))
        return launch(tmp_path / "p")

    return open_cloud


def test_height_shows_the_car_and_the_margin_is_dimmer(analyst):
    car, ground, margin = (
        colour_at(analyst, p).sum() for p in (CAR[:2], BARE, (CAR.x + 25, CAR.y))
    )
    assert car > 1.5 * ground > 2.2 * margin


@pytest.mark.parametrize("top", [1, 255, 65535])
def test_intensity_is_readable_on_any_scale(opened, top):
    xyz = field()
    analyst = opened(xyz, intensity=(xyz[:, 0] > CAR.x + 5) * top)
    analyst.press("Alt+2")
    assert colour_at(analyst, BARE).min() > 200 > 80 > colour_at(analyst, (CAR.x, CAR.y - 8)).max()


@pytest.mark.parametrize(
    ("key", "name", "values"),
    [
        ("Alt+3", "red", (0, 60000)),
        ("Alt+4", "classification", (2, 6)),
        ("Alt+5", "return_number", (1, 2)),
    ],
)
def test_the_files_own_attributes_colour_the_points(opened, key, name, values):
    xyz = field()
    analyst = opened(xyz, **{name: np.where(xyz[:, 2] > 101, *values[::-1])})
    analyst.press(key)
    (red, _, blue), (ground_red, _, ground_blue) = (colour_at(analyst, p) for p in (CAR[:2], BARE))
    assert red > 2 * blue
    assert ground_red <= ground_blue


def test_one_key_takes_the_canopy_away_and_a_stray_point_spoils_nothing(opened):
    crown = field(seed=1, density=40) + np.array([0, 0, 12])
    crown = crown[np.hypot(*(crown[:, :2] - CAR[:2]).T) < 4]
    analyst = opened(np.vstack([field(), crown, [*BARE, 3100]]))
    red, _, blue = colour_at(analyst, CAR[:2])
    assert red > blue
    analyst.press("H", "T")
    red, _, blue = colour_at(analyst, (CAR.x, CAR.y, CAR.top))
    assert blue > 1.5 * red
    assert analyst.view.rect().adjusted(50, 50, -50, -50).contains(analyst.pixel(CAR[:2]))


def test_the_terrain_is_shown_by_contours_and_under_the_selected_box(opened):
    xyz = field()
    xyz[:, 2] += (xyz[:, 0] - CAR.x) / 10  # so a contour runs north from the car every 5 m
    analyst = opened(xyz, classification=np.where(CAR.covers(xyz[:, :2]), 1, 2))
    on, between = ((CAR.x + east, CAR.y - 10) for east in (15, 12.5))
    assert count_of(INK, analyst.around(on), 70) == 0
    analyst.press("N")
    assert count_of(INK, analyst.around(on, 8), 70) > 5 > count_of(INK, analyst.around(between), 70)
    analyst.draw(CAR)
    assert count_of(INK, analyst.screen(analyst.bench.side_views.views[Side.SIDE])[:, :15], 90) > 1


def test_orbit_pan_and_zoom_keep_the_picture_under_the_camera(analyst):
    car, start = colour_at(analyst, CAR[:2]), analyst.pixel(CAR[:2])
    analyst.scroll(CAR[:2], 3)
    assert (analyst.pixel(CAR[:2]) - start).manhattanLength() <= 2
    analyst.drag(QPoint(300, 300), QPoint(340, 330), button=RIGHT)
    assert (analyst.pixel(CAR[:2]) - start - QPoint(40, 30)).manhattanLength() <= 2
    analyst.drag(QPoint(300, 300), QPoint(330, 200))
    assert analyst.view.camera.elevation < 1.2
    assert colour_at(analyst, (CAR.x, CAR.y, CAR.top)) == pytest.approx(car, rel=0.3)


def test_point_size_and_depth_shading_change_the_picture(analyst):
    def light():
        return analyst.screen().sum()

    usual = light()
    analyst.menu("Depth Shading")
    unshaded = light()
    analyst.press("-", "-")
    assert unshaded > usual > light()


def test_a_dense_tile_comes_at_once_in_part_and_then_whole_and_then_rests(opened, qtbot):
    analyst = opened(xyz := field(32, 32, density=400))
    picture = analyst.view.picture
    analyst.space.open_tile(analyst.space.tile.id)
    analyst.view.repaint()
    assert 100_000 <= picture.shown_points < len(xyz) / 2
    analyst.screen()
    assert picture.shown_points == len(xyz)

    class Counter(QObject):
        paints = 0

        def eventFilter(self, _, event):
            self.paints += event.type() == QEvent.Type.Paint
            return False

    qtbot.wait(50)
    QApplication.instance().installEventFilter(counter := Counter())
    qtbot.wait(400)
    QApplication.instance().removeEventFilter(counter)
    assert counter.paints == 0


def test_the_map_coordinates_under_the_cursor_are_shown(analyst):
    analyst.hover(BARE)
    analyst.qtbot.waitUntil(lambda: bool(analyst.window.coordinates.text()))
    numbers = [float(word) for word in analyst.window.coordinates.text().split()[1::2]]
    assert numbers == pytest.approx([*BARE, 100], abs=0.1, rel=0)


def test_the_gallery_puts_the_odd_box_first_and_a_click_goes_to_it(cli, launch, project, tmp_path):
    boxes = [CAR._replace(y=CAR.y - 3 * k, dx=4 + k / 20) for k in range(5)]
    boxes.insert(2, odd := CAR._replace(x=CAR.x + 32, dy=0.7))
    cli(
        "import-labels",
        project,
        write_lines(tmp_path / "a.csv", HEADER, *(box_line(box=b) for b in boxes)),
    )
    analyst = launch(project)
    analyst.press("L")
    gallery = analyst.bench.pages["gallery"].list
    assert count_of(analyst.space.classes[1].colour, analyst.screen(gallery)) > 1000
    QTest.mouseClick(
        gallery.viewport(), LEFT, pos=gallery.visualRect(gallery.model().index(0)).center()
    )
    assert analyst.space.selected.box == odd
    assert analyst.space.contents.owns(odd)


def test_the_charts_show_each_class_in_its_colour(launch, trained):
    analyst = launch(trained)
    analyst.press("K")
    pixels, counts = (
        analyst.screen(analyst.bench.pages["charts"].counts),
        analyst.space.project.class_counts(),
    )
    areas = {key: count_of(item.colour, pixels, 4) for key, item in analyst.space.classes.items()}
    assert max(areas, key=areas.get) == max(counts, key=counts.get)


def test_the_theme_and_the_layout_are_remembered(launch, project):
    analyst = launch(project)
    dark = analyst.screen(analyst.bench.classes).mean()
    analyst.bench.queue.parent().parent().moveSplitter(350, 1)
    analyst.menu("Light Theme")
    analyst.window.close()
    again = launch(project)
    assert again.screen(again.bench.classes).mean() > 200 > 60 > dark
    assert again.bench.queue.width() == 350
    again.menu("Light Theme")


def test_nothing_is_clipped_on_a_small_laptop(launch, trained):
    analyst = launch(trained, (1366, 700))
    assert analyst.window.size().toTuple() == (1366, 700)
    assert analyst.view.width() > 550
    shown = [b for b in analyst.window.findChildren(QAbstractButton) if b.isVisible()]
    assert [b.text() for b in shown if b.width() < b.sizeHint().width()] == []
    assert not [b for b in shown if b.objectName() == "qt_toolbar_ext_button"]


@pytest.mark.parametrize("factor", ["1.5", "2"])
def test_points_lie_where_the_mouse_finds_them_on_a_scaled_screen(project, factor):
    command = [sys.executable, "-m", "tests.window.car_position", project]
    printed = subprocess.check_output(command, env=os.environ | {"QT_SCALE_FACTOR": factor})
    assert list(map(float, printed.split())) == pytest.approx(
        [float(factor), CAR.x, CAR.y], abs=0.2, rel=0
    )


@pytest.mark.parametrize("display", ["", ":4095"])
def test_with_no_display_the_app_says_so(project, display):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    result = subprocess.run(
        [COMMAND, "open", project],
        env=environment | {"DISPLAY": display},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "no display" in result.stderr) == (1, True)
