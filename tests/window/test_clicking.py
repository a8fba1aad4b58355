"""What a click means where things stand on or under each other, and hiding and locking classes."""

import pytest
from PySide6.QtTest import QTest

from engine.geometry.box import as_array
from engine.geometry.overlap import iou_with
from local_gui.panels.class_panel import EYE, LOCK
from tests.samples import CAR
from tests.sites import Site, Survey
from tests.window.analyst import CTRL, LEFT, count_of


def fits(label, box):
    return iou_with(label.box, as_array([box])) > 0.6


def open_at(analyst, spot):
    core = analyst.space.labeler.core
    analyst.space.open_tile(next(t.id for t in analyst.space.queue if core(t).contains(*spot)))


def click_class(analyst, number, column):
    classes = analyst.bench.classes.list
    place = classes.visualRect(classes.model().index(number, column)).center()
    QTest.mouseClick(classes.viewport(), LEFT, pos=place)


@pytest.fixture
def roof(cli, launch, tmp_path):
    """A store with a unit on its roof. The window draws."""
    site, survey = Site(32), Survey(cli, tmp_path)
    store = site.put(16, 16, (20, 13, 7))
    unit = site.put(18, 17, (3, 2, 1.3), bottom=store.top)
    survey.load(site)
    analyst = launch(survey.folder)
    open_at(analyst, unit[:2])
    analyst.press("B")
    return analyst, store, unit


@pytest.mark.parametrize("tilted", [False, True])
def test_a_click_takes_what_is_seen_and_a_key_or_the_wheel_steps_to_the_rest(roof, tilted):
    analyst, store, unit = roof
    analyst.press(*["T"] * tilted)
    analyst.click((unit.x, unit.y, unit.top))
    assert fits(*analyst.stored(), unit)
    assert "Object 1 of" in analyst.bench.hint.text()
    analyst.press("V")
    assert fits(*analyst.stored(), store)
    analyst.scroll(unit[:2], 1, CTRL)
    assert fits(*analyst.stored(), unit)


def test_a_click_inside_a_box_makes_a_new_one_but_never_the_same_again(roof):
    analyst, store, unit = roof
    for _ in range(2):
        analyst.click(store.from_local((-2, -1)))
    assert "boxed already" in analyst.window.statusBar().currentMessage()
    analyst.click(unit[:2])  # while the store is selected
    first, second = analyst.stored()
    assert fits(first, store) and fits(second, unit)


def test_a_hall_is_boxed_from_a_tile_that_does_not_hold_its_middle(cli, launch, tmp_path):
    site, survey = Site(160, 2), Survey(cli, tmp_path)
    hall = site.put(80, 80, (130, 70, 9), yaw=0)
    survey.load(site)
    analyst = launch(survey.folder)
    spot = hall.from_local((-30, 4))
    open_at(analyst, spot)
    analyst.click(spot, CTRL)
    assert fits(*analyst.stored(), hall)


def test_a_hidden_class_is_not_drawn_or_picked_until_it_gets_a_new_box(analyst):
    analyst.draw(CAR)
    colour, edge = analyst.space.classes[1].colour, CAR.from_local((0, analyst.box().dy / 2))
    click_class(analyst, 0, EYE)
    assert count_of(colour, analyst.around(edge)) == 0
    analyst.click(CAR[:2])
    analyst.press("Ctrl+A", "Delete")
    assert len(analyst.stored()) == 1
    analyst.draw(CAR._replace(x=CAR.x + 10))
    assert count_of(colour, analyst.around(edge)) > 5


def test_a_locked_class_shows_but_cannot_be_changed(analyst):
    analyst.draw(CAR)
    before = analyst.stored()
    click_class(analyst, 0, LOCK)
    edge = CAR.from_local((0, analyst.box().dy / 2))
    assert count_of(analyst.space.classes[1].colour, analyst.around(edge), 90) > 3
    analyst.click(CAR[:2])
    analyst.press("Delete", "Tab", "Left", "Ctrl+A", "Delete")
    analyst.draw(CAR._replace(x=CAR.x + 10))
    assert "is locked" in analyst.window.statusBar().currentMessage()
    assert analyst.stored() == before
    analyst.press("Shift+L", "Tab", "Delete")
    assert analyst.stored() == []


def test_finishing_a_tile_neither_accepts_nor_denies_the_proposals_of_a_hidden_class(
    launch, trained_street
):
    analyst = launch(trained_street)
    tile = next(tile for tile in analyst.space.queue if not tile.is_check)
    analyst.space.open_tile(tile.id)
    before = analyst.stored()
    analyst.press("Shift+H", "Space")
    assert analyst.stored() == before
    assert "Left 1 unanswered proposal" in analyst.window.statusBar().currentMessage()
