"""Each class's profile and count of labels, which follow from its labels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from engine.errors import LabelerError
from engine.geometry.box import Box
from engine.geometry.profile import Profile, Size, Support, profile_of
from engine.project.database import Database
from engine.project.records import ObjectClass
from engine.project.tables.schema import SAMPLE_RANK
from engine.survey.scene import Scene

SAMPLE, SMALL_SAMPLE = 500, 40
GROUND_SAMPLE = 9  # each needs its tile's terrain


class ProfileTable:
    def __init__(self, db: Database, scenes: Callable[[], Mapping[int, Scene]]) -> None:
        self._db, self._scenes = db, scenes

    def all(self) -> dict[int, Profile]:
        rows = self._db.rows(
            "SELECT id, has_heading, stands_on, length, width, height FROM profiles"
        )
        return {
            key: Profile(size[0] and Size(*size), bool(has_heading), Support(stands_on))
            for key, has_heading, stands_on, *size in rows
        }

    def counts(self) -> dict[int, int]:
        return dict(self._db.rows("SELECT id, labels FROM profiles"))

    def sample(self, class_id: int) -> list[tuple[Scene, Box]]:
        """A few of the class's boxes, fairly chosen."""
        scenes = self._scenes()
        return [(scenes[row[0]], Box(*row[2:])) for row in self._sample(class_id, SMALL_SAMPLE)]

    def refresh(self, kind: ObjectClass, added: int) -> None:
        """After the class or its labels have changed. It has `added` labels more than before."""
        profile = self._suggested(kind)
        self._db.rows(
            "INSERT OR REPLACE INTO profiles VALUES"
            " (?1, ?2 + coalesce((SELECT labels FROM profiles WHERE id = ?1), 0), ?, ?, ?, ?, ?)",
            *(kind.id, added, *(profile.size or [None] * 3)),
            profile.has_heading if kind.has_heading is None else kind.has_heading,
            kind.stands_on or profile.stands_on,
        )

    def _suggested(self, kind: ObjectClass) -> Profile:
        if not (rows := self._sample(kind.id or 0, SAMPLE)):
            return Profile()
        clearance = 0.0
        with suppress(LabelerError):  # damaged terrain must not stand in the way of an edit
            scenes = self._scenes()
            few = [(scenes[scene], Box(*box)) for scene, _, *box in rows[:GROUND_SAMPLE]]
            clearance = float(np.median([scene.clearance(box) for scene, box in few]))
        table = np.array(rows)
        return profile_of(table[:, 2:], clearance, own=table[:, 1] > 0)

    def _sample(self, class_id: int, most: int) -> list[Any]:
        return self._db.rows(
            f"SELECT scene, origin NOT LIKE 'accepted%', {', '.join(Box._fields)} FROM labels"
            f" WHERE class_id = ? AND doubtful = 0 ORDER BY {SAMPLE_RANK} DESC LIMIT {most}",
            class_id,
        )
