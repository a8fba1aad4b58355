"""Trains the starter weights in resources/starters/, on simulated scenes alone.

usage: python -m scripts.train_starters objects|crowns|buildings|poles [--steps N] [--resume]
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from engine.cli.terminal import TerminalProgress
from engine.detector.size_groups import size_group, whole_class
from engine.detector.training import train
from engine.detector.warm_start import Start, starter_name
from engine.detector.weights import save_model
from engine.formats.clouds.cloud import Cloud
from engine.formats.labels.records import BoxRecord
from engine.labeler import Labeler
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project
from engine.selection.snapshot import snapshot
from engine.settings import Sampling, Settings, Training
from engine.synthetic.catalogue import KINDS
from engine.synthetic.districts import District
from engine.synthetic.landscape import TOWN
from engine.synthetic.sampling import from_the_air, from_the_street
from engine.synthetic.survey import simulate

STARTERS = Path(__file__).parents[1] / "resources" / "starters"
FIRST_SEED = 9000  # clear of the demo's, the tests' and the benchmarks'
SETTINGS = Settings(sampling=Sampling("augmentation"))  # which trains with no dropout


class Recipe(NamedTuple):
    """A starter has one class, from which each of the analyst's can begin."""

    classes: dict[str, str]  # from the simulator's name of an object
    districts: dict[str, int]  # how many of each theme; "street" is seen from the ground
    side: float
    densities: tuple[float, float]
    cell: float
    steps: int


RECIPES = {
    "objects": Recipe(
        dict.fromkeys((*KINDS, "machine"), "object"),
        {"town": 24, "street": 70, "terraces": 24, "suburb": 16, "works": 20, "harbour": 6},
        128,
        (3, 35),
        0.25,
        26_000,
    ),
    "crowns": Recipe(
        {"tree": "tree"}, {"forest": 90, "suburb": 50, "farmland": 6}, 96, (2.5, 14), 0.42, 9_000
    ),
    "buildings": Recipe(
        dict.fromkeys(("house", "terraced house", "hall", "flats"), "building"),
        {"suburb": 50, "terraces": 30, "works": 8},
        192,
        (2, 10),
        0.95,
        8_000,
    ),
    "poles": Recipe(
        dict.fromkeys(("pole", "lamp"), "pole"),
        {"terraces": 16, "farmland": 24, "street": 16},
        96,
        (6, 50),
        0.18,
        3_000,
    ),
}


def surveys(recipe: Recipe, first_seed: int) -> Iterator[tuple[Cloud, list[BoxRecord]]]:
    themes = [theme for theme, count in recipe.districts.items() for _ in range(count)]
    for seed, theme in enumerate(themes, first_seed):
        rng, side, scene = np.random.default_rng(seed), recipe.side, str(seed)
        density = math.exp(rng.uniform(*np.log(recipe.densities)))
        if theme == "town":
            survey = simulate(seed, side, side, density, TOWN)
            boxes = [
                replace(k, class_name=recipe.classes[k.class_name], scene=scene)
                for k in survey.boxes
            ]
            yield replace(survey.cloud, name=scene), boxes
            continue
        if theme == "street":
            scan = from_the_street(
                District(str(rng.choice(("terraces", "terraces", "suburb"))), 96, rng, level=True),
                rng,
            )
        else:
            scan = from_the_air(District(theme, side, rng), density, rng)
        # With heights counted from the roof, such things look as if they stood on the ground.
        scan = scan._replace(
            clear=scan.clear & np.array([not k.raised for k in scan.objects], bool)
        )
        yield scan.cloud(scene), scan.records(recipe.classes, scene)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=RECIPES)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--resume", action="store_true", help="start from the present weights")
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.form]
    with TemporaryDirectory() as folder, Project.create(Path(folder)) as project:
        records = []
        for cloud, boxes in surveys(recipe, arguments.seed):
            import_clouds(project, [cloud], scene_name=cloud.name)
            records += boxes
        Labeler(project).import_placed(place_records(project, "simulated", records), Completion())
        examples = snapshot(project).examples
        bands = [whole_class(examples, index) for index in range(len(examples.profiles))]
        group = size_group(examples, sorted(bands, key=lambda band: -len(band.rows)), SETTINGS)
        # Simulated colours and echoes would teach nothing true.
        group = group._replace(spec=replace(group.spec, cell=recipe.cell, cues=()))
        budget = Training(steps=arguments.steps or recipe.steps, seed=arguments.seed)
        with TerminalProgress() as progress:
            model = train([group], 1, budget, progress, Start(arguments.resume)).model
    target = STARTERS / starter_name(group.spec.backbone, arguments.form)
    target.unlink(missing_ok=True)
    save_model(model, target)
    print(f"{target.name}: {len(records):,} boxes, {group.spec}")


if __name__ == "__main__":
    main()
