"""The choices for the model and the queue."""

from collections.abc import Iterable

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from engine.author import MAX_NAME, store_author, stored_author
from engine.detector.device_choice import DEVICES
from engine.settings import (
    BACKBONES,
    MERGINGS,
    NO_SPCONV,
    SOURCES,
    Sampling,
    Settings,
    is_available,
)
from engine.uncertainty.options import AGGREGATES, MATCHINGS, MAX_PASSES, STRATEGIES, Scoring
from local_gui.common.widgets import text
from local_gui.dialogs.lists import ask
from local_gui.state.preferences import DEVICE, MERGING, RETRAIN_EVERY, SCHEDULER


def ask_for_settings(parent: QWidget, before: Settings) -> Settings | None:
    """Returns the project's new settings, and stores the user's own."""
    form, scoring = QWidget(), before.scoring
    layout = QFormLayout(form)

    def heading(title: str) -> None:
        label = text(title, "heading")
        label.setContentsMargins(0, 10 if layout.rowCount() else 0, 0, 0)
        layout.addRow(label)

    def choice(title: str, options: Iterable[str], current: str) -> QComboBox:
        layout.addRow(title, box := QComboBox())
        box.addItems(list(options))
        box.setCurrentText(current)
        return box

    def number(title: str, low: float, high: float, step: float, current: float) -> QDoubleSpinBox:
        box = QDoubleSpinBox(minimum=low, maximum=high, singleStep=step)
        box.setDecimals(0 if step == 1 else 2)
        box.setValue(current)
        layout.addRow(title, box)
        return box

    heading("From the next round")
    backbone = choice("Backbone", filter(is_available, BACKBONES), before.backbone)
    if backbone.count() < len(BACKBONES):
        layout.addRow(text(NO_SPCONV, "hint", wrap=True))
    source = choice("Source of passes", SOURCES, before.sampling.source)
    passes = number("Passes", 1, MAX_PASSES, 1, before.sampling.passes)
    checks = QCheckBox("Draw one tile in ten to measure accuracy")
    checks.setChecked(before.draws_checks)
    layout.addRow("Check tiles", checks)

    heading("The queue, at once")
    metric = choice("Metric", STRATEGIES, scoring.metric)
    published = (
        matching := choice("Matching", MATCHINGS, scoring.matching),
        match_iou := number("Match IoU", 0.01, 1, 0.05, scoring.match_iou),
        aggregate := choice("Within a tile", AGGREGATES, scoring.aggregate),
        weight := number("Variance weight", 0, 1000, 0.25, scoring.variance_weight),
    )

    def show_what_applies() -> None:
        for widget in published:
            widget.setEnabled(metric.currentText() not in ("default", "random"))

    metric.currentTextChanged.connect(show_what_applies)
    show_what_applies()

    heading("On this computer")
    author = QLineEdit(stored_author(), placeholderText="none", maxLength=MAX_NAME)
    author.setToolTip("Your labels are signed with it, in the project and in exports")
    layout.addRow("Your name", author)
    every = QSpinBox(maximum=1000, suffix=" tiles")
    every.setSpecialValueText("only when asked")
    every.setValue(RETRAIN_EVERY.get())
    layout.addRow("Retrain every", every)
    merging = choice("Merging of detections", MERGINGS, MERGING.get())
    device = choice("Device", DEVICES, DEVICE.get())
    scheduler = QLineEdit(SCHEDULER.get(), placeholderText="none, or tcp://host:8786")
    layout.addRow("Dask scheduler", scheduler)

    if not ask(parent, "Settings", [form], "Apply", 420):
        return None
    if author.text() != stored_author():
        store_author(author.text())
    RETRAIN_EVERY.set(every.value())
    DEVICE.set(device.currentText())
    MERGING.set(merging.currentText())
    SCHEDULER.set(scheduler.text().strip())
    chosen = Scoring(
        metric.currentText(),
        match_iou.value(),
        matching.currentText(),
        aggregate.currentText(),
        weight.value(),
        scoring.find if metric.currentText() == scoring.metric else None,
    )
    sampling = Sampling(source.currentText(), int(passes.value()))
    return Settings(backbone.currentText(), sampling, chosen, checks.isChecked())
