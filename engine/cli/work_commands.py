"""The commands about the analyst's work. Each imports what it needs, to start quickly."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from engine.cli.data_commands import finish, open_labeler
from engine.cli.options import scoring_from
from engine.cli.terminal import print_rows, say
from engine.errors import LabelerError
from engine.progress import counted

if TYPE_CHECKING:
    from engine.labeler import Labeler
    from engine.project.records import Tile

AUTO = "auto"
HEADINGS = {"yes": True, "no": False, AUTO: None}


def import_labels(arguments: Namespace) -> None:
    from engine.formats.labels.driver import ReadOptions
    from engine.project.label_import import Completion

    if arguments.undo == bool(arguments.paths):
        raise LabelerError("Give either the files to import, or --undo.")
    completion = Completion(
        arguments.tiles, arguments.within, arguments.classes, hold_out=arguments.hold_out
    )
    if completion != Completion() and not arguments.complete:
        raise LabelerError("--tiles, --within, --classes and --hold-out need --complete.")
    options = ReadOptions(
        arguments.format, arguments.layer, arguments.class_field, arguments.class_name
    )
    with open_labeler(arguments) as labeler:
        if arguments.undo:
            return say(labeler.undo_import())
        report = labeler.import_labels(
            arguments.paths, completion if arguments.complete else None, options, arguments.progress
        )
    finish(arguments, *(f"warning: {line}" for line in report.warnings), report)
    if report.id and (arguments.complete or report.updated):
        say("To take this back, run import-labels with --undo.")


def queue(arguments: Namespace) -> None:
    from dataclasses import replace

    with open_labeler(arguments) as labeler:
        scoring = scoring_from(labeler.project, arguments)
        if arguments.keep:
            labeler.store_settings(replace(labeler.project.settings(), scoring=scoring))
            labeler.rerank()
        if not _print_tiles(labeler, labeler.queue(scoring), arguments):
            say("No tile is open.")


def check(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        if arguments.draw is None:
            tiles = [tile for tile in labeler.tiles() if tile.is_check]
        else:
            tiles = labeler.draw_check_tiles(arguments.draw, arguments.seed)
            if len(tiles) < arguments.draw:
                say(
                    f"warning: drew {counted(len(tiles), 'check tile')}. The other tiles are "
                    "check tiles already, are not open, or are known to a model."
                )
        _print_tiles(labeler, tiles, arguments)


def classes(arguments: Namespace) -> None:
    fields: dict[str, Any] = {}
    if arguments.rename is not None:
        fields["name"] = arguments.rename
    if arguments.heading:
        fields["has_heading"] = HEADINGS[arguments.heading]
    if arguments.stands_on:
        fields["stands_on"] = None if arguments.stands_on == AUTO else arguments.stands_on
    for option, kind, unset in (("threshold", float, AUTO), ("las_code", int, "none")):
        if (given := getattr(arguments, option)) is not None:
            try:
                fields[option] = None if given.lower() == unset else kind(given)
            except ValueError as error:
                raise LabelerError(f"{given!r} is neither a number nor {unset}.") from error
    name = arguments.name
    if (name is None) == bool(fields or arguments.add or arguments.merge_into):
        raise LabelerError("Give a class's name and what to do with it, or neither.")
    with open_labeler(arguments) as labeler:
        if name is not None:
            with labeler.step("change a class"):
                key = labeler.add_class(name) if arguments.add else labeler.project.class_id(name)
                labeler.change_class(key, **fields)
                if arguments.merge_into:
                    labeler.merge_class(key, arguments.merge_into)
        counts, profiles = labeler.project.class_counts(), labeler.project.profiles()
        rows = [
            {
                "class": item.name,
                "labels": counts[key],
                **dict(
                    zip(
                        ("length", "width", "height"), profiles[key].size or [None] * 3, strict=True
                    )
                ),
                "heading": profiles[key].has_heading,
                "stands_on": profiles[key].stands_on,
                "threshold": item.threshold,
                "las_code": item.las_code,
            }
            for key, item in labeler.classes().items()
        ]
    print_rows(rows, arguments.json)


def area(arguments: Namespace) -> None:
    import shapely

    if arguments.file and arguments.clear:
        raise LabelerError("Give either a file of polygons, or --clear.")
    with open_labeler(arguments) as labeler:
        if arguments.file or arguments.clear:
            labeler.set_area(arguments.file)
        regions, tiles = labeler.area(), labeler.tiles()
    say(f"The area holds {sum(not t.outside for t in tiles):,} of {counted(len(tiles), 'tile')}.")
    rows = [{"name": k.name, "hectares": shapely.from_wkt(k.outline).area / 1e4} for k in regions]
    print_rows(rows, arguments.json)


def backups(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        found = labeler.backups()
        if arguments.restore is None:
            rows = [
                {
                    "backup": k,
                    "made": item.made.isoformat(timespec="seconds"),
                    "labels": item.labels,
                }
                for k, item in enumerate(found, 1)
            ]
            return print_rows(rows, arguments.json)
        if not 0 < arguments.restore <= len(found):
            raise LabelerError(f"{arguments.project}: there is no backup {arguments.restore}.")
        labeler.restore_backup(chosen := found[arguments.restore - 1])
    say(f"Restored {counted(chosen.labels, 'label')}. What they replaced is now backup 1.")


def _print_tiles(labeler: "Labeler", tiles: Sequence["Tile"], arguments: Namespace) -> bool:
    """Whether there were any."""
    from engine.project.records import CheckTile
    from engine.selection.queue import reason

    project, size = labeler.project, labeler.project.tile_size
    scenes, names = project.scene_names(), {k: c.name for k, c in labeler.classes().items()}
    chances = {item.id: item.chance for item in project.work.all(CheckTile)}
    rows = [
        {
            "tile": tile.id,
            "score": tile.score or 0.0,
            "scored": tile.score is not None,
            "reason": reason(tile).text,
            "scene": scenes[tile.scene],
            "x_m": (tile.cell[0] + 0.5) * size,
            "y_m": (tile.cell[1] + 0.5) * size,
            "points": tile.points,
            "check": tile.is_check,
        }
        for tile in tiles
    ]
    if arguments.json:
        for row, tile, bounds in zip(rows, tiles, labeler.bounds(tiles), strict=True):
            done_for = [names[key] for key in sorted(tile.done_for) if key in names]
            row |= {"bounds": bounds, "state": tile.state, "done_for": done_for}
            row |= {"trained": tile.trained, "chance": chances.get(tile.id)}
    print_rows(rows, arguments.json)
    return bool(rows)
