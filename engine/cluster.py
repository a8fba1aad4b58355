"""Runs one function over many jobs: here, or on the workers of a Dask scheduler."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from engine.errors import LabelerError

CONNECT_SECONDS = 4
JOBS_AHEAD = 3  # for each of the workers' threads

Job = TypeVar("Job")
Result = TypeVar("Result")


class ClusterFailed(LabelerError):
    """The work itself was sound, so what is finished is worth keeping."""


class Workers:
    """Threads of this process."""

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        waiting: Callable[[], None],
        threads: int,
    ) -> Iterator[Result]:
        """The results, in the jobs' order. `waiting` is called often, and may raise to stop."""
        with self._pool(threads) as (submit, width):
            futures = (submit(work, job) for job in jobs)
            ahead = deque(islice(futures, JOBS_AHEAD * width))
            while ahead:
                waiting()
                try:
                    ahead[0].exception(timeout=0.2)  # a job's own TimeoutError is returned
                except TimeoutError:
                    continue
                result = ahead.popleft().result()
                ahead.extend(islice(futures, 1))
                yield result

    @contextmanager
    def _pool(self, threads: int) -> Iterator[tuple[Callable[..., Any], int]]:
        pool = ThreadPoolExecutor(threads, "blocks")
        try:
            yield pool.submit, threads
        finally:
            pool.shutdown(cancel_futures=True)


HERE = Workers()


def read_ahead(items: Iterator[Job]) -> Iterator[Job]:
    """Another thread makes each item while the caller works on the one before."""
    with ThreadPoolExecutor(1, "reading") as helper:
        coming = helper.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = helper.submit(next, items, None)
            yield item


class _Cluster(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @contextmanager
    def _pool(self, threads: int) -> Iterator[tuple[Callable[..., Any], int]]:
        from distributed import KilledWorker

        try:
            yield (
                partial(self._client.submit, pure=False),
                sum(self._client.nthreads().values()) or 1,
            )
        except (CancelledError, KilledWorker, OSError, ImportError) as error:
            raise ClusterFailed(f"{self._address}: the cluster failed: {error}") from error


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
