"""Keeps a project on a share to one computer at a time, as SQLite's write-ahead log requires.

Whoever has it open keeps an empty file in its folder fresh. File locks would not do, since many
shares and all sync clients don't pass them on.
"""

import hashlib
import os
import platform
import secrets
import threading
from contextlib import suppress
from pathlib import Path

from engine.errors import Displaced

PREFIX = ".open-"
RENEW_SECONDS = 10
LAPSE_SECONDS = 60


def _computer() -> str:
    """A digest, since the folder may be handed on with the file in it."""
    return hashlib.sha256(platform.node().encode()).hexdigest()[:8]


class Presence:
    def __init__(self, folder: Path) -> None:
        self._ours = f"{PREFIX}{_computer()}-"
        self._path = folder.resolve() / f"{self._ours}{secrets.token_hex(4)}"
        self._left = threading.Event()
        self._announce()
        threading.Thread(target=self._renew, name="presence", daemon=True).start()

    def confirm(self) -> None:
        """Our file may have lapsed and been cleared while this computer slept."""
        if not self._path.exists():
            self._announce()

    def leave(self) -> None:
        self._left.set()
        with suppress(OSError):
            self._path.unlink()

    def _announce(self) -> None:
        self._path.touch()
        now = self._path.stat().st_mtime  # by the share's clock, like the others'
        for other in self._path.parent.glob(f"{PREFIX}*"):
            with suppress(FileNotFoundError):
                if abs(now - other.stat().st_mtime) > LAPSE_SECONDS:
                    other.unlink()
                elif not other.name.startswith(self._ours):
                    self._path.unlink()
                    raise Displaced(
                        f"{self._path.parent}: it is open on another computer. Close it there, "
                        "or wait a minute if that one crashed. To work at once, use a copy each."
                    )

    def _renew(self) -> None:
        while not self._left.wait(RENEW_SECONDS):
            with suppress(OSError):
                os.utime(self._path)
