"""The exceptions that front ends show to the user."""


class LabelerError(Exception):
    """A failure that the user can act on. Its text is one line that names the cause."""


class Cancelled(Exception):
    """The user stopped a job, which has changed nothing."""


def describe(error: LabelerError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split())
