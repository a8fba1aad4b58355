"""The exceptions that front ends show to the user."""

from collections.abc import Collection


class LabelerError(Exception):
    """A failure that the user can act on. Its text is one line that names the cause."""


class Displaced(LabelerError):
    """The project's files are no longer ours to write. It has to be opened again."""


class Cancelled(Exception):
    """The user stopped a job, which has changed nothing."""


def describe(error: LabelerError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


def require_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise LabelerError(f"Unknown {what} {value!r}. The choices: {', '.join(choices)}.")
