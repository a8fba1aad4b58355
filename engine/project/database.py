"""A connection to an SQLite file, with transactions and errors that name the file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from engine.errors import LabelerError

WAIT_SECONDS = 15
RETRY_SECONDS = 0.001


def error_code(error: LabelerError) -> int:
    """SQLite's primary result code."""
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF


def address_of(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so a Windows share goes in the path: file:////server/…"""
    return "file:///" + quote(path.as_posix().removeprefix("/"), "/:", errors="surrogateescape")


class Database:
    """One connection, for one thread."""

    def __init__(self, path: Path, options: str) -> None:
        self.path = path
        self._connect(options)

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._reported(error) from error

    def stream(self, sql: str, *values: object) -> Iterator[Any]:
        """For more rows than should be held at once."""
        try:
            yield from iter(self._connection.execute(sql, values).fetchone, None)
        except sqlite3.DatabaseError as error:
            raise self._reported(error) from error

    def value(self, sql: str, *values: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, sql: str, *values: object) -> int:
        """Returns the new row's id."""
        try:
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.DatabaseError as error:
            raise self._reported(error) from error

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._reported(error) from error

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing, on one view of the data. An inner one is part of the outer."""
        if self._connection.in_transaction:
            yield
            return
        self._begin_writing() if write else self.rows("BEGIN")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Within, a statement fails at once if another connection is in its way."""
        self.rows("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            self.rows(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS}")

    def _begin_writing(self) -> None:
        """SQLite's own waits grow to 100 ms, and miss the gaps between an import's batches."""
        deadline = time.monotonic() + WAIT_SECONDS
        with self.impatient():
            while True:
                try:
                    self.rows("BEGIN IMMEDIATE")
                    return
                except LabelerError as error:
                    if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                time.sleep(RETRY_SECONDS)

    def _connect(self, options: str) -> None:
        address = f"{address_of(self.path.resolve())}?{options}"
        try:
            self._connection = sqlite3.connect(
                address, WAIT_SECONDS, isolation_level=None, uri=True
            )
        except sqlite3.DatabaseError as error:
            raise self._reported(error) from error

    def _reported(self, error: sqlite3.DatabaseError) -> Exception:
        if isinstance(error, sqlite3.ProgrammingError):
            return RuntimeError(error)  # our own mistake, which the user can't act on
        return LabelerError(f"{self.path}: {error}.")
