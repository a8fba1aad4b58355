"""The two backbones at equal time, from scratch, on simulated ground with held-out tiles."""

import json
from pathlib import Path

from benchmarks.common import command, show
from engine.labeler import Labeler
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project
from engine.settings import BACKBONES, is_available
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import simulate


def run(scratch: Path) -> None:
    survey = simulate(70, 384, 384, 12, TOWN)
    with Project.create(folder := scratch / "project") as project:
        import_clouds(project, [survey.cloud])
        boxes = place_records(project, "town", survey.boxes)
        Labeler(project).import_placed(boxes, Completion(hold_out=0.4))
    for backbone in filter(is_available, BACKBONES):
        command("train", folder, "--backbone", backbone, "--fresh", "--no-starter", "--seconds", 20)
        record = json.loads(command("rounds", folder, "--json").out)[-1]
        show(f"{backbone}, 20 s", f"{record['steps']} steps", f"AP50 {record['check_ap50']:.3f}")
