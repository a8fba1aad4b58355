"""Reads or draws something off the window's thread. Only the latest request counts."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal


class Background(QObject):
    done = Signal(object)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool: ThreadPoolExecutor | None = ThreadPoolExecutor(1, "background")
        self._running: Future[Any] | None = None
        self._next: Callable[[], object] | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        return self._running is None

    def run(self, work: Callable[[], object]) -> None:
        if self._running:
            self._next = work
        elif self._pool:
            self._running = self._pool.submit(work)
            self._running.add_done_callback(self._ended.emit)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown()

    def _deliver(self, future: Future[Any]) -> None:
        following, self._running, self._next = self._next, None, None
        if following:
            self.run(following)
        if self._pool:
            self.done.emit(future.result())
