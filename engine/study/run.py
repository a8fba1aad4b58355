"""A whole study: its ground, each strategy in turn, and the table and curves that it leaves."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from engine.cluster import HERE, Workers
from engine.errors import LabelerError, require_choice
from engine.formats.table import write_table
from engine.progress import Progress
from engine.project.project import Project
from engine.study.ground import Ground, simulated_ground
from engine.study.replay import ALL_LABELS, CONDITIONS, Design, Row, replay

TILES = (100, 10_000)


class _Overall(Progress):
    """One bar for a strategy, in place of one for each stage of each round."""

    def __init__(self, outer: Progress, title: str, rounds: int) -> None:
        self.finished, self._outer, self._title, self._rounds = 0, outer, title, rounds

    def advance(self, stage: str, fraction: float) -> None:
        within = {"Training": 0.4 * fraction, "Detecting": 0.4 + 0.2 * fraction}
        within["Scoring tiles"] = 0.6 + 0.4 * fraction
        self._outer.advance(self._title, (self.finished + within.get(stage, 0)) / self._rounds)


def run_study(
    source: Path | None,
    names: Sequence[str],
    design: Design,
    tiles: int,
    folder: Path | None,
    progress: Progress,
    workers: Workers = HERE,
) -> tuple[list[Row], Path]:
    """On the labelled project `source`, or on a simulated survey of `tiles` tiles.

    Returns the rows, and the folder with the results. The same study resumes from that folder.
    """
    for name in names:
        require_choice("strategy", name, CONDITIONS)
    if not TILES[0] <= tiles <= TILES[1]:
        raise LabelerError("A simulated study needs from {:,} to {:,} tiles.".format(*TILES))
    with ExitStack() as stack:
        project = stack.enter_context(Project(source)) if source else None
        folder = _folder(folder, f"{design} {_fingerprint(project) if project else tiles}")
        try:
            stack.enter_context(FileLock(folder / "study.lock", timeout=0))
        except Timeout as error:
            raise LabelerError(f"{folder}: this study is already running.") from error
        project = project or stack.enter_context(
            simulated_ground(folder / "ground", design.seed, tiles, progress)
        )
        ground, rows = Ground(project, source is None, design.seed), []
        for name in dict.fromkeys(names):
            overall = _Overall(progress, name, len(design.shares_for(name)))
            for row in replay(ground, name, design, folder / name, overall, workers):
                rows.append(row)
                overall.finished += 1
    table = ([str(value) for value in row.values()] for row in rows)
    write_table(folder / "study.csv", list(rows[0]), table)
    draw_curves(rows, folder / "curves.png")
    return rows, folder


def draw_curves(rows: Sequence[Row], path: Path) -> None:
    """AP50 against tiles and against boxes: a line for each strategy and seed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    names = list(dict.fromkeys(row["strategy"] for row in rows))
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), ("tiles", "boxes"), strict=True):
        for name, seed in dict.fromkeys((row["strategy"], row["seed"]) for row in rows):
            own = [row for row in rows if (row["strategy"], row["seed"]) == (name, seed)]
            x, y = ([row[key] for row in own] for key in (measure, "ap50"))
            style = {"color": f"C{names.index(name)}", "label": name * (seed == rows[0]["seed"])}
            if name == ALL_LABELS:
                axes.axhline(y[0], linestyle=":", **style)
            else:
                axes.plot(x, y, marker=".", **style)
        axes.set(xlabel=f"{measure} labelled", xlim=(0, None), ylim=(0, 1))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("AP50 on separate ground")
    figure.axes[1].legend(loc="lower right")
    figure.savefig(path, dpi=110)


def _fingerprint(project: Project) -> str:
    marks = [tile.mark for tile in project.tiles()]
    return f"{project.folder.resolve()} {project.revision()} {marks} {project.labels()}"


def _folder(chosen: Path | None, description: str) -> Path:
    """A study's own folder. Results from other settings or other code are never mixed in."""
    code = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(description.encode() + b"".join(map(Path.read_bytes, code))).hexdigest()
    folder = chosen or user_cache_path("local-labeler", appauthor=False) / f"study-{digest[:12]}"
    mark, content = folder / "study.json", json.dumps({"digest": digest})
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        mark.write_text(content, encoding="utf-8")
    if not mark.exists() or mark.read_text(encoding="utf-8") != content:
        raise LabelerError(f"{folder}: holds something other than this study. Name a new folder.")
    return folder
