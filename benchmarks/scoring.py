"""Scoring an area, from disk to stored scores, beside three passes of SECOND's network alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from benchmarks.common import Skipped, command, seconds_of, show
from engine.detector.device import place
from engine.detector.weights import load_model
from engine.labeler import Labeler
from engine.project import results
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project
from engine.settings import SOURCES, Sampling, Settings, Training, is_available
from engine.survey.scene import Area
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import simulate

SIDE, DENSITY, SQUARE = 768.0, 15.0, 40.0


def run(scratch: Path) -> None:
    if not is_available("voxel"):
        raise Skipped("SECOND needs spconv")
    with Project.create(scratch / "project") as project:
        seen = simulate(60, 96, 96, DENSITY, TOWN)
        import_clouds(project, [seen.cloud], scene_name="seen")
        labeler = Labeler(project)
        labeler.import_placed(place_records(project, "seen", seen.boxes), Completion())
        for source in SOURCES:
            labeler.train(
                Training(steps=300, fresh=True),
                settings=Settings(sampling=Sampling(source)),
            )
        import_clouds(project, [simulate(61, SIDE, SIDE, DENSITY).cloud], scene_name="pool")
        peer = _second_milliseconds(project)
        show("SECOND, three passes of a 40 m square", f"{peer:.0f} ms")
        for number, source in enumerate(SOURCES, 1):
            usual = source == Sampling.source
            times = [
                seconds_of(partial(labeler.restore_round, number)) for _ in range(3 if usual else 1)
            ]
            ours = 1000 * median(times) / (SIDE / SQUARE) ** 2
            show(
                f"ours, {source} (default)" if usual else f"ours, {source}",
                f"{ours:.1f} ms",
                f"{peer / ours:.0f}× faster",
            )
        labeler.store_settings(Settings())
    usage = command("train", scratch / "project")
    tiles = round((SIDE / 32) ** 2)
    show(
        f"a default round with {tiles} open tiles",
        f"{usage.seconds:.0f} s",
        f"{usage.megabytes:.0f} MB",
    )


@torch.inference_mode()
def _second_milliseconds(project: Project) -> float:
    from benchmarks.second import OnSpconv, on_all_cores

    [[model], *_] = load_model(results.model_path(project, project.rounds()[0]))
    spec, network = replace(model.spec, cell=0.25, ceiling=6.0), OnSpconv().eval()
    place(network.rest)
    scene, times = project.scenes()[2], []
    for corner in np.add(scene.extent(scene.runs)[:2], np.arange(1, 8)[:, None] * 90):
        points = scene.heights_from(corner, Area(*corner, *(corner + SQUARE)))
        grouped = network.rest.group([points], (160, 160), spec)
        with on_all_cores():
            times.append(sum(seconds_of(partial(network, grouped)) for _ in range(3)))
    return 1000 * median(times)
