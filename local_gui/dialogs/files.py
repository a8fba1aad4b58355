"""Asks for files to read."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from engine.project.project import DATABASE_NAME
from engine.project.results import MODEL_ENDING


def choose_files(
    parent: QWidget,
    title: str,
    kind: str,
    endings: Sequence[str],
    folder: str | Path,
    many: bool = True,
) -> list[Path]:
    patterns = " ".join(f"*{ending} *{ending.upper()}" for ending in endings)
    arguments = parent, title, str(folder), f"{kind} ({patterns});;All files (*)"
    options = QFileDialog.Option.HideNameFilterDetails
    if many:
        return [*map(Path, QFileDialog.getOpenFileNames(*arguments, options=options)[0])]
    name, _ = QFileDialog.getOpenFileName(*arguments, options=options)
    return [Path(name)] if name else []


def choose_model(parent: QWidget, folder: str | Path) -> Path | None:
    """A model file, or a project's folder."""
    title, endings = (
        f"Choose a model file, or a project's {DATABASE_NAME}",
        (MODEL_ENDING, DATABASE_NAME),
    )
    for path in choose_files(parent, title, "Models and projects", endings, folder, many=False):
        return path.parent if path.name == DATABASE_NAME else path
    return None
