"""The commands for layers, fields, colleagues and model files. Each imports what it needs."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.cli import options
from engine.cli.data_commands import finish, open_labeler
from engine.cli.terminal import print_rows, say
from engine.cluster import workers_at
from engine.errors import LabelerError
from engine.progress import counted

if TYPE_CHECKING:
    from engine.project.records import Label


def declare(command: Callable[..., options.Add]) -> None:
    add = command("add-layer", add_layer, "show orthophotos or vector files under the work")
    add("paths", type=Path, nargs="+", metavar="FILE", help="GeoTIFF, VRT, or a vector file")

    add = command("layers", layers, "list the orthophotos and reference layers, or remove some")
    add("--remove", type=int, nargs="+", metavar="N")
    options.json(add)

    add = command("fields", fields, "list a class's fields, or add or remove one")
    add("name", metavar="CLASS")
    add("--add", metavar="NAME", help="add this field, or change its type")
    add("--type", choices=("text", "number", "yes-no"), default="text", help="default: text")
    add("--choices", nargs="+", default=[], metavar="VALUE", help="make it a list of these")
    add("--remove", metavar="NAME", help="with its values")
    options.author(add)
    options.json(add)

    add = command("hand-out", hand_out, "make a small project of one area, for a colleague")
    add("folder", type=Path, metavar="NEW_PROJECT")
    add("--area", type=Path, metavar="FILE", help="of polygons; default: the area of interest")

    add = command("merge", merge, "take in the work of another copy, which isn't changed")
    add("other", type=Path, nargs="?", metavar="OTHER_PROJECT")
    add("--undo", action="store_true", help="take back the latest merge")
    options.author(add)
    options.json(add)

    add = command("conflicts", conflicts, "list the conflicts that merges left, or settle them")
    add("--keep", choices=("ours", "theirs", "both"), help="settle them so")
    add("--only", type=int, nargs="+", metavar="N", help="default: all")
    options.author(add)
    options.json(add)

    add = command("review", review, "list boxes with their verdicts, or approve or send back some")
    add("--by", metavar="AUTHOR", help="list only this author's")
    add("--approve", nargs="+", default=[], metavar="LABEL_ID")
    add("--send-back", nargs="+", default=[], metavar="LABEL_ID")
    add("--note", default="", metavar="TEXT")
    options.author(add)
    options.json(add)

    add = command("export-model", export_model, "write the model and its classes as one file")
    add("-o", "--output", type=Path, required=True, metavar="FILE")
    add("--force", action="store_true", help="replace the file")

    add = command("import-model", import_model, "use another model, and score the open tiles")
    add("file", type=Path, metavar="FILE", help="or another project's folder")
    options.machines(add)


def add_layer(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        labeler.add_layers(arguments.paths)
        say(f"The project has {counted(len(labeler.layers()), 'layer')}.")


def layers(arguments: Namespace) -> None:
    from engine.project.layers import file_of, name_of

    with open_labeler(arguments) as labeler:
        known = {layer.id: layer for layer in labeler.layers()}
        if missing := set(arguments.remove or ()) - known.keys():
            raise LabelerError(f"{arguments.project}: there is no layer {min(missing)}.")
        if arguments.remove:
            labeler.remove_layers([known[key] for key in set(arguments.remove)])
        rows = [
            {
                "layer": layer.id,
                "kind": "photo" if layer.is_photo else "vector",
                "found": file_of(layer) is not None,
                "file": name_of(layer),
            }
            for layer in labeler.layers()
        ]
    print_rows(rows, arguments.json)


def fields(arguments: Namespace) -> None:
    from engine.formats.labels.attributes import Field, FieldType

    with open_labeler(arguments) as labeler:
        own = {field.name.lower(): field for field in labeler.fields(arguments.name)}
        if arguments.remove is not None and not own.pop(arguments.remove.lower(), None):
            raise LabelerError(f"The class {arguments.name} has no field {arguments.remove}.")
        if arguments.add is not None:
            kind = FieldType.CHOICE if arguments.choices else FieldType(arguments.type)
            own[arguments.add.lower()] = Field(arguments.add, kind, (*arguments.choices,))
        if (arguments.add, arguments.remove) != (None, None):
            labeler.set_fields(arguments.name, list(own.values()))
        listed = labeler.fields(arguments.name)
    shown: Callable[..., Any] = list if arguments.json else ", ".join
    rows = [{"field": k.name, "type": k.type, "choices": shown(k.choices)} for k in listed]
    print_rows(rows, arguments.json)


def hand_out(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        tiles = labeler.hand_out(arguments.folder, arguments.area, arguments.progress)
    finish(arguments, f"Made {arguments.folder}, with {counted(tiles, 'tile')} to work on.")


def merge(arguments: Namespace) -> None:
    if arguments.undo == bool(arguments.other):
        raise LabelerError("Give either the project to merge, or --undo.")
    with open_labeler(arguments) as labeler:
        if arguments.undo:
            labeler.undo_merge()
            return say("Took back the latest merge.")
        report = labeler.merge(arguments.other, arguments.progress)
        waiting = len(labeler.conflicts())
    finish(arguments, *(f"warning: {line}" for line in report.warnings), report)
    if waiting:
        say(f"Ours stands in {counted(waiting, 'conflict')}. See the conflicts command.")
    if arguments.json:
        names = "added", "changed", "deleted", "conflicts", "tiles"
        print(json.dumps({name: getattr(report, name) for name in names}))


def conflicts(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        known = {conflict.record.id: conflict for conflict in labeler.conflicts()}
        if missing := set(arguments.only or ()) - known.keys():
            raise LabelerError(f"{arguments.project}: there is no conflict {min(missing)}.")
        if arguments.keep:
            with labeler.step("settle conflicts"):
                for key in dict.fromkeys(arguments.only or known):
                    labeler.settle(known[key], arguments.keep)
        names, waiting = {k: c.name for k, c in labeler.classes().items()}, labeler.conflicts()

    def side(label: "Label | None") -> object:
        if label is None:
            return None
        about = {"class": names.get(label.class_id), "author": label.author}
        if arguments.json:
            return (
                about
                | label.box._asdict()
                | {"label_id": label.label_id, **json.loads(label.extra)}
            )
        size = " × ".join(f"{side:.1f}" for side in label.box[3:6])
        return f"{about['class']} {size} m at {label.box.x:.1f}, {label.box.y:.1f} {label.author}"

    rows = [
        {"conflict": k.record.id, "cause": k.cause, "ours": side(k.ours), "theirs": side(k.theirs)}
        for k in waiting
    ]
    print_rows(rows, arguments.json)


def review(arguments: Namespace) -> None:
    from engine.project.label_fields import value_of
    from engine.project.records import NOTE_COLUMN, REVIEW_COLUMN

    with open_labeler(arguments) as labeler:
        for ids, approved in ((arguments.approve, True), (arguments.send_back, False)):
            found = labeler.project.work.labels_with_ids(ids)
            if missing := set(ids) - {label.label_id for label in found}:
                raise LabelerError(f"{arguments.project}: no label has the id {min(missing)}.")
            if found:
                labeler.judge(found, approved, arguments.note)
        classes, chosen = labeler.classes(), {*arguments.approve, *arguments.send_back}
        labels = [k for k in labeler.labels() if arguments.by in (None, k.author)]
    rows = [
        {
            **{"label_id": k.label_id, "class": classes[k.class_id].name, "author": k.author},
            **{"review": value_of(k, REVIEW_COLUMN), "note": value_of(k, NOTE_COLUMN)},
        }
        for k in labels
        if not chosen or k.label_id in chosen
    ]
    print_rows(rows, arguments.json)


def export_model(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        labeler.export_model(arguments.output, arguments.force)
    say(f"Wrote the model to {arguments.output}.")


def import_model(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler, workers_at(arguments.scheduler) as workers:
        record = labeler.import_model(arguments.file, arguments.progress, workers)
        scored = counted(labeler.project.summary()["tiles_scored"], "open tile")
    finish(arguments, record, f"Scored {scored}.")
