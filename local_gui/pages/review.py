"""A grid of the proposals that would teach most, to be answered with one key each."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QAction, QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from engine.labeler import Labeler
from engine.progress import counted
from engine.project.records import Answer, Proposal
from engine.selection.review import PAGE, answer_to
from engine.survey.scene import cells_of
from local_gui.common.actions import first_key
from local_gui.common.theme import theme
from local_gui.common.widgets import link, text
from local_gui.drawing.overlay import SHADOW, paint_tag
from local_gui.pages.page import Page
from local_gui.state.workspace import Workspace
from local_gui.views.thumbnail import thumbnail

COLUMNS, GAP, CAPTION = 5, 4, 20
ROWS = PAGE // COLUMNS
VERDICTS = {
    Answer.ACCEPTED: ("accepted", "#7fe0a0"),
    Answer.REJECTED: ("rejected", "#ff8f80"),
    Answer.NONE: ("not sure", "#d0d6e0"),
}
ADVICE = (
    "{accept} accepts, {reject} rejects, {doubtful} is not sure, and 1–9 accept as that class. "
    "{finish} opens it in its tile, to correct it. Your answers teach at the next Retrain."
)


class Cards(QWidget):
    opened = Signal()

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space, self.current = space, 0
        self.proposals: list[Proposal] = []
        self.answers: list[Answer | None] = []
        self._pictures: dict[tuple[Proposal, int, int], QPixmap] = {}

    def show_proposals(self, proposals: list[Proposal]) -> None:
        self.proposals, self.current, self._pictures = proposals, 0, {}

    def frame_of(self, number: int) -> QRect:
        width, height = self.width() // COLUMNS, self.height() // ROWS
        row, column = divmod(number, COLUMNS)
        return QRect(column * width, row * height, width, height).adjusted(GAP, GAP, -GAP, -GAP)

    def move_by(self, places: int) -> None:
        if 0 <= self.current + places < len(self.proposals):
            self.current += places
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for number, proposal in enumerate(self.proposals):
                self._paint(painter, self.frame_of(number), proposal, self.answers[number])
            if self.proposals:
                painter.setPen(QPen(QColor(theme().accent), 3))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(self.frame_of(self.current).adjusted(-2, -2, 2, 2))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for number in range(len(self.proposals)):
            if self.frame_of(number).contains(event.position().toPoint()):
                self.move_by(number - self.current)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.opened.emit()

    def _paint(self, painter: QPainter, frame: QRect, item: Proposal, given: Answer | None) -> None:
        kind, room = self.space.classes[item.class_id], frame.adjusted(0, 0, 0, -CAPTION)
        if (key := (item, room.width(), room.height())) not in self._pictures:
            scene, ratio = self.space.project.scenes()[item.scene], self.devicePixelRatioF()
            border = room.height() / 12
            self._pictures[key] = thumbnail(
                scene, [(item.box, kind.colour)], room.size(), ratio, border
            )
        painter.drawPixmap(room.topLeft(), self._pictures[key])
        strip = frame.adjusted(2, room.height(), -2, 0)
        size = "{:.1f} × {:.1f} m".format(*item.box[3:5])
        left = strip.width() - self.fontMetrics().horizontalAdvance(size) - 6
        painter.setPen(QColor(theme().text))
        name = self.fontMetrics().elidedText(kind.name, Qt.TextElideMode.ElideRight, left)
        painter.drawText(strip, Qt.AlignmentFlag.AlignVCenter, name)
        painter.setPen(QColor(theme().muted))
        painter.drawText(strip, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, size)
        if given is not None:
            painter.fillRect(room, SHADOW)
            word, ink = VERDICTS[given]
            paint_tag(painter, word, QColor(ink), room.center().x(), room.center().y())


class Review(Page):
    wide = True

    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Review", space)
        self.cards, self.note, self._actions = Cards(space), text(role="hint", wrap=True), actions
        self._earlier: list[list[Proposal]] = []  # pages, for undo to go back to
        accept, reject = (
            partial(self._answer, Labeler.accept),
            partial(self._answer, Labeler.reject),
        )
        self.keys = {
            "accept": accept,
            "reject": reject,
            "doubtful": partial(self._answer, Labeler.pass_over),
            "accept_all": partial(accept, True),
            "accept_and_finish": partial(accept, True),
            "reject_all": partial(reject, True),
            "finish": self._open,
            **{f"class_{k + 1}": partial(self._accept_as, k) for k in range(9)},
        }
        moves = {"left": -1, "right": 1, "up": -COLUMNS, "down": COLUMNS}
        self.keys |= {f"nudge_{way}": partial(self.cards.move_by, k) for way, k in moves.items()}
        for name, title in (
            ("reject_all", "Reject the rest"),
            ("accept_and_finish", "Accept the rest"),
        ):
            self.header.addWidget(
                link(f"{title}  {first_key(actions[name])}", self.keys[name], "button")
            )
        self.body.addWidget(self.cards, 1)
        self.body.addWidget(self.note)
        self.cards.opened.connect(self._open)

    def refresh(self) -> None:
        """A page stays as it is until it is answered, whatever a round does meanwhile."""
        cards = self.cards
        if self._earlier and None in self._answers(self._earlier[-1]):
            cards.show_proposals(self._earlier.pop())
        gone = not all(map(self._may_show, cards.proposals))
        if gone or None not in self._answers(cards.proposals):
            self._earlier = [] if gone else [*self._earlier, cards.proposals]
            cards.show_proposals(self.space.labeler.to_review(PAGE, self.space.queue))
        cards.answers = self._answers(cards.proposals)
        waiting = [k for k, given in enumerate(cards.answers) if given is None]
        cards.current = next((k for k in waiting if k >= cards.current), min(waiting, default=0))
        cards.update()
        if waiting:
            self.note.setText(
                ADVICE.format_map({k: first_key(a) for k, a in self._actions.items()})
            )
        elif self.space.latest:
            self.note.setText("No proposal is waiting. Retrain, and there may be more.")
        else:
            self.note.setText(
                "Label a few tiles and retrain. The model's proposals then show here."
            )

    def _may_show(self, item: Proposal) -> bool:
        """A round may have made a check tile of its tile, which is then labelled blind."""
        space, project = self.space, self.space.project
        [cell] = cells_of(np.array([item.box]), project.tile_size)
        tile = space.tiles.get(project.tile_tables.id_at(item.scene, cell) or 0)
        return item.class_id in space.classes and not (tile and tile.is_check)

    def _answers(self, proposals: Sequence[Proposal]) -> list[Answer | None]:
        return [answer_to(self.space.project, item) for item in proposals]

    def _answer(self, act: Callable[[Labeler, list[Proposal]], object], rest: bool = False) -> None:
        cards = self.cards
        numbers = range(len(cards.proposals)) if rest else [cards.current][: len(cards.proposals)]
        if chosen := [cards.proposals[k] for k in numbers if cards.answers[k] is None]:
            title = f"answer {counted(len(chosen), 'proposal')}"
            self.space.commit(title, lambda labeler: act(labeler, chosen), on_tile=False)

    def _accept_as(self, index: int) -> None:
        for key in list(self.space.classes)[index : index + 1]:
            self._answer(partial(Labeler.accept, kind=key))

    def _open(self) -> None:
        if self.cards.proposals:
            self.label_chosen.emit(self.cards.proposals[self.cards.current])
