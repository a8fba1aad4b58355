import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QDialog, QLineEdit, QSpinBox, QTreeWidget

from engine.project.project import Project
from engine.selection.snapshot import snapshot
from local_gui.state.preferences import SECONDS
from tests.samples import read_rows
from tests.window.analyst import LEFT


@pytest.fixture
def analyst(launch, trained):
    return launch(trained)


def settings(*choices, every=0):
    def fill(dialog):
        for combo in dialog.findChildren(QComboBox):
            for title in choices:
                combo.setCurrentText(title)
        dialog.findChild(QSpinBox).setValue(every)
        dialog.accept()

    return fill


def test_one_key_accepts_what_is_shown_and_what_the_slider_hides_teaches_nothing(analyst, trained):
    offered, before = analyst.space.proposals, len(analyst.stored())
    middle = np.median([proposal.score for proposal in offered])
    analyst.bench.proposals.slider.setValue(int(100 * middle) + 1)
    shown = analyst.space.proposals
    assert 0 < len(shown) < len(offered)
    analyst.press("Space")
    assert [label.box for label in analyst.stored()[before:]] == [
        proposal.box for proposal in shown
    ]
    assert (
        f"Left {len(offered) - len(shown)} unanswered"
        in analyst.window.statusBar().currentMessage()
    )
    with Project(trained) as project:
        assert len(snapshot(project).examples.boxes) == before + len(offered)
    analyst.press("Ctrl+Z")
    assert (len(analyst.stored()), analyst.space.proposals) == (before, shown)


def test_no_proposal_is_offered_on_a_label_and_correcting_one_accepts_it(analyst):
    first, second, *_ = analyst.space.proposals
    analyst.draw(first.box)
    assert first not in analyst.space.proposals
    analyst.click(second.box[:2])
    analyst.press("Right")
    assert analyst.stored()[-1].box.x == pytest.approx(second.box.x + 0.05, abs=1e-6)


def test_a_check_tile_shows_nothing_of_the_model(analyst):
    analyst.press("C")
    assert analyst.space.tile.is_check
    assert (
        analyst.space.items,
        len(analyst.space.contents.passes),
        analyst.bench.inspector.objects,
    ) == ([], 0, [])


def test_the_inspector_flies_to_an_object_and_lists_its_passes(analyst):
    inspector, scale = analyst.bench.inspector, analyst.view.camera.scale
    line = inspector.list.topLevelItem(1)
    QTest.mouseClick(
        inspector.list.viewport(), LEFT, pos=inspector.list.visualItemRect(line).center()
    )
    item = inspector.objects[1]
    assert (analyst.pixel(item.box[:3]) - analyst.view.rect().center()).manhattanLength() < 4
    assert analyst.view.camera.scale > scale
    passes = [line.child(k).text(0) for k in range(2, line.childCount())]
    assert [text != "missed it" for text in passes] == [
        k in item.sightings.passes for k in range(3)
    ]
    analyst.bench.proposals.slider.setValue(10)
    faint = analyst.screen()
    analyst.press("U")
    assert (analyst.screen() != faint).any()


def test_settings_and_find_reorder_the_queue_as_the_command_line_does(cli, analyst, trained):
    def order():
        analyst.wait_for_job()
        return [tile.id for tile in analyst.space.queue]

    by_entropy, vans = (
        [row["tile"] for row in cli.json("queue", trained, *how)]
        for how in (["--metric", "entropy"], ["--find", "van"])
    )
    analyst.answering(lambda: analyst.press("Ctrl+,"), settings("entropy"))
    assert order() == by_entropy
    analyst.choose(analyst.bench.queue.order, "Find van")
    assert order() == vans != by_entropy
    analyst.choose(analyst.bench.queue.filter, "Done")
    assert analyst.bench.queue.table.model().rowCount() == len(analyst.space.tiles) - 9


def test_it_retrains_by_itself_with_the_chosen_passes_and_can_go_back(analyst):
    SECONDS.set(1.0)
    analyst.answering(lambda: analyst.press("Ctrl+,"), settings("ensemble", every=2))
    analyst.press("Space")
    assert not analyst.window.jobs.job
    analyst.press("Space")
    analyst.wait_for_job()
    assert (analyst.space.latest.id, analyst.space.latest.sampling.source) == (2, "ensemble")

    def take_the_first(dialog):
        rounds = dialog.findChild(QTreeWidget)
        rounds.setCurrentItem(rounds.topLevelItem(1))
        dialog.accept()

    analyst.answering(lambda: analyst.menu("Rounds"), take_the_first)
    assert analyst.space.latest.id == 1


def test_detections_are_exported_and_evaluated_from_the_window(cli, analyst, trained, tmp_path):
    analyst.answering(lambda: analyst.press("Ctrl+Shift+E"), tmp_path / "window.csv")
    assert "no coordinate system" in analyst.message()
    cli("detect", trained, "-o", tmp_path / "command.csv")
    assert read_rows(tmp_path / "window.csv") == read_rows(tmp_path / "command.csv") != []
    analyst.menu("Evaluate")
    analyst.wait_for_job()
    [dialog] = [d for d in analyst.window.findChildren(QDialog) if d.windowTitle() == "Evaluation"]
    assert dialog.findChild(QTreeWidget).topLevelItemCount() == len(analyst.space.classes) + 1


def test_f5_scores_on_the_scheduler_that_the_settings_name(analyst, cluster):
    def name_it(dialog):
        [field] = [f for f in dialog.findChildren(QLineEdit) if "tcp" in f.placeholderText()]
        QTest.keyClicks(field, cluster.scheduler_address)
        dialog.accept()

    SECONDS.set(1.0)
    analyst.answering(lambda: analyst.press("Ctrl+,"), name_it)
    assert not cluster.scheduler.task_prefixes
    analyst.press("F5")
    analyst.wait_for_job()
    assert analyst.space.latest.id == 2
    assert all(tile.score is not None for tile in analyst.space.queue)
    assert set(cluster.scheduler.task_prefixes) == {"passes_by_tile", "merged_boxes"}


def test_a_backup_is_restored_from_the_window(analyst):
    before = analyst.stored()
    analyst.press("Shift+A")
    accepted = analyst.stored()
    analyst.answering(lambda: analyst.menu("Restore Labels"), QDialog.accept)
    assert analyst.stored() == before != accepted
    analyst.press("Ctrl+Z")
    assert analyst.stored() == accepted
