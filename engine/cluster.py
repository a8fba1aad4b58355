"""Runs one function over many jobs: here, or on the workers of a Dask scheduler."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from engine.errors import LabelerError

CONNECT_SECONDS = 4
JOBS_AHEAD = 4  # for each of the workers' threads

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """This process alone."""

    def map(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], waiting: Callable[[], None]
    ) -> Iterator[Result]:
        """The results, in the jobs' order. `waiting` is called often, and may raise to stop."""
        for job in jobs:
            waiting()
            yield work(job)


HERE = Workers()


class _Cluster(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def map(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], waiting: Callable[[], None]
    ) -> Iterator[Result]:
        futures = (self._client.submit(work, job, pure=False) for job in jobs)
        ahead = deque(islice(futures, JOBS_AHEAD * max(sum(self._client.nthreads().values()), 1)))
        while ahead:
            yield self._result(ahead.popleft(), waiting)
            ahead.extend(islice(futures, 1))

    def _result(self, future: Any, waiting: Callable[[], None]) -> Any:
        from distributed import KilledWorker

        while True:
            waiting()
            try:
                return future.result(timeout=0.5)
            except TimeoutError:
                continue
            except (CancelledError, KilledWorker, OSError, ImportError) as error:
                raise LabelerError(f"{self._address}: the cluster failed: {error}") from error


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """Connects before any work is done, so that a wrong address costs nothing."""
    if not address:
        yield HERE
        return
    try:
        from distributed import Client
    except ImportError as error:
        message = 'A scheduler needs the cluster extra: pip install ".[cluster]".'
        raise LabelerError(message) from error
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LabelerError(f"{address}: no Dask scheduler answers there.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise LabelerError(f"{address}: the scheduler has no workers.") from error
        yield _Cluster(client, address)
