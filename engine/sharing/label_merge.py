"""Which of two copies' labels stand.

Every change to a label is an event with an id of its own. A copy that knows all of the other's
events for a label is ahead. If each knows one that the other doesn't, they conflict.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps, same_object
from engine.project.project import Project
from engine.project.records import Edit, Label, MergeConflict, MergedPast
from engine.sharing.other_project import Translation


def same_content(a: Label | None, b: Label | None) -> bool:
    if a is None or b is None:
        return a is b
    alike = (a.scene, a.class_id, a.box, a.doubtful) == (b.scene, b.class_id, b.box, b.doubtful)
    return alike and (a.extra == b.extra or json.loads(a.extra) == json.loads(b.extra))


class LabelMerge:
    def __init__(self, ours: Project, theirs: Project, into: Translation, source: str) -> None:
        self._into, self._source = into, source
        self._ours = {label.label_id: label for label in ours.labels()}
        self._theirs = {label.label_id: label for label in theirs.labels()}
        self._our_past, self._their_past = ours.work.all_pasts(), theirs.work.all_pasts()
        self._held: dict[str, list[MergeConflict]] = {}
        for conflict in ours.work.all(MergeConflict):
            self._held.setdefault(conflict.their_id, []).append(conflict)
        self.change: list[Edit] = []
        self.added = self.changed = self.deleted = self.conflicts = self.astray = 0

    def plan(self, on_our_ground: Callable[[Label], bool]) -> list[Edit]:
        fresh = []
        for key in dict.fromkeys([*self._theirs, *self._their_past]):
            ours, theirs = self._ours.get(key), self._theirs.get(key)
            theirs = theirs and self._into.label(theirs, ours.id if ours else None)
            if ours or key in self._our_past:
                self._compare(key, ours, theirs)
            elif theirs is None:
                self._learn_past(key)
            elif on_our_ground(theirs):
                fresh.append(theirs)
            else:
                self.astray += 1
        for label, rival in zip(fresh, self._rivals(fresh), strict=True):
            if rival:
                self._hold(rival.label_id, label.label_id, label)
            else:
                self._take(label.label_id, None, label)
        return self.change

    def _compare(self, key: str, ours: Label | None, theirs: Label | None) -> None:
        our_past, their_past = self._our_past.get(key, ()), self._their_past.get(key, ())
        if ours == theirs and not their_past:
            return
        only_ours, only_theirs = _beyond(our_past, their_past), _beyond(their_past, our_past)
        if same_content(ours, theirs):
            later = ours and theirs and (theirs.time, theirs.author) > (ours.time, ours.author)
            if theirs != ours and (later if bool(only_ours) == bool(only_theirs) else only_theirs):
                self.change.append(Edit(ours, theirs))
            return self._learn_past(key)
        we_moved = _has_moved(ours, [past.label for past in only_ours[:1]])
        they_moved = _has_moved(theirs, [self._into.label(past.label) for past in only_theirs[:1]])
        if not (we_moved or they_moved):
            # Undoing a deletion is no event, so where all else is level it is the latest word.
            we_moved, they_moved = ours is not None, theirs is not None
        if we_moved and they_moved:
            self._hold(key, key, theirs)
        elif they_moved:
            self._take(key, ours, theirs)
        else:
            self._learn_past(key)

    def _take(self, key: str, ours: Label | None, theirs: Label | None) -> None:
        self.change.append(Edit(ours, theirs))
        self.added, self.deleted = self.added + (not ours), self.deleted + (not theirs)
        self.changed += bool(ours and theirs)
        self._learn_past(key)

    def _learn_past(self, key: str) -> None:
        """A conflict is over once its side is part of what we know."""
        our_past, their_past = self._our_past.get(key, []), self._their_past.get(key, [])
        if their_past:
            self.change += [Edit(None, self._into.past(k)) for k in _beyond(their_past, our_past)]
        for conflict in self._held.get(key, ()):
            known = not _beyond(conflict.their_past, [*our_past, *their_past])
            # With no event on either side, as in format 1, only a change ends it.
            if known and (conflict.our_id != key or _beyond(their_past, conflict.their_past)):
                self.change.append(Edit(conflict, None))

    def _hold(self, our_id: str, their_id: str, theirs: Label | None) -> None:
        past, held = self._their_past.get(their_id, []), self._held.get(their_id, [])
        if any(
            not _beyond(past, k.their_past)
            and (same_content(k.theirs, theirs) or _beyond(k.their_past, past))
            for k in held
        ):
            return
        self.change += [Edit(k, None) for k in held if past and not _beyond(k.their_past, past)]
        form = json.dumps(theirs and replace(theirs, id=None).to_row())
        rows = json.dumps([self._into.past(k).to_row() for k in past])
        self.change.append(
            Edit(None, MergeConflict(None, our_id, their_id, form, rows, self._source))
        )
        self.conflicts += 1

    def _rivals(self, fresh: Sequence[Label]) -> list[Label | None]:
        """For each of their new labels, one of ours on the same object that they haven't seen."""
        own = [
            k
            for key, k in self._ours.items()
            if key not in self._theirs and key not in self._their_past
        ]
        scenes, classes = (
            [np.array([getattr(k, name) for k in side], int) for side in (fresh, own)]
            for name in ("scene", "class_id")
        )
        boxes = (as_array(label.box for label in side) for side in (fresh, own))
        pairs = overlaps(*boxes, groups=(scenes[0], scenes[1]))
        pairs = pairs.where(same_object(pairs.iou, classes[0][pairs.a] == classes[1][pairs.b]))
        pairs = pairs.where(np.argsort(pairs.iou))  # so that the best is written last
        best = dict(zip(pairs.a.tolist(), pairs.b.tolist(), strict=True))
        return [own[best[k]] if k in best else None for k in range(len(fresh))]


def _beyond(past: Sequence[MergedPast], known: Sequence[MergedPast]) -> list[MergedPast]:
    """Oldest first."""
    events = {item.event for item in known}
    return sorted((item for item in past if item.event not in events), key=lambda k: k.ended_at)


def _has_moved(now: Label | None, began_as: Sequence[Label]) -> bool:
    """Changes that were all undone leave the label as it was, time and all."""
    return any(not (now and now.time == k.time and same_content(now, k)) for k in began_as)
