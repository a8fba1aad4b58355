"""PDQ for each source of passes by each way of merging, on the study's simulated ground."""

from pathlib import Path

from benchmarks.common import show
from engine.evaluation.report import report
from engine.labeler import Labeler
from engine.prediction import Predictor
from engine.progress import SILENT
from engine.project.scratch import blank_copy
from engine.settings import MERGINGS, SOURCES, Detecting, Sampling, Settings, Training
from engine.study.analyst import Analyst, Work
from engine.study.ground import Ground, simulated_ground

STEPS = 1500  # in all, so an ensemble's members get a third each


def run(scratch: Path) -> None:
    with simulated_ground(scratch / "ground", 20, 1024, SILENT) as known:
        ground = Ground(known, True, 0)
        names = {key: item.name for key, item in known.classes().items()}
        with Labeler(blank_copy(known.folder, scratch / "project", ground.pool)) as labeler:
            for tile in ground.pool:
                Analyst(labeler, ground, Work()).label(tile)
            for sampling in map(Sampling, SOURCES):
                training = Training(steps=STEPS, fresh=True, starter=False)
                record = labeler.train(training, Settings(sampling=sampling))
                predictor = Predictor(labeler.project, record, SILENT)
                for merging in MERGINGS:
                    detecting = Detecting(sampling, merging)
                    trial = predictor.trial(ground.test, ground.all_labels, detecting)
                    result = report(trial, names, sampling.passes, dict.fromkeys(names, 0.5))
                    figures = [f"PDQ {v} {result[f'pdq_{v}']['pdq']:.3f}" for v in ("3d", "top")]
                    parts = [f"{k} {result['pdq_3d'][k]:.2f}" for k in ("spatial", "label")]
                    show(
                        f"{sampling.source}, {merging}",
                        f"AP50 {result['ap50_3d']:.3f}",
                        *figures,
                        *parts,
                    )
