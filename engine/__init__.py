"""Everything in LOCAL Labeler that works without a screen."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryFile


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"0")
    except OSError:
        return False
    return True


def _find_numba_a_cache() -> None:
    """numba refuses even to define a cached function if it has nowhere to write."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if _is_writable(Path(chosen) if chosen else Path(__file__).with_name("__pycache__")):
        return
    from platformdirs import user_cache_path

    if _is_writable(folder := user_cache_path("local-labeler", appauthor=False) / "numba"):
        os.environ["NUMBA_CACHE_DIR"] = str(folder)
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()
    else:
        from numba.core.dispatcher import Dispatcher

        Dispatcher.enable_caching = lambda _: None  # each run compiles anew


_find_numba_a_cache()
