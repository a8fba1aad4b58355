import shutil

import numpy as np
import shapely
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from engine.api import Field, Labeler
from engine.project.records import Answer, Proposal
from local_gui.drawing.lines import LAYER_COLOURS
from tests.samples import CAR, STREET_CARS, read_rows, write_area, write_photo
from tests.window.analyst import LEFT, choosing, count_of

AMBER = "#ffb000"


def page_of(analyst):
    return analyst.bench.pages[analyst.bench.page]


def map_pixels(analyst):
    page = page_of(analyst)
    analyst.qtbot.waitUntil(
        lambda: getattr(page, "reader", page.map._drawer).is_idle and page.map.is_complete,
        timeout=60_000,
    )
    return analyst.screen(page.map)


def on_map(analyst, place):
    return QPoint(*map(round, page_of(analyst).map.pixels_of(np.array(place[:2]))))


def near(pixels, point, radius=8):
    return pixels[point.y() - radius : point.y() + radius, point.x() - radius : point.x() + radius]


def test_answers_on_the_review_page_teach_with_no_tile_finished(cli, launch, trained_street):
    analyst = launch(trained_street)
    analyst.press("I")
    cards = page_of(analyst).cards
    first, second, third, fourth = cards.proposals
    assert count_of(AMBER, analyst.screen(cards)) > 500
    analyst.press("A", "X", "D")
    assert cards.answers == [Answer.ACCEPTED, Answer.REJECTED, Answer.NONE, None]
    analyst.press("Space")
    assert (cards.proposals, [k.box for k in analyst.stored()[2:]]) == ([], [first.box, fourth.box])
    analyst.press("Ctrl+Z")
    assert (analyst.bench.page, cards.proposals[cards.current]) == ("review", fourth)
    analyst.press("Return")
    assert (analyst.bench.page, analyst.space.selected.box) == ("tile", fourth.box)
    analyst.window.close()
    cli("train", trained_street, "--steps", 2)
    assert cli.json("rounds", trained_street)[-1]["labels"] == 3
    taught = {(row["x_m"] // 32) for row in cli.json("queue", trained_street) if row["trained"]}
    assert taught == {first.box.x // 32, second.box.x // 32} != {third.box.x // 32}


def test_a_round_publishes_early_and_never_moves_the_proposal_being_answered(
    launch, trained_street
):
    analyst = launch(trained_street)
    space = analyst.space
    analyst.type_in(analyst.bench.training.seconds, "5")
    analyst.press("F5")
    analyst.qtbot.waitUntil(lambda: space.latest.id == 2, timeout=60_000)
    assert space.latest.early
    analyst.press("Tab")
    assert isinstance(picked := space.selected, Proposal)
    assert picked.round == 2
    analyst.wait_for_job()
    assert (space.latest.id, space.latest.early, space.selected) == (2, False, picked)
    assert len(list((trained_street / "models").iterdir())) == 2
    analyst.press("A")
    assert analyst.stored()[-1].box == picked.box
    assert space.contents.round == space.latest


def test_the_map_shows_boxes_states_and_layers_and_takes_an_area(
    cli, launch, trained_street, tmp_path
):
    last = STREET_CARS[5]
    area = last.x - 5, last.y + 6, last.x + 5, last.y + 14
    photo = write_photo(tmp_path / "p.tif", lambda x, y: (0 * x + 200, 0 * x, 0 * x + 200), area)
    road = shapely.LineString([(CAR.x - 9, CAR.y - 8), (last.x + 9, CAR.y - 8)])
    cli("add-layer", trained_street, photo, write_area(tmp_path / "road.gpkg", road=road))
    analyst = launch(trained_street)
    analyst.press("M")
    page, pixels = page_of(analyst), map_pixels(analyst)
    assert count_of(AMBER, near(pixels, on_map(analyst, CAR), 14)) > 20
    assert count_of(LAYER_COLOURS[0], pixels, 90) > 400
    bare = on_map(analyst, (CAR.x, CAR.y + 10))
    QTest.mouseClick(page.states, LEFT, pos=QPoint(6, page.states.height() // 2))
    plain = map_pixels(analyst)
    assert near(pixels, bare)[..., 2].mean() > near(plain, bare)[..., 2].mean() + 20
    assert count_of("#c800c8", near(plain, on_map(analyst, (last.x, last.y + 10)))) == 256
    assert count_of(AMBER, near(plain, on_map(analyst, last), 14), 90) > 5

    analyst.menu("Draw an Area")
    for east, north in ((-5, -5), (5, -5), (0, 5)):
        QTest.mouseClick(page.map, LEFT, pos=on_map(analyst, (last.x + east, last.y + north)))
    analyst.press("Return")
    assert [tile.id for tile in analyst.space.queue] == [6]
    QTest.mouseClick(page.map, LEFT, pos=on_map(analyst, last))
    analyst.press("Alt+6")
    assert count_of("#c800c8", analyst.around((last.x, last.y + 10), 15), 70) > 100
    assert count_of(LAYER_COLOURS[0], analyst.around((last.x, CAR.y - 8)), 90) > 5
    analyst.press("Ctrl+Z")
    assert len(analyst.space.queue) == 4


def test_the_analyst_steps_to_a_neighbour_goes_to_a_position_and_measures(cli, launch, street):
    cli("set-crs", street, "EPSG:32631")
    analyst = launch(street)
    analyst.answering(
        lambda: analyst.press("Ctrl+G"), f"{STREET_CARS[2].x:.1f}, {STREET_CARS[2].y:.1f}"
    )
    analyst.press("Ctrl+Right", "Ctrl+Up")
    assert analyst.space.tile.id == 4
    locator = analyst.bench.tile_page.locator
    QTest.mouseClick(
        locator, LEFT, pos=QPoint(*map(round, locator.pixels_of(np.array(STREET_CARS[1][:2]))))
    )
    assert analyst.space.tile.id == 2
    [(longitude, latitude)] = analyst.space.contents.scene.system.to_crs(
        np.array([CAR[:2]]), "EPSG:4326"
    )
    analyst.answering(lambda: analyst.press("Ctrl+G"), f"{latitude:.6f}° N {longitude:.6f}° E")
    assert not analyst.bench.side_views.isVisible()
    analyst.press("Shift+R")
    analyst.drag((CAR.x - 6, CAR.y), CAR[:2])
    np.testing.assert_allclose(np.subtract(*analyst.view.ruler[::-1]), (6, 0, CAR.dz), atol=0.25)


def test_the_deliver_page_follows_its_slider_leads_through_checks_and_writes(
    launch, trained_street, tmp_path
):
    analyst = launch(trained_street)
    analyst.press("F8")
    analyst.wait_for_job()
    page = page_of(analyst)
    assert [cell.text() for cell in page.cells[1][1:3]] == ["2", "4"]
    assert "too little evidence" in page.advice.text()
    chances = np.sort(page.result.found.scores)[-4:]
    page.sliders[1].setValue(98)
    analyst.wait_for_job()
    assert analyst.space.classes[1].threshold == 0.98
    assert page.cells[1][2].text() == str(np.count_nonzero(chances >= 0.98))
    analyst.press("Ctrl+Z")
    analyst.wait_for_job()
    analyst.answering(lambda: QTest.mouseClick(page.write, LEFT), tmp_path / "cars.csv")
    assert "no coordinate system" in analyst.message()
    assert [row["source"] for row in read_rows(tmp_path / "cars.csv")].count("model") == 4
    assert (tmp_path / "cars-report.html").exists()

    QTest.mouseClick(page.tighten, LEFT)
    for _ in range(4):
        assert (analyst.bench.page, analyst.space.tile.is_check) == ("tile", True)
        analyst.draw(STREET_CARS[analyst.space.tile.id - 1])
        analyst.press("Return")
    analyst.wait_for_job()
    assert analyst.bench.page == "deliver"
    assert [cell.text() for cell in page.cells[1][-2:]] == ["6", "exact"]
    assert "4 finished since" in analyst.bench.training.status.text()


def test_fields_are_edited_beside_the_boxes_and_found_in_the_table(launch, street):
    with Labeler(street) as labeler:
        labeler.add_class("car")
        labeler.set_fields("car", [Field("paint", "choice", ("red", "blue"))])
        for box in (CAR, CAR._replace(y=CAR.y + 6), STREET_CARS[3]._replace(dx=6)):
            labeler.add(labeler.tiles()[0], box, "car")
    analyst = launch(street)
    analyst.space.open_tile(1)

    def name_a_field(dialog):
        next(k for k in dialog.findChildren(QLineEdit) if k.isVisible() and not k.text()).setText(
            "owner"
        )
        dialog.accept()

    analyst.answering(analyst.bench.classes.fields.trigger, name_a_field)
    analyst.press("Ctrl+A", "Ctrl+2")
    analyst.click(CAR[:2])
    QTest.mouseClick(editor := analyst.bench.fields.editors[Field("owner")], LEFT)
    QTest.keyClicks(editor, "Ada x")
    analyst.click((CAR.x, CAR.y + 6))  # with no Enter
    assert [k.extra for k in analyst.stored()] == [
        '{"paint": "blue", "owner": "Ada x"}',
        '{"paint": "blue"}',
        "{}",
    ]
    assert analyst.space.selected == analyst.stored()[1]

    analyst.press("Ctrl+T")
    page = page_of(analyst)
    QTest.keyClicks(page.search, "BLUE ada")
    assert [label for label, _ in page.model.rows] == analyst.stored()[:1]
    page.search.clear()
    header = page.table.horizontalHeader()
    for _ in range(2):
        QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionPosition(1) + 20, 8))
    QTest.mouseClick(page.table.viewport(), LEFT, pos=QPoint(20, 8))
    assert (analyst.space.tile.id, analyst.space.selected.box.dx) == (4, 6)


def test_a_merge_shows_its_conflicts_and_a_walk_reviews_an_authors_boxes(launch, street, tmp_path):
    with Labeler(street) as labeler:
        labeler.add_class("car")
    shutil.copytree(street, tmp_path / "ben")
    for folder, author, cars in (
        (street, "Ana", [CAR._replace(dx=5)]),
        (tmp_path / "ben", "Ben", STREET_CARS[:3]),
    ):
        with Labeler(folder, author) as labeler:
            for car in cars:
                labeler.add(labeler.tiles()[0], car, "car")
    analyst = launch(street)
    assert not analyst.bench.commands["conflicts"].isVisible()
    analyst.answering(lambda: analyst.menu("Merge"), tmp_path / "ben")
    page = page_of(analyst)
    assert [label.text().splitlines()[1][:3] for label in page.details] == ["Ana", "Ben"]
    assert all(count_of(AMBER, analyst.screen(picture)) > 200 for picture in page.pictures)
    analyst.press("2")
    assert [k.author for k in analyst.stored()] == ["Ben"] * 3
    analyst.press("Ctrl+Z", "Ctrl+Z")
    assert ([k.author for k in analyst.stored()], analyst.space.conflicts) == (["Ana"], 0)
    analyst.press("Ctrl+Y", "1", "Ctrl+T")

    analyst.choose(page_of(analyst).authors, "Ben")
    QTest.mouseClick(page_of(analyst).walk, LEFT)
    analyst.press("Y")
    analyst.answering(lambda: analyst.press("Shift+Y"), "too wide")
    assert [k.extra for k in analyst.stored()[1:]] == [
        '{"label_review": "approved"}',
        '{"label_review": "sent back", "label_note": "too wide"}',
    ]
    assert analyst.bench.fields.verdict.text() == "sent back: too wide"


def test_a_new_project_starts_from_another_projects_model(
    launch, trained_street, _street, tmp_path
):
    analyst = launch()
    answers = (
        trained_street / "project.sqlite",
        tmp_path / "new",
        _street.with_name("street.laz"),
        choosing("Import"),
    )
    analyst.answering(lambda: analyst.menu("New Project from a Model"), *answers)
    assert (analyst.stored(), len(analyst.space.proposals)) == ([], 1)
    assert all(tile.score for tile in analyst.space.queue)
