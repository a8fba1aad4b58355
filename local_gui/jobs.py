"""Runs an import or a round in a background thread, one at a time."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import Cancelled, LabelerError, describe
from engine.progress import Progress
from engine.project.project import Project

REPORT_INTERVAL = 0.1


def in_project(folder: Path, work: Callable[[Project, Progress], Any]) -> Callable[[Progress], Any]:
    """A job that opens the project for itself, since a connection belongs to one thread."""

    def run(progress: Progress) -> Any:
        with Project(folder) as project:
            return work(project, progress)

    return run


class _Relay(Progress):
    def __init__(self, runner: "JobRunner") -> None:
        self.stop = threading.Event()
        self._runner, self._stage, self._reported = runner, "", 0.0

    def advance(self, stage: str, fraction: float) -> None:
        if self.stop.is_set():
            raise Cancelled
        if stage != self._stage or time.monotonic() > self._reported + REPORT_INTERVAL:
            self._stage, self._reported = stage, time.monotonic()
            self._runner.advanced.emit(stage, fraction)

    def loss(self, seconds: float, value: float) -> None:
        self._runner.loss.emit(seconds, value)

    def queue_changed(self) -> None:
        self._runner.queue_changed.emit()


class JobRunner(QObject):
    started = Signal()
    advanced = Signal(str, float)
    loss = Signal(float, float)
    queue_changed = Signal()
    ended = Signal()
    stopped = Signal()
    failed = Signal(str)
    _returned = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.kind = ""  # of the running job
        self._thread: threading.Thread | None = None
        self._relay = _Relay(self)
        self._returned.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self, kind: str, work: Callable[[Progress], Any], then: Callable[[Any], None]
    ) -> None:
        """`work` runs in the thread, and `then` gets its result on the window's."""
        assert not self.kind
        self.kind, self._relay = kind, _Relay(self)
        self._thread = threading.Thread(target=self._run, args=(work, then), name=kind)
        self.started.emit()
        self._thread.start()

    def stop(self) -> None:
        self._relay.stop.set()

    def abandon(self) -> None:
        """Stops the job and waits for it, with no word of how it ended."""
        self.stop()
        if self._thread:
            self._thread.join()
        self._thread, self.kind = None, ""

    def _run(self, work: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        try:
            self._returned.emit(then, work(self._relay))
        except Cancelled:
            self._returned.emit(lambda _: self.stopped.emit(), None)
        except (LabelerError, OSError) as error:
            self._returned.emit(self.failed.emit, describe(error))
        except Exception as error:
            logging.getLogger(__name__).exception("The %s failed", self.kind)
            self._returned.emit(self.failed.emit, f"The {self.kind} failed unexpectedly: {error!r}")

    def _deliver(self, then: Callable[[Any], None], result: object) -> None:
        if self._thread:
            self.abandon()
            self.ended.emit()
            then(result)
