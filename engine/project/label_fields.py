"""A class's fields, and their values on its labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.errors import LabelerError
from engine.formats.labels.attributes import FLAGS, Field, FieldType, number_in
from engine.formats.labels.records import KNOWN_COLUMNS, columns_of
from engine.formats.table import folded
from engine.project.project import Project
from engine.project.records import (
    NOTE_COLUMN,
    RECORD_COLUMNS,
    REVIEW_COLUMN,
    Edit,
    Label,
    ObjectClass,
)

MAX_FIELDS, MAX_NAME, MAX_CHOICES, MAX_TEXT = 100, 60, 200, 10_000
LABELS_READ = 300
APPROVED, SENT_BACK = "approved", "sent back"
RESERVED = {*KNOWN_COLUMNS, *RECORD_COLUMNS, REVIEW_COLUMN, NOTE_COLUMN}
TYPES = {int: FieldType.NUMBER, float: FieldType.NUMBER, bool: FieldType.YES_NO}


def fields_of(project: Project, kind: ObjectClass, among: Sequence[Label] = ()) -> list[Field]:
    """Its own, then the columns that its labels were imported with, typed by their values."""
    extras = project.work.some_extras(kind.id or 0, LABELS_READ)
    extras += [json.loads(label.extra) for label in among[:LABELS_READ]]
    taken = RESERVED | {field.name.lower() for field in kind.fields}
    found = columns_of([], extras).items()
    others = [Field(n, TYPES.get(t, FieldType.TEXT)) for n, t in found if n.lower() not in taken]
    return [*kind.fields, *others]


def checked_fields(fields: Sequence[Field]) -> tuple[Field, ...]:
    result: dict[str, Field] = {}
    for name, kind, choices in (Field(*field) for field in fields):
        name, choices = name.strip(), (*dict.fromkeys(filter(None, map(str.strip, choices))),)
        if not 0 < len(name) <= MAX_NAME:
            raise LabelerError(f"A field needs a name of 1 to {MAX_NAME} characters.")
        if name.lower() in RESERVED or name.lower() in result:
            raise LabelerError(f"There is already a column called {name}.")
        if kind not in list(FieldType):
            raise LabelerError(f"Unknown type {kind!r}. The choices: {', '.join(FieldType)}.")
        if kind == FieldType.CHOICE and not 0 < len(choices) <= MAX_CHOICES:
            raise LabelerError(f"The field {name} needs 1 to {MAX_CHOICES} choices.")
        result[name.lower()] = Field(name, FieldType(kind), choices * (kind == FieldType.CHOICE))
    if len(result) > MAX_FIELDS:
        raise LabelerError(f"A class can have at most {MAX_FIELDS} fields.")
    return (*result.values(),)


def as_text(field: Field, value: object) -> str:
    """The value as it is stored. Nothing clears the field."""
    if not (text := "" if value is None else str(value).strip()):
        return ""
    if field.type is FieldType.NUMBER and (number := number_in(text)) is not None:
        return f"{number:.15g}"
    if field.type is FieldType.YES_NO and text.lower() in FLAGS:
        return str(FLAGS[text.lower()]).lower()
    if field.type is FieldType.TEXT and len(text) <= MAX_TEXT:
        return text
    if choice := next((k for k in field.choices if folded(k) == folded(text)), None):
        return choice
    wanted = {
        FieldType.NUMBER: "a number",
        FieldType.YES_NO: "yes or no",
        FieldType.TEXT: f"at most {MAX_TEXT:,} characters",
    }.get(field.type, f"one of {', '.join(field.choices)}")
    raise LabelerError(f"{field.name} takes {wanted}, not {text[:40]!r}.")


def value_of(label: Label, name: str) -> str:
    if label.extra == "{}":
        return ""
    return next((v for k, v in json.loads(label.extra).items() if k.lower() == name.lower()), "")


def with_values(label: Label, values: Mapping[str, str]) -> Label:
    before = json.loads(label.extra)
    spellings = {name.lower(): name for name in before}
    after = before | {spellings.get(name.lower(), name): text for name, text in values.items()}
    after = {name: text for name, text in after.items() if text}
    return label if after == before else replace(label, extra=json.dumps(after))


def moved_values(
    project: Project, kind: ObjectClass, fields: Sequence[Field], renamed: Mapping[str, str]
) -> list[Edit]:
    """For the class's labels, when its fields become these."""
    kept = {field.name.strip().lower() for field in fields}
    moves = {old: new.strip() for old, new in renamed.items() if old.lower() != new.strip().lower()}
    gone = [
        f.name for f in fields_of(project, kind) if f.name.lower() not in kept or f.name in moves
    ]

    def after(label: Label) -> Label:
        values = {new: value_of(label, old) for old, new in moves.items()}
        return with_values(with_values(label, dict.fromkeys(gone, "")), values)

    return [Edit(k, after(k)) for k in project.work.of_class(Label, kind.id)] if gone else []
