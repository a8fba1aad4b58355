"""The queue: open tiles in order, then the rest, each with its score and state."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from engine.project.records import ClassIds, Tile, TileState
from engine.selection.queue import reason
from engine.selection.second_look import second_look
from local_gui.common.theme import theme
from local_gui.common.widgets import Panel, choice, row, row_table, text
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.state.workspace import Workspace

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
HEADERS = ("Tile", "Score", "Why or state")
SCORE_COLUMN = 1
# Each is given a tile and the project's classes.
FILTERS: dict[str, Callable[[Tile, ClassIds], object] | None] = {
    "All tiles": None,
    "Open": lambda tile, _: tile.state is TileState.OPEN,
    "Done": lambda tile, _: tile.state is TileState.DONE,
    "Skipped": lambda tile, _: tile.state is TileState.SKIPPED,
    "Check tiles": lambda tile, _: tile.is_check,
    "Second look": second_look,
}


def state_name(tile: Tile, space: Workspace) -> str:
    """For an open tile, the reason for its place in the queue."""
    if tile.state is TileState.OPEN:
        return "outside the area" if tile.outside else reason(tile).text
    plain = f"{tile.state}, check" if tile.is_check else tile.state.value
    return second_look(tile, frozenset(space.classes)).text or plain


class QueueModel(QAbstractTableModel):
    def __init__(self, space: Workspace, parent: Panel) -> None:
        super().__init__(parent)
        self.space = space
        self.tiles: list[Tile] = []
        self._muted = QColor(theme().muted)

    def show(self, tiles: list[Tile]) -> None:
        self.beginResetModel()
        self.tiles = tiles
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.tiles)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(HEADERS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        return HEADERS[section] if across and role == Role.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> Any:
        tile = self.tiles[index.row()]
        is_open = tile.state is TileState.OPEN
        if role == Role.DisplayRole:
            score = "–" if tile.score is None else f"{tile.score:.2f}"
            return (str(tile.id), score, str(state_name(tile, self.space)))[index.column()]
        if role == Role.ForegroundRole and not is_open:
            return self._muted
        if role == Role.UserRole and is_open and tile.score:
            return tile.score / (self.space.queue[0].score or 1)
        return None


class ScoreBar(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(Role.UserRole):
            text_width = option.fontMetrics.horizontalAdvance("0.00") + 10
            bar = QRectF(option.rect).adjusted(text_width, 8, -6, -8)
            bar.setWidth(max(bar.width() * share, 1))
            painter.fillRect(bar, option.palette.link())


class QueuePanel(Panel):
    def __init__(self, space: Workspace, jobs: ModelJobs) -> None:
        super().__init__("Queue")
        self.space, self.model = space, QueueModel(space, self)
        self.order, self.filter = choice(), choice(FILTERS)
        self.order.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.order.activated.connect(lambda: jobs.find(self.order.currentData()))
        self.filter.activated.connect(self._refresh)
        self.body.addLayout(row(self.order, self.filter))
        self.counts, self.table = text(role="hint"), row_table(self.model)
        self.header.addWidget(self.counts)
        self.body.addWidget(self.table)

        table = self.table
        table.setItemDelegateForColumn(SCORE_COLUMN, ScoreBar(table))
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        header = table.horizontalHeader()
        header.setSectionsClickable(False)
        header.setSectionResizeMode(SCORE_COLUMN, QHeaderView.ResizeMode.Stretch)
        for column, widest in ((0, "100000"), (2, "model disagrees")):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 12)

        table.pressed.connect(self._open)
        space.queue_changed.connect(self._refresh)
        space.points_changed.connect(self._follow)
        space.round_changed.connect(table.scrollToTop)
        self._refresh()

    def step(self, rows: int) -> None:
        """Opens a neighbour in the list, leaving the open tile as it is."""
        number = self.table.currentIndex().row() + rows
        if 0 <= number < len(self.model.tiles):
            self._open(self.model.index(number, 0))

    def _open(self, index: Index) -> None:
        self.space.open_tile(self.model.tiles[index.row()].id)

    def _refresh(self) -> None:
        space, classes = self.space, frozenset(self.space.classes)
        is_open = TileState.OPEN
        rest = [tile for tile in space.tiles.values() if tile.state is not is_open]
        rest.sort(key=lambda tile: (not second_look(tile, classes), tile.state))
        tiles, wanted = space.queue + rest, [*FILTERS.values()][self.filter.currentIndex()]
        self.model.show([tile for tile in tiles if wanted(tile, classes)] if wanted else tiles)
        done = sum(tile.state is TileState.DONE for tile in rest)
        self.counts.setText(f"{len(space.queue):,} open · {done:,} done")
        self._list_orders()
        self._follow()

    def _list_orders(self) -> None:
        scoring, learned = self.space.project.settings().scoring, self.space.latest
        self.order.clear()
        self.order.addItem("Most to learn" if scoring.metric == "default" else scoring.metric, None)
        for key in learned.class_ids if learned else ():
            if key in self.space.classes:
                self.order.addItem(f"Find {self.space.classes[key].name}", key)
        self.order.setCurrentIndex(max(self.order.findData(scoring.find), 0))

    def _follow(self) -> None:
        wanted = self.space.tile.id if self.space.tile else None
        for number, tile in enumerate(self.model.tiles):
            if tile.id == wanted:
                return self.table.selectRow(number)
        self.table.clearSelection()
