"""What is remembered for the user, whatever the project."""

from typing import Any, Generic, TypeVar

from PySide6.QtCore import QByteArray, QSettings

from engine.detector.device_choice import AUTO
from engine.selection.proposals import USUAL_CONFIDENCE
from engine.settings import Detecting

Value = TypeVar("Value")


class Preference(Generic[Value]):
    def __init__(self, key: str, default: Value) -> None:
        self._key, self._default = key, default

    def get(self) -> Value:
        stored: Any = QSettings().value(self._key, self._default, type(self._default))
        return stored

    def set(self, value: Value) -> None:
        QSettings().setValue(self._key, value)


RECENT: Preference[list[str]] = Preference("recent", [])
LIGHT_THEME = Preference("light", False)
LOCATOR = Preference("locator", True)
TILE_STATES = Preference("tile_states", True)
GEOMETRY = Preference("geometry", QByteArray())
SECONDS = Preference("seconds", 0.0)  # or 0, for as long as pays
RETRAIN_EVERY = Preference("retrain_every", 0)
CONFIDENCE = Preference("confidence", USUAL_CONFIDENCE)
MERGING = Preference("merging", Detecting.merging)
DEVICE = Preference("device", AUTO)
# Not in the project, or opening someone else's could connect us to a host of their choosing.
SCHEDULER = Preference("scheduler", "")


def layout_of(name: str) -> Preference[QByteArray]:
    return Preference(f"layout/{name}", QByteArray())


def keys_of(action: str, default: tuple[str, ...]) -> Preference[str]:
    """One key on each line."""
    return Preference(f"keys/{action}", "\n".join(default))
