"""The current model's boxes for a project's own clouds, or for others."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import LabelerError
from engine.formats.box_csv import BoxRecord
from engine.formats.cloud import Georeference
from engine.geometry.box import Box
from engine.progress import Progress
from engine.project.cloud_import import import_clouds
from engine.project.export import export_boxes
from engine.project.project import Project
from engine.rounds import model_of


def detect(
    project: Project,
    clouds: Sequence[Path],
    target: Path,
    format_name: str,
    min_score: float,
    progress: Progress,
    georeference: Georeference | None = None,
) -> int:
    """Writes the merged boxes of the passes to `target`, and returns how many there are."""
    if not 0 <= min_score <= 1:
        raise LabelerError("The minimum score must be from 0 to 1.")
    if (latest := project.current_round()) is None:
        raise LabelerError(f"{project.folder}: there is no model yet. Train one first.")
    with ExitStack() as stack:
        source = project
        if clouds:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="local-labeler-")))
            source = stack.enter_context(Project.create(scratch, project.tile_size))
            if failures := import_clouds(source, clouds, progress, None, georeference).failures:
                raise LabelerError(" ".join(failures))

        from engine.detector.inference import best_boxes

        model, scenes = model_of(project, latest), source.scenes()
        places = [(key, cell) for key, scene in scenes.items() for cell in scene.runs]
        merged = best_boxes(model, scenes, places, min_score, latest.training["seed"], progress)

    classes = project.classes()
    records = [
        BoxRecord(item.name, Box(*box), scenes[frame].name, extra={"score": f"{score:.4f}"})
        for index, box, frame, score in zip(
            merged.classes, merged.boxes.tolist(), merged.frames, merged.scores, strict=True
        )
        if (item := classes.get(latest.class_ids[index]))
    ]
    export_boxes(scenes, records, ["score"], target, format_name)
    return len(records)
