"""The window's speed, beside labelCloud's."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from benchmarks.common import COMMAND, anonymous_kilobytes, command, seconds_of, show
from benchmarks.driver import CTRL, LEFT, NO_KEY, Driver, wait
from engine.formats.clouds.pcd import write_pcd
from engine.project.cloud_import import import_clouds
from engine.project.project import Project
from engine.selection.tile_contents import TileContents
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import simulate

# For so many points in view, labelCloud 1.1.1's milliseconds for the next cloud and for a frame.
RECORDED = {20_000: (82, 10), 200_000: (750, 70), 2_000_000: (7330, 380)}
SEEN_METRES = 48


def run(scratch: Path) -> None:
    for points, recorded in RECORDED.items():
        folder, inner = _survey(scratch / str(points), points)
        with Driver(folder) as driver:
            changes = [_next_tile(driver, inner) for _ in range(6)]
            first = driver.view.picture.shown_points
            driver.settle()
            orbit, drag = median(_frames(driver, 40)), _dragging(driver)
            whole = driver.view.picture.shown_points
        peer, source = _labelcloud(folder, inner), "labelCloud"
        if peer is None:
            peer, source = recorded, "labelCloud, as recorded on another machine,"
        show(
            f"next tile, {whole:,} points, {first:,} at first",
            _beside(median(changes), peer[0], source),
        )
        show("a frame while orbiting", _beside(orbit, peer[1], source))
        show("a frame while dragging a box", _beside(drag, peer[1], source))
    _with_the_demo(scratch / "demo")


def _with_the_demo(folder: Path) -> None:
    command("demo", folder, "--no-window")
    show("launch to the welcome window", f"{median(_launch() for _ in range(3)):.2f} s")
    show(
        "launch to a project's window",
        f"{median(_launch('open', str(folder)) for _ in range(3)):.2f} s",
    )
    with Driver(folder) as driver:
        memory = []
        for count in range(600):
            driver.press(Qt.Key.Key_PageDown if count // 200 % 2 == 0 else Qt.Key.Key_PageUp)
            memory.append(anonymous_kilobytes(os.getpid()) / 1024)
        show("memory over 500 tile changes", f"{memory[99]:.0f} MB to {memory[-1]:.0f} MB")
        driver.settle()
        started = time.process_time()
        wait(3000)
        show("CPU while idle", f"{(time.process_time() - started) / 3:.1%}")

        driver.press(Qt.Key.Key_F5)
        frames, started = list[float](), time.perf_counter()
        while driver.window.jobs.job:
            frames += _frames(driver, 30, paced=True)
        figures = f"99% of {len(frames)} within {1000 * np.quantile(frames, 0.99):.0f} ms"
        show(
            "frames during a round, at 30 a second", figures, f"slowest {1000 * max(frames):.0f} ms"
        )
        steps = driver.space.latest.steps if driver.space.latest else 0
        show(
            "that round, from F5 to the new queue",
            f"{time.perf_counter() - started:.0f} s",
            f"{steps} steps",
        )


def _survey(folder: Path, points: int) -> tuple[Path, list[int]]:
    """A project, and the two tiles that have neighbours on all sides."""
    survey = simulate(80, 128, 96, 0.96 * points / SEEN_METRES**2, TOWN)
    with Project.create(folder) as project:
        import_clouds(project, [survey.cloud])
        west, south = np.min([tile.cell for tile in project.tiles()], axis=0)
        return folder, [
            t.id
            for t in project.tiles()
            if t.cell in ((west + 1, south + 1), (west + 2, south + 1))
        ]


def _next_tile(driver: Driver, inner: list[int]) -> float:
    """Enter, with the other inner tile next in the queue. The time includes storing the edit."""
    driver.settle()
    driver.space.queue = [driver.space.tiles[key] for key in inner]
    return seconds_of(partial(driver.press, Qt.Key.Key_Return))


def _frames(
    driver: Driver, count: int, start: QPoint | None = None, paced: bool = False
) -> Iterator[float]:
    start = start or QPoint(30, 400)
    QTest.mousePress(driver.view, LEFT, NO_KEY, start)
    for step in range(1, count + 1):
        taken = seconds_of(partial(driver.move, start + QPoint(4 * step, -(step % 9))))
        yield taken
        if paced:
            time.sleep(max(1 / 30 - taken, 0))
    QTest.mouseRelease(driver.view, LEFT, NO_KEY, start + QPoint(4, 0))


def _dragging(driver: Driver) -> float:
    middle = driver.view.rect().center()
    QTest.mousePress(
        driver.view, LEFT, CTRL | Qt.KeyboardModifier.ShiftModifier, middle - QPoint(50, 0)
    )
    QTest.mouseRelease(driver.view, LEFT, CTRL, middle + QPoint(50, 0))
    driver.settle()
    assert driver.space.selected
    return median(_frames(driver, 40, driver.pixel(driver.space.selected.box[:3])))


def _launch(*words: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen([COMMAND, *words]) as process:
        search = f"xdotool search --all --onlyvisible --pid {process.pid} --name Labeler".split()
        while subprocess.run(search, capture_output=True).returncode and process.poll() is None:
            time.sleep(0.03)
        process.terminate()
        return time.perf_counter() - started


def _labelcloud(folder: Path, inner: list[int]) -> tuple[float, float] | None:
    """Its milliseconds on the same two tiles, if LABELCLOUD_PYTHON names a Python that has it."""
    if not (python := os.environ.get("LABELCLOUD_PYTHON")):
        return None
    clouds = folder.with_name(f"{folder.name}-peer") / "pointclouds"
    clouds.mkdir(parents=True)
    with Project(folder) as project:
        for number, key in enumerate(inner * 3):
            contents = TileContents(project, project.tile(key))
            points = contents.scene.read(contents.area).points
            columns = [points[name] for name in ("x", "y", "z", "intensity")]
            write_pcd(clouds / f"{number}.pcd", np.column_stack(columns))
    script = Path(__file__).with_name("time_labelcloud.py")
    printed = subprocess.check_output(
        [python, script], cwd=clouds.parent, stderr=subprocess.DEVNULL, timeout=300
    )
    return json.loads(printed.splitlines()[-1])


def _beside(seconds: float, peer: float, source: str) -> str:
    return f"{1000 * seconds:.0f} ms; {source} {peer:.0f} ms; {peer / (1000 * seconds):.1f}×"
