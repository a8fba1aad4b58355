"""Trains the starter weights in resources/starters/, on simulated scenes alone.

usage: python scripts/train_starters.py objects|crowns [--steps N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.cli.terminal import TerminalProgress
from engine.detector.training import train
from engine.detector.warm_start import scratch, starter_name
from engine.detector.weights import save_model
from engine.formats.clouds.cloud import Chunk, Cloud
from engine.labeler import Labeler
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project
from engine.selection.snapshot import snapshot
from engine.settings import Sampling, Settings, Training
from engine.synthetic.landscape import FOREST, TOWN
from engine.synthetic.survey import simulate

STARTERS = Path(__file__).parents[1] / "resources" / "starters"
FIRST_SEED = 9000  # clear of the demo's, the tests' and the benchmarks'
DENSITIES = {"objects": (3, 6, 9, 12, 12, 16, 16, 22, 30, 40) * 2, "crowns": (2, 3, 4, 6, 9, 16)}
SIDE = 256.0
STEPS = {"objects": 20_000, "crowns": 6_000}
SETTINGS = Settings(sampling=Sampling("augmentation"))  # which trains with no dropout


def _shapes_only(cloud: Cloud) -> Cloud:
    """Simulated colours would teach nothing true."""

    def chunks() -> Iterator[Chunk]:
        for chunk in cloud.chunks():
            yield replace(chunk, attributes={"classification": chunk.attributes["classification"]})

    return replace(cloud, chunks=chunks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=DENSITIES)
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    crowns = arguments.kind == "crowns"
    with TemporaryDirectory() as folder, Project.create(Path(folder)) as project:
        records = []
        for seed, density in enumerate(DENSITIES[arguments.kind], FIRST_SEED):
            mix = FOREST._replace(trees=FOREST.trees * (1 + seed % 3) / 2) if crowns else TOWN
            survey, scene = simulate(seed, SIDE, SIDE, density, mix), str(seed)
            import_clouds(project, [_shapes_only(survey.cloud)], scene_name=scene)
            records += [replace(r, scene=scene) for r in (survey.trees if crowns else survey.boxes)]
        Labeler(project).import_placed(place_records(project, "simulated", records), Completion())
        budget = Training(steps=arguments.steps or STEPS[arguments.kind])
        with TerminalProgress() as progress:
            [model] = train(snapshot(project).examples, SETTINGS, budget, progress, scratch).members
    target = STARTERS / starter_name(model.spec)
    target.unlink(missing_ok=True)
    save_model([model], target)
    print(f"{target.name}: {len(records):,} boxes, {model.spec}")


if __name__ == "__main__":
    main()
