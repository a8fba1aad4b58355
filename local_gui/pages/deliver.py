"""The result as it would be handed over: its boxes on the map, its counts, and its thresholds."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QLabel, QProgressBar, QScrollArea, QSlider, QWidget

from engine.delivery.result import Result
from engine.progress import counted
from engine.uncertainty.counting import FEWEST_TILES
from local_gui.common.widgets import check_box, choice, link, row, swatch, text
from local_gui.dialogs.lists import framed, table
from local_gui.drawing.map_picture import MapContents
from local_gui.editing import tiles
from local_gui.jobs.delivery_jobs import DeliveryJobs
from local_gui.pages.map_page import MapPage
from local_gui.state.workspace import Workspace

HEADERS = ("Yours", "Model's", "Precision", "Recall", "True count", "90% interval")
MARGINS = {"±20%": 0.2, "±10%": 0.1, "±5%": 0.05}
CHECKS_AT_ONCE = 10
ROWS_IN_SIGHT = 7
UNKNOWN = "–"


def _cells(figures: Mapping[str, Any]) -> list[str]:
    shares = (figures.get(name) for name in ("precision", "recall"))
    count, low, high = (figures[name] for name in ("count", "low", "high"))
    return [
        f"{figures['labelled']:,}",
        f"{figures['detected']:,}",
        *(UNKNOWN if share is None else f"{share:.0%}" for share in shares),
        UNKNOWN if count is None else f"{count:,}",
        UNKNOWN if count is None else "exact" if low == high else f"{low:,} – {high:,}",
    ]


class Deliver(MapPage):
    wide = True

    def __init__(self, space: Workspace, jobs: DeliveryJobs) -> None:
        super().__init__("Deliver", space)
        self.jobs = jobs
        self._listed: list[tuple[int, str, str]] = []
        self.sliders: dict[int, QSlider] = {}
        self.cells: dict[int, list[QLabel]] = {}
        self.by_area = link("Counts by area…", self._show_areas)
        self.report, self.points = check_box("Report"), check_box("Classified points")
        self.report.setChecked(True)
        self.report.setToolTip("One web page for the client, beside the layer")
        self.points.setToolTip("The source clouds again, with each point's object and class")
        self.write = link("Deliver…", self._deliver, "primary")
        for widget in (self.by_area, self.report, self.points, self.write):
            self.header.addWidget(widget)
        self.rows, self.bar = (
            QScrollArea(widgetResizable=True),
            QProgressBar(maximum=1000, textVisible=False),
        )
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rows.setFrameShape(QScrollArea.Shape.NoFrame)
        self.rows.setFixedHeight(0)
        self.advice, self.margin = text(role="hint", wrap=True), choice(MARGINS)
        self.margin.setCurrentIndex(1)
        self.tighten = link("Tighten the count", self._tighten, "button")
        foot = row(self.advice, text("Aim for", "hint"), self.margin, self.tighten)
        foot.setStretch(0, 1)
        self.body.addWidget(self.map, 1)
        self.body.addWidget(self.bar)
        self.body.addWidget(self.rows)
        self.body.addLayout(foot)
        self._sliding = QTimer(self, singleShot=True, interval=0)
        self._sliding.timeout.connect(self._show)
        self.margin.activated.connect(self._show)
        jobs.updated.connect(self._show)
        jobs.measuring.advanced.connect(self._advance)

    @property
    def result(self) -> Result | None:
        return self.jobs.result

    def refresh(self) -> None:
        self.chosen_scene()
        self.jobs.measure()
        self._show()

    def _advance(self, stage: str, fraction: float) -> None:
        self.bar.setValue(round(1000 * fraction))

    def _show(self) -> None:
        result, scene = self.result, self.space.project.scenes()[self.scenes.currentData()]
        busy = self.jobs.measuring.job is not None
        self.bar.setVisible(busy)
        self.tighten.setEnabled(result is not None and not busy)
        self.by_area.setVisible(bool(result and len(result.area.regions) > 1))
        if result is None:
            self.advice.setText("Running the model over the ground that isn't done…")
            return self.map.show_contents(MapContents(scene))
        contents = MapContents(scene, None, result.sure, result.visible(), self.class_colours())
        self.map.show_contents(contents, result.area.regions)
        if [(k, c.name, c.colour) for k, c in result.classes.items()] != self._listed:
            self._list_classes(result)
        summary = result.summary()["classes"]
        for key, kind in result.classes.items():
            figures, slider = summary[kind.name], self.sliders[key]
            threshold = figures["threshold"]
            slider.setEnabled(threshold is not None)
            if not slider.isSliderDown():
                with QSignalBlocker(slider):
                    slider.setValue(round(100 * (threshold or 0)))
            least = UNKNOWN if threshold is None else f"{threshold:.0%}"
            best = ", best" if threshold and kind.threshold is None else ""
            for label, content in zip(
                self.cells[key], [least + best, *_cells(figures)], strict=True
            ):
                label.setText(content)
        self.advice.setText(self._advice(result, summary))

    def _list_classes(self, result: Result) -> None:
        self._listed = [(key, kind.name, kind.colour) for key, kind in result.classes.items()]
        grid = QGridLayout(sheet := QWidget())
        grid.setContentsMargins(0, 4, 4, 0)
        grid.setHorizontalSpacing(14)
        grid.setColumnStretch(2, 1)
        grid.addWidget(
            text("More found  ↔  fewer wrong", "hint"), 0, 2, Qt.AlignmentFlag.AlignHCenter
        )
        for column, title in enumerate(("Threshold", *HEADERS), 3):
            grid.addWidget(text(title, "hint"), 0, column, Qt.AlignmentFlag.AlignRight)
        for line, (key, name, colour) in enumerate(self._listed, 1):
            self.sliders[key] = slider = QSlider(Qt.Orientation.Horizontal)
            slider.setRange(2, 98)
            slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            slider.valueChanged.connect(partial(self._slid, key))
            slider.sliderReleased.connect(partial(self._keep, key))
            self.cells[key] = [
                text(role="heading" if k == 5 else "") for k in range(1 + len(HEADERS))
            ]
            self.cells[key][0].setMinimumWidth(self.fontMetrics().horizontalAdvance("00%, best "))
            grid.addWidget(QLabel(pixmap=swatch(colour).pixmap(16, 16)), line, 0)
            grid.addWidget(text(name[:24]), line, 1)
            grid.addWidget(slider, line, 2)
            for column, label in enumerate(self.cells[key], 3):
                label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                grid.addWidget(label, line, column)
        self.rows.setWidget(sheet)
        lines = len(self._listed) + 1
        self.rows.setFixedHeight(sheet.sizeHint().height() * min(lines, ROWS_IN_SIGHT) // lines + 4)

    def _advice(self, result: Result, summary: Mapping[str, Any]) -> str:
        if not result.record:
            return "There is no model yet, so only your own boxes would be delivered."
        so_far = f"{counted(len(result.checks), 'check tile')} so far."
        if unknown := [name for name, figures in summary.items() if figures["count"] is None]:
            return f"{so_far} That is too little evidence to count {', '.join(unknown[:3])}."
        within = f"within {self.margin.currentText()}"
        if needed := self._needed():
            return f"{so_far} About {needed:,} more would bring every count {within}."
        return f"{so_far} Every count is {within}."

    def _needed(self) -> int | None:
        return self.result.tiles_needed(MARGINS[self.margin.currentText()]) if self.result else None

    def _tighten(self) -> None:
        assert self.result
        first = FEWEST_TILES - len(self.result.checks)
        tiles.label_checks(self.space, min(max(self._needed() or 0, first, 3), CHECKS_AT_ONCE))

    def _slid(self, key: int, percent: int) -> None:
        """It catches at the best threshold, which then follows the evidence again."""
        assert self.result
        at_best = abs(percent - round(100 * self.result.points[key].best)) <= 1
        chosen = None if at_best else percent / 100
        self.result.classes[key] = replace(self.result.classes[key], threshold=chosen)
        self._sliding.start() if self.sliders[key].isSliderDown() else self._keep(key)

    def _keep(self, key: int) -> None:
        assert self.result
        chosen = self.result.classes[key].threshold
        if key in self.space.classes and chosen != self.space.classes[key].threshold:
            self.space.commit(
                "move a threshold", lambda k: k.change_class(key, threshold=chosen), on_tile=False
            )

    def _show_areas(self) -> None:
        assert self.result
        rows = (
            (area, name, *(cells := _cells(figures))[:2], *cells[4:])
            for area, own in self.result.summary()["areas"].items()
            for name, figures in own.items()
        )
        dialog = framed(
            self, "Counts by area", [table(("Area", "Class", *HEADERS[:2], *HEADERS[4:]), rows)]
        )
        dialog.resize(680, 440)
        dialog.open()

    def _deliver(self) -> None:
        self.jobs.deliver(self.report.isChecked(), self.points.isChecked())
