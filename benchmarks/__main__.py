"""usage: python -m benchmarks [SUITE...]"""

import argparse
import importlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import Skipped

USUAL = ("rounds", "scoring", "accuracy", "fitting", "window", "record", "job", "counts")
LONG = (
    *("ground", "backbones", "scale", "passes", "transfer"),
    *("strategies", "ablation", "paper", "real_study"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=f"By default: {' '.join(USUAL)}.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=" ".join(USUAL + LONG))
    for name in parser.parse_args().suites or USUAL:
        if name not in USUAL + LONG:
            parser.error(f"there is no suite called {name}")
        print(f"\n{name}", flush=True)
        with TemporaryDirectory() as scratch:
            os.environ["XDG_CONFIG_HOME"] = scratch  # the user's own preferences play no part
            try:
                importlib.import_module(f"benchmarks.{name}").run(Path(scratch))
            except Skipped as reason:
                print(f"  skipped: {reason}")


main()
