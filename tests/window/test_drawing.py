import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from engine.geometry.box import as_array, wrap
from engine.geometry.overlap import overlaps
from engine.project.records import TileState
from local_gui.drawing.handles import Grip, handles
from local_gui.views.close_up import Side
from tests.samples import CAR, field, write_las
from tests.test_nothing_lost import full_disk
from tests.window.analyst import CTRL, LEFT, NO_KEY, SHIFT, count_of

ROW = [CAR._replace(x=x, y=y) for x, y in CAR.from_local([(0, 0), (0, -2.6), (0, -5.2)]).tolist()]


def iou(a, b):
    return overlaps(as_array([a]), as_array([b])).iou.sum()


def handle(analyst, view, signs=(0, 0, 0), grip=Grip.SIDES):
    found = handles(analyst.space.selected.box, view.camera)
    return next(QPoint(*map(round, h.pixel)) for h in found if (h.grip, h.signs) == (grip, signs))


@pytest.fixture
def drawn(analyst):
    """With the car boxed by hand, a little too narrow, and selected."""
    analyst.draw(CAR)
    analyst.view.grab()
    return analyst


@pytest.fixture
def car_park(cli, launch, tmp_path):
    """Three cars side by side, under a tree's crown."""
    ground = field(cars=ROW, density=20)
    crown = ground[np.hypot(*(ground[:, :2] - CAR[:2]).T) < 4] + np.array([0.05, 0, 9])
    cli("import", tmp_path / "park", write_las(tmp_path / "park.laz", np.vstack([ground, crown])))
    return launch(tmp_path / "park")


def test_a_box_drawn_by_hand_stands_on_the_ground_and_shows_in_its_colour(drawn):
    box = drawn.box()
    assert box[:4] == pytest.approx(CAR[:4], abs=0.1, rel=0)
    assert (box.bottom, box.top, box.yaw) == pytest.approx((100, CAR.top, CAR.yaw), abs=0.03)
    drawn.press("Esc")
    assert (
        count_of(drawn.space.classes[1].colour, drawn.around(box.from_local((0, box.dy / 2)))) > 5
    )


@pytest.mark.parametrize("keys", [["H"], ["T"]], ids=["canopy hidden", "tilted"])
def test_one_click_boxes_a_car_without_its_neighbours_or_the_tree(car_park, keys):
    car_park.press("B", *keys)
    for car in ROW[::-1]:
        car_park.click((*car.from_local((0.3, 0.1)), car.top))
    found = zip(car_park.stored(), ROW[::-1], strict=True)
    assert min(iou(label.box, car) for label, car in found) > 0.7


def test_a_click_on_bare_ground_or_on_a_box_adds_nothing(analyst):
    analyst.click((CAR.x + 12, CAR.y), CTRL)
    assert "Nothing stands there" in analyst.window.statusBar().currentMessage()
    analyst.click(CAR[:2], CTRL)
    analyst.click(CAR[:2], CTRL)
    assert iou(analyst.box(), CAR) > 0.7


@pytest.mark.parametrize("front", [1, -1])
def test_a_rough_drag_fits_the_object_and_gives_the_front(analyst, front):
    analyst.drag(*CAR.from_local([(-2.8 * front, 1), (2.6 * front, -0.8)]), CTRL)
    assert iou(analyst.box(), CAR) > 0.7
    assert math.cos(analyst.box().yaw - CAR.yaw) == pytest.approx(front, abs=0.02)


def test_duplicating_goes_along_the_row(car_park):
    car_park.press("H")
    car_park.click(ROW[0][:2], CTRL)
    car_park.press("Ctrl+D", "Ctrl+D")
    assert (
        min(iou(label.box, car) for label, car in zip(car_park.stored(), ROW, strict=True)) > 0.75
    )


def test_move_resize_and_turn_by_mouse_are_one_undo_step_each(drawn):
    history, scale = [drawn.box()], drawn.view.camera.scale
    drawn.drag(CAR[:2], (CAR.x + 2, CAR.y - 1))
    history.append(drawn.box())
    assert np.subtract(*history[::-1]) == pytest.approx([2, -1, 0, 0, 0, 0, 0], abs=0.1)
    start = handle(drawn, drawn.view, grip=Grip.TURN)
    drawn.drag(start, drawn.pixel(history[1][:2]) + QPoint(90, 0))
    history.append(drawn.box())
    assert history[2].yaw == pytest.approx(0, abs=0.02)
    start = handle(drawn, drawn.view, (1, 0, 0))
    drawn.drag(start, start + QPoint(round(2 * scale), 0))
    history.append(drawn.box())
    assert np.subtract(history[3], history[2]) == pytest.approx([1, 0, 0, 2, 0, 0, 0], abs=0.1)
    for keys, boxes in (("Ctrl+Z", history[-2::-1]), ("Ctrl+Shift+Z", history[1:])):
        for box in boxes:
            drawn.press(keys)
            assert drawn.box() == box


@pytest.mark.parametrize(
    ("side", "signs", "pixels", "grown"),
    [
        (Side.TOP, (0, 1, 0), (0, -9), "dy"),
        (Side.SIDE, (0, 0, 1), (0, -9), "dz"),
        (Side.SIDE, (-1, 0, 0), (-9, 0), "dx"),
        (Side.FRONT, (0, 1, 0), (9, 0), "dy"),
    ],
)
def test_a_handle_in_a_close_up_pulls_its_own_face(drawn, side, signs, pixels, grown):
    view, before = drawn.bench.side_views.views[side], drawn.box()
    start, metres = handle(drawn, view, signs), 9 / view.camera.scale
    assert count_of("white", drawn.screen(view)[start.y() - 1 : start.y() + 1, start.x()]) == 2
    drawn.drag(start, start + QPoint(*pixels), view=view)
    after = drawn.box()
    assert after[3:6] == pytest.approx(
        before._replace(**{grown: getattr(before, grown) + metres})[3:6]
    )
    assert [*before.to_local(after[:2]), after.z - before.z] == pytest.approx(
        np.multiply(signs, metres / 2), abs=1e-6
    )


def test_a_double_click_snaps_a_face_to_the_points(drawn):
    drawn.type_in(drawn.bench.box.fields["dx"], "6.5")
    QTest.mouseDClick(drawn.view, LEFT, NO_KEY, handle(drawn, drawn.view, (1, 0, 0)))
    box = drawn.box()
    ends = CAR.to_local(box.from_local([(box.dx / 2, 0), (-box.dx / 2, 0)]))[:, 0]
    assert ends == pytest.approx([2, -3.25], abs=0.2)


def test_keys_nudge_turn_flip_refit_and_mark(drawn):
    first = drawn.box()
    drawn.press(*["Right"] * 4, "Up")
    assert np.subtract(drawn.box(), first)[:2] == pytest.approx([0.2, 0.05])
    drawn.press("Ctrl+Z")
    assert drawn.box() == first
    drawn.press("Q", "Q", "E", "R")
    assert wrap(drawn.box().yaw - first.yaw) == pytest.approx(math.radians(-179))
    drawn.press(*["Left"] * 12, "Shift+E")
    assert wrap(drawn.box().yaw - first.yaw) == pytest.approx(math.radians(177))
    assert iou(drawn.box(), CAR) > 0.75
    drawn.press("D")
    assert drawn.stored()[0].doubtful


def test_each_parameter_can_be_typed_and_keys_belong_to_the_field_meanwhile(drawn):
    typed = {"x": CAR.x + 1, "y": CAR.y + 2, "dx": 5, "dy": 2.25, "dz": 3, "z": 103, "yaw": -90}
    for name, value in typed.items():
        drawn.type_in(drawn.bench.box.fields[name], str(value))
    assert drawn.box()._asdict() == pytest.approx(typed | {"yaw": -math.pi / 2})
    assert drawn.space.tile.state is TileState.OPEN


def test_keys_work_whichever_panel_was_clicked_last(drawn):
    bench = drawn.bench
    for widget in (
        bench.classes.list.viewport(),
        bench.proposals.slider,
        bench.training.plot.viewport(),
        bench.side_views.views[Side.TOP],
    ):
        QTest.mouseClick(widget, LEFT, pos=QPoint(3, 3))
        before = drawn.box()
        drawn.press("Esc", "Tab", "Q")
        assert drawn.box().yaw > before.yaw


@pytest.mark.parametrize("keys", [NO_KEY, CTRL])
def test_escape_in_the_middle_of_a_drag_leaves_nothing(drawn, keys):
    before, picture = drawn.stored(), drawn.screen()
    drawn.drag(CAR[:2], (CAR.x + 5, CAR.y), keys, midway=lambda: drawn.press("Esc"))
    assert drawn.stored() == before
    assert (drawn.screen() == picture).all()


def test_several_boxes_are_reclassed_and_deleted_in_one_step(car_park):
    for car in ROW:
        car_park.click(car[:2], CTRL)
    car_park.answering(car_park.bench.classes.add.trigger, "van")
    car_park.press("Esc")
    car_park.drag((CAR.x - 4, CAR.y + 4), (CAR.x + 7, CAR.y - 9), SHIFT)
    car_park.click(ROW[1][:2], SHIFT)
    car_park.press("2")
    assert [label.class_id for label in car_park.stored()] == [2, 1, 2]
    car_park.press("Delete")
    assert [label.class_id for label in car_park.stored()] == [1]
    car_park.press("Ctrl+Z", "Ctrl+Z")
    assert [label.class_id for label in car_park.stored()] == [1, 1, 1]


def test_undo_goes_back_across_tiles(drawn):
    first = drawn.space.tile.id
    drawn.press("Return", "Return")
    assert (drawn.space.queue, drawn.space.tile.id != first) == ([], True)
    drawn.press("Ctrl+Z", "Ctrl+Z")
    assert (drawn.space.tile.id, drawn.space.tile.state) == (first, TileState.OPEN)
    drawn.press("Ctrl+Z")
    assert drawn.stored() == []


def test_a_class_is_renamed_and_recoloured_and_its_name_stays_text(drawn):
    panel = drawn.bench.classes
    drawn.answering(panel.rename.trigger, "<b>=1+1")

    def pick_green(dialog):
        dialog.setCurrentColor(QColor("#00ff00"))
        dialog.accept()

    drawn.answering(panel.recolour.trigger, pick_green)
    assert count_of("#00ff00", drawn.screen()) > 50
    assert panel.list.topLevelItem(0).text(0) == "<b>=1+1"
    drawn.answering(panel.add.trigger, "<B>=1+1")
    assert "already a class called <b>=1+1" in drawn.message()


def test_an_edit_that_cannot_be_stored_is_not_shown(drawn):
    before = drawn.stored()
    with full_disk():
        drawn.drag(CAR[:2], (CAR.x + 5, CAR.y))
    assert "Nothing was changed" in drawn.message()
    assert drawn.space.contents.labels == drawn.stored() == before
