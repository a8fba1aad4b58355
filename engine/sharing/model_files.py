"""A model with its classes, as one safetensors file. Reading one runs no code."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from engine.cluster import Workers
from engine.errors import LabelerError
from engine.formats.labels.attributes import fields_from
from engine.formats.table import folded
from engine.formats.writing import whole_file
from engine.progress import Progress
from engine.project import class_edits, edits, lineage, results
from engine.project.project import TILE_SIZES, Project
from engine.project.records import Edit, ObjectClass
from engine.project.round_records import Accuracy, Round
from engine.rounds import use_imported
from engine.settings import Sampling, Training, require_backbone
from engine.sharing.other_project import copy_of

if TYPE_CHECKING:
    from engine.detector.weights import Model

KEY, FORMAT = "local-labeler", 1
MAX_BYTES = 2**30
CARRIED = ("name", "colour", "has_heading", "stands_on", "las_code")


class _Contents(NamedTuple):
    model: "Model"
    classes: list[ObjectClass | None]  # in the model's order; None for one that was deleted
    sampling: Sampling
    taught_scores: list[float]
    taught_by: lineage.Lineage


def export_model(project: Project, path: Path, force: bool) -> None:
    from engine.detector.weights import checksum, load_model, save_model

    record, classes = results.require_model(project), project.classes()
    if path.exists() and not (force and path.is_file()):
        raise LabelerError(f"{path}: it exists. Add --force to replace it.")
    model = load_model(results.model_path(project, record))
    about = {
        "format": FORMAT,
        "classes": [
            (kind := classes.get(key)) and {k: getattr(kind, k) for k in (*CARRIED, "fields")}
            for key in record.class_ids
        ],
        "sampling": asdict(record.sampling),
        "taught_scores": record.taught_scores,
        "taught_by": lineage.lineage_of(project),
        "checksum": checksum(model),
    }
    with whole_file(path) as partial:
        save_model(model, partial, {KEY: json.dumps(about)})


def import_model(project: Project, path: Path, progress: Progress, workers: Workers) -> Round:
    """From a model file or another project. It becomes a round, and scores the open tiles."""
    from engine.detector.weights import save_model

    progress.advance("Loading the detector", 0.0)
    if path.is_dir():
        with copy_of(path) as other, TemporaryDirectory() as scratch:
            other.folder, other.models = path, path / other.models.name
            export_model(other, Path(scratch, "model"), False)
            contents = _read(Path(scratch, "model"))
    else:
        contents = _read(path)
    if not project.scenes():
        raise LabelerError(f"{project.folder}: import point clouds before a model.")
    with project.job():
        class_ids = _class_ids(project, contents.classes)
        backbone = contents.model[0][0].spec.backbone
        settings = replace(project.settings(), sampling=contents.sampling, backbone=backbone)
        record = Round(
            id=project.round_tables.next_id(),
            model_file=secrets.token_hex(8) + results.MODEL_ENDING,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            class_ids=class_ids,
            labels=0,
            tiles_done=0,
            steps=0,
            started_from=f"imported from {path.resolve().name}",
            device="cpu",
            accuracy=Accuracy(0),
            training=asdict(Training()),
            settings=asdict(settings),
            losses=[],
            taught_scores=contents.taught_scores,
            inherited=class_ids,
            taught_by=contents.taught_by,
        )
        project.models.mkdir(exist_ok=True)
        save_model(contents.model, results.model_path(project, record))
        trained = lineage.tiles_in(project, contents.taught_by)
        return use_imported(project, record, trained, progress, workers)


def _read(path: Path) -> _Contents:
    from engine.detector.weights import checksum, load_model

    if path.stat().st_size > MAX_BYTES:
        raise LabelerError(f"{path}: larger than any model, at over {MAX_BYTES // 2**30} GB.")
    damaged = LabelerError(f"{path}: damaged, or not a model file of LOCAL Labeler.")
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata()
        about = json.loads(metadata[KEY])
        if about["format"] > FORMAT:
            raise LabelerError(f"{path}: made by a newer LOCAL Labeler. Upgrade to use it.")
        require_backbone(json.loads(metadata["spec.0"])["backbone"])
        try:
            model, classes = load_model(path), [k and _class_from(k) for k in about["classes"]]
            sampling = Sampling(**about["sampling"])
        except LabelerError as error:
            raise damaged from error
        indices = {index for members in model for index in members[0].spec.class_indices}
        if indices != set(range(len(classes))) or checksum(model) != about["checksum"]:
            raise damaged
        scores = np.nan_to_num(np.array(about["taught_scores"], float)).ravel().tolist()
        return _Contents(
            model, classes, sampling, scores, [*map(_lineage_part, about["taught_by"])]
        )
    except (
        SafetensorError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise damaged from error


def _class_from(stored: dict[str, Any]) -> ObjectClass:
    fields = fields_from(json.dumps(stored["fields"]))
    edits.check_name(stored["name"].strip())
    return class_edits.changed(
        ObjectClass(None, "", ""), fields=fields, **{k: stored[k] for k in CARRIED}
    )


def _lineage_part(part: dict[str, Any]) -> dict[str, Any]:
    corners = np.array(part["corners"], float).reshape(-1, 2)
    if not (TILE_SIZES[0] <= part["side"] <= TILE_SIZES[1] and (np.abs(corners) < 1e9).all()):
        raise ValueError("its tiles are out of range")
    return {"cloud": str(part["cloud"]), "side": part["side"], "corners": corners.tolist()}


def _class_ids(project: Project, classes: Sequence[ObjectClass | None]) -> list[int]:
    """Those that the project lacks are added. One that was deleted gets an id that none has."""
    with project.transaction():
        known = {folded(item.name): key for key, item in project.classes().items()}
        for kind in classes:
            if kind and folded(kind.name) not in known:
                [new] = class_edits.new_classes(project, [kind.name])
                assert isinstance(new.after, ObjectClass)
                change = [Edit(None, replace(kind, first_name=new.after.first_name))]
                [added] = edits.apply(project, edits.signed(change, ""), "")
                known[folded(kind.name)] = added.record.id or 0
    return [known[folded(kind.name)] if kind else -1 - k for k, kind in enumerate(classes)]
