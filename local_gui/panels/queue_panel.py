"""The queue: open tiles in order, then the rest, each with its score and state."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from engine.project.records import Tile, TileState
from engine.selection.queue import needs_second_look
from local_gui.panels.widgets import Panel, text
from local_gui.theme import ACCENT, MUTED
from local_gui.workspace import Workspace

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
HEADERS = ("Tile", "Score", "State")
SCORE_COLUMN = 1


def state_name(tile: Tile, space: Workspace) -> str:
    if needs_second_look(tile, max(space.classes, default=0)):
        return "second look"
    return f"{tile.state}, check" if tile.is_check else tile.state.value


class QueueModel(QAbstractTableModel):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.space = space
        self.tiles: list[Tile] = []

    def refresh(self) -> None:
        newest = max(self.space.classes, default=0)
        rest = [tile for tile in self.space.tiles.values() if tile.state is not TileState.OPEN]
        rest.sort(key=lambda tile: (not needs_second_look(tile, newest), tile.state))
        self.beginResetModel()
        self.tiles = self.space.queue + rest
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
            score = "–" if tile.score is None else f"{tile.score:.3f}"
            return (str(tile.id), score, str(state_name(tile, self.space)))[index.column()]
        if role == Role.ForegroundRole and not is_open:
            return QColor(MUTED)
        if role == Role.UserRole and is_open and tile.score:
            return tile.score / (self.tiles[0].score or 1)
        return None


class ScoreBar(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(Role.UserRole):
            text_width = option.fontMetrics.horizontalAdvance("00.000") + 6
            bar = QRectF(option.rect).adjusted(text_width, 8, -6, -8)
            bar.setWidth(max(bar.width() * share, 1))
            painter.fillRect(bar, QColor(ACCENT))


class QueuePanel(Panel):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Queue")
        self.space, self.model = space, QueueModel(space)
        self.counts, self.table = text(role="hint"), QTableView()
        self.header.addWidget(self.counts)
        self.body.addWidget(self.table)

        table = self.table
        table.setModel(self.model)
        table.setItemDelegateForColumn(SCORE_COLUMN, ScoreBar(table))
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSectionsClickable(False)
        header.setSectionResizeMode(SCORE_COLUMN, QHeaderView.ResizeMode.Stretch)
        for column, widest in ((0, "100000"), (2, "done, check_")):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 12)

        table.pressed.connect(self._open)
        space.queue_changed.connect(self._refresh)
        space.points_changed.connect(self._follow)
        space.round_changed.connect(table.scrollToTop)
        self._refresh()

    def step(self, rows: int) -> None:
        """Opens a neighbour in the list, leaving the open tile as it is."""
        row = self.table.currentIndex().row() + rows
        if 0 <= row < len(self.model.tiles):
            self._open(self.model.index(row, 0))

    def _open(self, index: Index) -> None:
        self.space.open_tile(self.model.tiles[index.row()].id)

    def _refresh(self) -> None:
        self.model.refresh()
        done = sum(tile.state is TileState.DONE for tile in self.model.tiles)
        self.counts.setText(f"{len(self.space.queue):,} open · {done:,} done")
        self._follow()

    def _follow(self) -> None:
        wanted = self.space.tile.id if self.space.tile else None
        for row, tile in enumerate(self.model.tiles):
            if tile.id == wanted:
                return self.table.selectRow(row)
