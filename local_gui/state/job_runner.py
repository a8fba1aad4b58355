"""Runs jobs, such as an import or a round, in a background thread, one at a time."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import Cancelled, LabelerError, describe
from engine.labeler import Labeler
from engine.progress import Progress

REPORT_INTERVAL = 0.1
THREAD_NAME = "job"

Work = Callable[[Progress], Any]


class JobKind(Enum):
    """The values are for messages."""

    ROUND = "round"
    RANKING = "ranking"
    DETECTION = "detection"
    EVALUATION = "evaluation"
    DEMO = "making of the demo"
    TERRAIN = "update of the terrain"
    CLOUD_HEADERS = "reading of the clouds"
    CLOUD_IMPORT = "import of clouds"
    LABEL_IMPORT = "import of labels"
    EXPORT = "export"
    MERGE = "merge"


@dataclass
class Job:
    kind: JobKind
    id: int = field(default_factory=count(1).__next__)
    has_published: bool = False  # its model is in use, though it may still be scoring
    warnings: list[str] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)


def in_project(folder: Path, work: Callable[[Labeler, Progress], Any]) -> Work:
    """Work that opens the project for itself, since a connection belongs to one thread."""

    def run(progress: Progress) -> Any:
        with Labeler(folder) as labeler:
            return work(labeler, progress)

    return run


class _Relay(Progress):
    def __init__(self, runner: "JobRunner", job: Job) -> None:
        self._runner, self._job, self._stage, self._reported = runner, job, "", 0.0

    def advance(self, stage: str, fraction: float) -> None:
        if self._job.stop.is_set():
            raise Cancelled
        if stage != self._stage or time.monotonic() > self._reported + REPORT_INTERVAL:
            self._stage, self._reported = stage, time.monotonic()
            self._runner.post(self._job, lambda: self._runner.advanced.emit(str(stage), fraction))

    def loss(self, seconds: float, value: float) -> None:
        self._runner.post(self._job, lambda: self._runner.loss.emit(seconds, value))

    def warn(self, message: str) -> None:
        self._job.warnings.append(message)

    def queue_changed(self) -> None:
        self._job.has_published = True
        self._runner.post(self._job, self._runner.queue_changed.emit)


class JobRunner(QObject):
    """Its signals come on the window's thread, and only from the job that is running."""

    started = Signal()
    advanced = Signal(str, float)
    loss = Signal(float, float)
    queue_changed = Signal()
    ended = Signal()
    stopped = Signal(object)  # the job
    failed = Signal(str)
    warned = Signal(str)
    _posted = Signal(int, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.job: Job | None = None
        self._thread: threading.Thread | None = None
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def runs(self, kind: JobKind) -> bool:
        return self.job is not None and self.job.kind is kind

    def start(self, kind: JobKind, work: Work, then: Callable[[Any], None]) -> None:
        """`work` runs in the thread, and `then` gets its result on the window's."""
        assert self.job is None
        self.job = job = Job(kind)
        self._thread = threading.Thread(target=self._run, args=(job, work, then), name=THREAD_NAME)
        self.started.emit()
        self._thread.start()

    def stop(self) -> None:
        if self.job:
            self.job.stop.set()

    def abandon(self) -> None:
        """Stops the job and waits for it, with no word of how it ended."""
        self.stop()
        if self._thread:
            self._thread.join()
        if self.job:
            self._thread = self.job = None
            self.ended.emit()

    def post(self, job: Job, action: Callable[[], None]) -> None:
        """From the job's thread."""
        self._posted.emit(job.id, action)

    def _run(self, job: Job, work: Work, then: Callable[[Any], None]) -> None:
        result: object
        try:
            result = work(_Relay(self, job))
        except Cancelled:
            then, result = self.stopped.emit, job
        except (LabelerError, OSError) as error:
            then, result = self.failed.emit, describe(error)
        except Exception as error:
            logging.getLogger(__name__).exception("The %s failed", job.kind.value)
            then, result = self.failed.emit, f"The {job.kind.value} failed unexpectedly: {error!r}"

        def end() -> None:
            self.abandon()
            then(result)
            if job.warnings:
                self.warned.emit("\n".join(job.warnings))

        self.post(job, end)

    def _deliver(self, job_id: int, action: Callable[[], None]) -> None:
        if self.job and self.job.id == job_id:
            action()
