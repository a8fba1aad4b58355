"""Each action is one record, so menus, buttons, keys and the list of keys can't drift apart."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from local_gui.common.theme import icon
from local_gui.state.preferences import keys_of


@dataclass(frozen=True)
class Action:
    id: str
    menu: str  # empty for one that only has a key
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], object] | None = None
    button: str = ""  # a shorter title, in which {key} stands for its key
    has_icon: bool = False
    starts_group: bool = False
    repeats: bool = False  # off by default: a held Enter must not finish tile after tile


class Actions(dict[str, QAction]):
    """The Qt actions for some records, by id. Their keys work anywhere in the owner's window."""

    def __init__(self, owner: QWidget, records: Iterable[Action]) -> None:
        self.records = list(records)
        super().__init__({record.id: _make(owner, record) for record in self.records})

    def first_keys(self) -> dict[str, str]:
        return {name: first_key(action) or "(no key)" for name, action in self.items()}

    def remap(self, record: Action, keys: Iterable[str]) -> None:
        keys_of(record.id, record.keys).set("\n".join(keys))
        _bind(self[record.id], record)

    def refresh(self) -> None:
        for record in self.records:
            self[record.id].setEnabled(bool(record.enabled()))
            if record.checked:
                self[record.id].setChecked(bool(record.checked()))


def key_names(action: QAction) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    names = (key.toString(native).replace("Return", "Enter") for key in action.shortcuts())
    return " or ".join(dict.fromkeys(names))


def first_key(action: QAction) -> str:
    return (
        action.shortcut()
        .toString(QKeySequence.SequenceFormat.NativeText)
        .replace("Return", "Enter")
    )


def _bind(action: QAction, record: Action) -> None:
    keys = keys_of(record.id, record.keys).get().splitlines()
    action.setShortcuts([QKeySequence(key) for key in keys])
    action.setToolTip(record.title + (f" ({key_names(action)})" if keys else ""))
    first = first_key(action).replace("Enter", "⏎")
    action.setIconText((record.button or record.title).replace("{key}", first).strip())


def _make(owner: QWidget, record: Action) -> QAction:
    action = QAction(record.title, owner)
    action.setObjectName(record.id)
    action.setAutoRepeat(record.repeats)
    action.setCheckable(record.checked is not None)
    _bind(action, record)
    if record.has_icon:
        action.setIcon(icon(record.id))
    action.triggered.connect(lambda: record.run())
    owner.addAction(action)
    return action
