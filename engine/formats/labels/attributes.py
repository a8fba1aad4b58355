"""A class's typed fields. Values are kept as text, and read by their field's type."""

import json
import math
import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

FLAGS = {
    **dict.fromkeys(["", "0", "false", "no", "n"], False),
    **dict.fromkeys(["1", "true", "yes", "y"], True),
}
# Only what reads back as it was written: 007 and 1e5 may be names.
WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})\.\d{1,20}(e-\d\d)?", re.ASCII)


class FieldType(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    YES_NO = "yes-no"
    CHOICE = "choice"


class Field(NamedTuple):
    name: str
    type: FieldType = FieldType.TEXT
    choices: tuple[str, ...] = ()


@lru_cache(256)
def fields_from(text: str) -> tuple[Field, ...]:
    return tuple(Field(name, FieldType(kind), (*rest,)) for name, kind, rest in json.loads(text))


def number_in(text: str) -> float | None:
    """A decimal comma is read too, unless it could be a separator of thousands."""
    if re.fullmatch(r"\s*-?\d+,(\d{1,2}|\d{4,})\s*", text):
        text = text.replace(",", ".")
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def type_of(text: str, declared: FieldType | None = None) -> type:
    """The type in which a value can go out and lose nothing."""
    if declared is FieldType.YES_NO:
        return bool if text.lower() in FLAGS else str
    if declared in (FieldType.TEXT, FieldType.CHOICE):
        return str
    if WHOLE.fullmatch(text):
        return int
    if DECIMAL.fullmatch(text) or (declared and number_in(text) is not None):
        return float
    return bool if text.lower() in ("true", "false") else str


def common_type(a: type, b: type) -> type:
    return a if a is b else float if {a, b} == {int, float} else str


def typed(text: str, kind: type) -> object:
    if not text:
        return None
    return FLAGS[text.lower()] if kind is bool else number_in(text) if kind is float else kind(text)


def same_value(stored: str, read: str) -> bool:
    """Whether `read` is only how a typed file spells what is stored: 3.0 for 3, True for yes."""
    if read in ("True", "False"):
        return bool(stored) and FLAGS.get(stored.lower()) == (read == "True")
    return stored == read or (bool(DECIMAL.fullmatch(read)) and number_in(stored) == float(read))
