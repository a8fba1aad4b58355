import numpy as np
import pytest
from PySide6.QtTest import QTest

from engine.geometry.box import Box
from engine.project.records import TileState
from local_gui.drawing.colours import pass_colour
from local_gui.state.job_runner import JobKind
from tests.samples import CAR, boxes_in
from tests.window.analyst import LEFT, choosing, count_of


def listed_tiles(analyst):
    model = analyst.bench.queue.table.model()
    return [model.index(row, 0).data() for row in range(len(analyst.space.queue))]


def test_draw_finish_retrain_and_reopen(launch, town, tmp_path):
    analyst = launch()
    analyst.answering(lambda: analyst.press("Ctrl+N"), tmp_path / "survey")
    analyst.answering(lambda: analyst.press("Ctrl+I"), town / "seen.laz", choosing("Import"))
    assert analyst.window.windowTitle() == "survey – LOCAL Labeler"

    drawn = 0
    for _ in range(4):
        for box in filter(analyst.space.contents.owns, map(Box._make, boxes_in(town / "seen.csv"))):
            analyst.draw(box)
            drawn += 1
        analyst.press("Return")
    before, open_tile = listed_tiles(analyst), analyst.space.tile.id
    assert len(before) == len(analyst.space.tiles) - 4

    analyst.type_in(analyst.bench.training.seconds, "3")
    analyst.press("F5")
    analyst.qtbot.waitUntil(lambda: len(analyst.bench.training.losses) > 3, timeout=60_000)
    x, y = analyst.space.contents.core[:2]
    analyst.draw(CAR._replace(x=x + 16, y=y + 16))
    assert analyst.window.jobs.runs(JobKind.ROUND)
    analyst.wait_for_job()

    assert listed_tiles(analyst) != before
    assert sorted(listed_tiles(analyst)) == sorted(before)
    assert analyst.space.tile.id == open_tile
    labels = analyst.stored()
    assert len(labels) == drawn + 1 > 5
    analyst.window.close()

    again = launch(tmp_path / "survey")
    assert again.stored() == labels
    assert again.space.tile == again.space.queue[0]
    again.answering(lambda: again.press("Ctrl+E"), tmp_path / "out.csv")
    np.testing.assert_allclose(boxes_in(tmp_path / "out.csv"), [item.box for item in labels])


def test_each_pass_has_its_colour_and_its_switch(launch, trained):
    analyst = launch(trained)
    switches = analyst.bench.inspector.switches
    analyst.press("Shift+A", "Ctrl+A", "Delete", "P")
    bare = analyst.screen()
    for number, switch in enumerate(switches):
        QTest.mouseClick(switch, LEFT, pos=switch.rect().center())
        shown = analyst.screen()
        changed = shown[np.abs(shown - bare).max(axis=-1) > 50]
        counts = [count_of(pass_colour(other), changed, 90) for other in range(3)]
        assert np.argmax(counts) == number
        assert counts[number] > 50
        QTest.mouseClick(switch, LEFT, pos=switch.rect().center())
    assert (analyst.screen() == bare).all()


def test_the_passes_of_a_rejected_proposal_go_with_it(launch, trained_street):
    analyst = launch(trained_street)
    box = analyst.space.proposals[0].box
    analyst.press("Shift+X")
    rejected = analyst.around(box[:2], 50)
    analyst.press("P")
    assert (analyst.around(box[:2], 50) == rejected).all()


def test_only_an_accepted_proposal_becomes_a_label_and_a_rejected_one_stays_away(launch, trained):
    analyst = launch(trained)
    tile, before = analyst.space.tile.id, analyst.stored()
    first, second, *rest = analyst.space.proposals
    analyst.press("Tab", "A", "X", "Return")
    [added] = analyst.stored()[len(before) :]
    assert (added.box, added.origin) == (first.box, "accepted from round 1")
    analyst.window.close()

    again = launch(trained)
    again.space.open_tile(tile)
    assert [proposal.box for proposal in again.space.proposals] == [p.box for p in rest]
    assert second.box not in [item.box for item in again.space.items]


@pytest.mark.parametrize("ending", ["stop", "close"])
def test_a_round_that_is_cut_short_leaves_the_last_model(cli, launch, trained, ending):
    before, analyst = cli.json("queue", trained), launch(trained)
    analyst.press("F5")
    analyst.qtbot.waitUntil(lambda: len(analyst.bench.training.losses) > 0, timeout=60_000)
    assert cli.json("info", trained)["rounds"] == 1
    analyst.press("Shift+F5") if ending == "stop" else analyst.window.close()
    analyst.wait_for_job()
    assert (cli.json("queue", trained), cli.json("info", trained)["rounds"]) == (before, 1)


def test_retrain_with_no_labels_says_what_to_do(analyst):
    analyst.press("F5")
    assert "there are no labels" in analyst.message()


def test_labels_imported_in_the_window_are_one_undo_step(analyst, car_csv):
    analyst.answering(
        lambda: analyst.press("Ctrl+L"), car_csv, choosing("Yes, every object of every")
    )
    assert (analyst.box(), analyst.space.tile.state) == (CAR, TileState.DONE)
    analyst.press("Ctrl+Z")
    assert (analyst.stored(), analyst.space.tile.state) == ([], TileState.OPEN)


def test_a_bad_cloud_is_named_in_the_window(analyst, tmp_path):
    (tmp_path / "bad.laz").write_bytes(b"LASF and no more")
    analyst.answering(lambda: analyst.press("Ctrl+I"), tmp_path / "bad.laz")
    assert "bad.laz: truncated" in analyst.message()
    assert len(analyst.space.tiles) == 2
