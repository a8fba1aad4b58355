"""A whole study: its ground, each strategy in turn, and the table and curves that it leaves."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from engine.cluster import HERE, Workers
from engine.errors import Cancelled, LabelerError, require_choice
from engine.formats.table import write_table
from engine.progress import Progress, Stage
from engine.project.project import Project
from engine.study.ground import Ground, simulated_ground
from engine.study.replay import ALL_LABELS, CONDITIONS, Design, RoundResult, replay

TILES = (100, 10_000)
STRATEGIES_AT_ONCE = 2
# The share of a round that is over when each stage begins and ends.
STAGES: dict[str, tuple[float, float]] = {
    Stage.TRAINING: (0, 0.8),
    Stage.SCORING: (0.8, 0.93),
    Stage.DETECTING: (0.93, 1),
}


class _Tracker(Progress):
    """How far one strategy has come, in rounds. Its thread writes that, and the main one reads."""

    def __init__(self, stop: Event) -> None:
        self.finished, self.within, self._stop = 0, 0.0, stop

    def advance(self, stage: str, fraction: float) -> None:
        if self._stop.is_set():
            raise Cancelled
        start, end = STAGES.get(stage, (0, 0))
        self.within = start + (end - start) * fraction


def run_study(
    source: Path | None,
    names: Sequence[str],
    design: Design,
    tiles: int,
    folder: Path | None,
    progress: Progress,
    workers: Workers = HERE,
) -> tuple[list[RoundResult], Path]:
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
            simulated_ground(folder / "ground", design.seed, tiles, progress, design.survey)
        )
        ground = Ground(project, source is None, design.seed)
        rows = _side_by_side(ground, list(dict.fromkeys(names)), design, folder, progress, workers)
    table = ([str(value) for value in row.values()] for row in rows)
    write_table(folder / "study.csv", list(rows[0]), table)
    draw_curves(rows, folder / "curves.png")
    return rows, folder


def _side_by_side(
    ground: Ground,
    names: Sequence[str],
    design: Design,
    folder: Path,
    progress: Progress,
    workers: Workers,
) -> list[RoundResult]:
    """Training keeps little more than one core busy, so strategies run in pairs."""
    stop, rounds = Event(), sum(len(design.shares_for(name)) for name in names)
    trackers = {name: _Tracker(stop) for name in names}

    def rows_of(name: str) -> list[RoundResult]:
        rows, tracker = [], trackers[name]
        for row in replay(ground, name, design, folder / name, tracker, workers):
            rows.append(row)
            tracker.finished, tracker.within = len(rows), 0.0
        return rows

    with ThreadPoolExecutor(STRATEGIES_AT_ONCE, "strategies") as pool:
        try:
            pending = set(futures := [pool.submit(rows_of, name) for name in names])
            while pending:
                done = sum(tracker.finished + tracker.within for tracker in trackers.values())
                progress.advance("Replaying the loop", done / rounds)
                ended, pending = wait(pending, timeout=0.2)
                for future in ended:
                    future.result()  # so that a failure stops the others now
        finally:
            stop.set()
    return [row for future in futures for row in future.result()]


def draw_curves(rows: Sequence[RoundResult], path: Path) -> None:
    """AP50 against work and against tiles: a line for each strategy and seed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    names = list(dict.fromkeys(row["strategy"] for row in rows))
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), ("work", "tiles"), strict=True):
        for name, seed in dict.fromkeys((row["strategy"], row["seed"]) for row in rows):
            own = [row for row in rows if (row["strategy"], row["seed"]) == (name, seed)]
            x, y = ([row[key] for row in own] for key in (measure, "ap50"))
            label = name if seed == rows[0]["seed"] else ""
            style = {"color": f"C{names.index(name)}", "label": label}
            if name == ALL_LABELS:
                axes.axhline(y[0], linestyle=":", **style)
            else:
                axes.plot(x, y, marker=".", **style)
        axes.set(
            xlabel="modelled seconds" if measure == "work" else "tiles labelled",
            xlim=(0, None),
            ylim=(0, 1),
        )
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("AP50 on separate ground")
    figure.axes[1].legend(loc="lower right")
    figure.savefig(path, dpi=110)


def _fingerprint(project: Project) -> str:
    marks = [(tile.state, sorted(tile.done_for)) for tile in project.tiles()]
    return f"{project.folder.resolve()} {project.clouds.revision()} {marks} {project.labels()}"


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
