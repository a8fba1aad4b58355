"""The name that the user's work is signed with. There is none until they give one."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from engine.errors import LabelerError

MAX_NAME = 100


def stored_author() -> str:
    with suppress(OSError):
        return tidy_author(_path().read_text(encoding="utf-8-sig", errors="replace")[:MAX_NAME])
    return ""


def store_author(name: str) -> None:
    name = tidy_author(name)
    _path().parent.mkdir(parents=True, exist_ok=True)
    _path().write_text(name + "\n", encoding="utf-8")


def tidy_author(name: str) -> str:
    if len(name := " ".join(name.split())) > MAX_NAME:
        raise LabelerError(f"An author's name can have at most {MAX_NAME} characters.")
    return name


def _path() -> Path:
    return user_config_path("local-labeler", appauthor=False) / "author.txt"
