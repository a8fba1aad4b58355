"""The entry point. Qt is imported only for a command that opens the window."""

import sys
from pathlib import Path

from engine.cli.main import main as run_command
from engine.cli.terminal import prepare_streams


def main() -> int:
    prepare_streams()
    return run_command(sys.argv[1:], _open_window)


def _open_window(project: Path | None) -> int:
    if sys.platform == "win32":
        # There, torch is reported to fail if it is first loaded after Qt (pytorch#166628).
        import engine.detector.device  # noqa: F401
    from local_gui.app import run

    return run(project)
