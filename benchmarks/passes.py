"""PDQ for each source of passes by each way of merging, on the study's simulated ground."""

from pathlib import Path

from benchmarks.common import show
from engine.detection import evaluate
from engine.progress import SILENT
from engine.project.scratch import blank_copy
from engine.rounds import run_round
from engine.settings import MERGINGS, SOURCES, Detecting, Sampling, Settings, Training
from engine.study.ground import Ground, simulated_ground
from engine.study.replay import label_tiles

STEPS = 1500  # in all, so an ensemble's members get a third each


def run(scratch: Path) -> None:
    with simulated_ground(scratch / "ground", 20, 1024, SILENT) as known:
        ground = Ground(known, True, 0)
        with blank_copy(known.folder, scratch / "project", ground.pool) as project:
            label_tiles(project, ground, ground.test, check=True)
            label_tiles(project, ground, ground.pool)
            for sampling in map(Sampling, SOURCES):
                training = Training(steps=STEPS, fresh=True, starter=False)
                run_round(project, training, settings=Settings(sampling=sampling), for_study=True)
                for merging in MERGINGS:
                    result = evaluate(project, Detecting(sampling, merging), SILENT)
                    figures = [f"PDQ {v} {result[f'pdq_{v}']['pdq']:.3f}" for v in ("3d", "top")]
                    parts = [f"{k} {result['pdq_3d'][k]:.2f}" for k in ("spatial", "label")]
                    show(
                        f"{sampling.source}, {merging}",
                        f"AP50 {result['ap50_3d']:.3f}",
                        *figures,
                        *parts,
                    )
