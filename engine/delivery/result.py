"""The state of a job: the boxes that would be handed over, and how far to trust them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from engine.cluster import Workers
from engine.delivery import findings
from engine.delivery.counts import ClassCount
from engine.delivery.findings import Boxes
from engine.detection import checked
from engine.evaluation.thresholds import operating_points
from engine.evaluation.trial import make_trial
from engine.journal import Journal
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project import check_tiles
from engine.project.project import Project
from engine.project.records import Proposal, Region
from engine.project.regions import AreaOfInterest
from engine.settings import Detecting
from engine.uncertainty.merging import Merged

SAMPLES_ACROSS = 3  # of a tile, to tell how much of it lies in a region


class Result:
    """It is read from the project once, and can then be asked about any thresholds."""

    def __init__(self, project: Project, regions: Sequence[Region]) -> None:
        with project.transaction(write=False):
            self.record, self.classes = project.current_round(), project.classes()
            tiles, labels = project.tiles(), project.labels()
            self._answered = Boxes.of([k for k in project.work.all(Proposal) if k.answer])
        self.area, self._size = AreaOfInterest(regions), project.tile_size
        places = np.array([(tile.scene, *tile.cell) for tile in tiles], int).reshape(-1, 3)
        touched = self.area.touches(places, self._size)
        self.tiles, self._places = (
            [t for t, k in zip(tiles, touched, strict=True) if k],
            places[touched],
        )
        self._all_labels, self._said = labels, Boxes.of(labels)
        inside = self.area.holds(self._said.scenes, self._said.boxes)
        self.labels = [label for label, kept in zip(labels, inside, strict=True) if kept]
        self.sure = Boxes.of([label for label in self.labels if not label.doubtful])
        self.raw = self.found = Boxes.of([])
        self._basis = self.record and self.record.model_file, project.clouds.revision()
        self._searched: set[int] = set()

    def run_model(
        self,
        project: Project,
        progress: Progress,
        workers: Workers,
        journal: Journal | None = None,
        earlier: "Result | None" = None,
    ) -> None:
        """The network isn't run again on ground that an `earlier` result has searched."""
        if self.record:
            predictor = Predictor(project, self.record, progress, workers)
            self.checks, self.trial = checked(predictor, Detecting(), self.tiles)
            known = frozenset(self.record.class_ids) & self.classes.keys()
            wanted = [tile for tile in self.tiles if not known <= tile.done_for]
            self._searched = {tile.id for tile in wanted}
            if earlier and earlier._basis == self._basis and earlier._searched >= self._searched:
                self.raw, self._searched = earlier.raw, earlier._searched
            else:
                self.raw = findings.find(predictor, wanted, journal)
        else:
            self.checks = [tile for tile in self.tiles if tile.is_check and tile.is_finished]
            trial = make_trial(Merged.join([], 1), [], self.checks, self._all_labels, self._size)
            self.trial = trial._replace(weights=check_tiles.weights(project, self.checks))
        self.points = operating_points(self.trial, self.classes)
        self._keep_open()

    def thresholds(self) -> dict[int, float]:
        return {key: self.points[key].threshold(kind) for key, kind in self.classes.items()}

    def delivered(self) -> Boxes:
        """The model's boxes, with their chances for scores."""
        return self.found.where(self._over_threshold())

    def visible(self) -> Boxes:
        """Those that the analyst may see: a check tile is labelled without the model's boxes."""
        blind = np.array([tile.is_check for tile in self.tiles], bool)[self._owners]
        return self.found.where(self._over_threshold() & ~blind)

    def summary(self) -> dict[str, Any]:
        thresholds, learned = self.thresholds(), self.record.class_ids if self.record else []
        classes = self._counts(slice(None), slice(None), self._shares(slice(None)))
        for key, kind in self.classes.items():
            quality = self.points[key].precision_and_recall(thresholds[key])
            values = (thresholds[key], *quality) if key in learned else (None,) * 3
            classes[kind.name] |= zip(("threshold", "precision", "recall"), values, strict=True)
        result = {"classes": classes, "check_tiles": len(self.checks)}
        return result | ({"areas": dict(self._by_region())} if self.area.regions else {})

    def tiles_needed(self, margin: float) -> int | None:
        """About how many more check tiles would bring every count within that share of itself."""
        rows, needs = self.summary()["classes"], []
        for key, kind in self.classes.items():
            row = rows[kind.name]
            if row["count"] is not None:
                needs.append(
                    self.counts[key].tiles_needed(row["count"], row["low"], row["high"], margin)
                )
        return max(needs, default=None)

    def _over_threshold(self) -> np.ndarray:
        cuts = np.ones(max(self.classes, default=0) + 1)
        cuts[list(self.classes)] = list(self.thresholds().values())
        return self.found.scores >= cuts[self.found.class_ids]

    def _keep_open(self) -> None:
        raw = self.raw
        owners = findings.owners(raw, self.tiles, self._size)
        undone = {
            key: np.array([key not in t.done_for for t in self.tiles], bool) for key in self.classes
        }
        kept = np.zeros(len(owners), bool)
        for key in self.classes:
            own = (raw.class_ids == key) & (owners >= 0)
            kept[own] = undone[key][owners[own]]
        kept[kept] = findings.unanswered(raw.where(kept), self._said, self._answered)
        kept &= self.area.holds(raw.scenes, raw.boxes)
        found, self._owners = raw.where(kept), owners[kept]
        self._raw_scores, self.counts = found.scores.copy(), {}
        # A sliver at the survey's edge hides fewer objects than a whole tile.
        points = np.array([tile.points for tile in self.tiles], float)
        usual = float(np.median(points)) if len(points) else 1.0
        self._sizes = (points / usual).clip(max=1)
        steps = (np.indices((SAMPLES_ACROSS,) * 2).reshape(2, -1).T + 0.5) / SAMPLES_ACROSS
        self._samples = ((self._places[:, None, 1:] + steps) * self._size).reshape(-1, 2)
        self._sample_scenes = np.repeat(self._places[:, 0], len(steps))
        self._inside = self.area.holds(self._sample_scenes, self._samples)
        shares = self._shares(slice(None))
        check_sizes = np.array([min(tile.points / usual, 1) for tile in self.checks])
        for key in self.classes:
            own = found.class_ids == key
            found.scores[own] = self.points[key].calibration.chances(found.scores[own])
            self.counts[key] = ClassCount(
                key,
                self._raw_scores[own],
                undone[key],
                shares,
                self.trial,
                self.checks,
                check_sizes,
            )
        self.found = found

    def _shares(self, samples: np.ndarray | slice) -> np.ndarray:
        """How much of each tile these samples stand for, in whole tiles."""
        rows = np.arange(len(self._samples))[samples]
        owners = rows[self._inside[rows]] // SAMPLES_ACROSS**2
        return np.bincount(owners, minlength=len(self.tiles)) * self._sizes / SAMPLES_ACROSS**2

    def _counts(
        self, labels: np.ndarray | slice, found: np.ndarray | slice, shares: np.ndarray
    ) -> dict[str, dict[str, Any]]:
        ids, over, result = self.found.class_ids[found], self._over_threshold()[found], {}
        for key, kind in self.classes.items():
            labelled, own = int(np.count_nonzero(self.sure.class_ids[labels] == key)), ids == key
            rest = self.counts[key].unlabelled(
                self._raw_scores[found][own], self._owners[found][own], shares
            )
            totals = [round(labelled + part) for part in rest] if rest else [None] * 3
            result[kind.name] = {
                "labelled": labelled,
                "detected": int(np.count_nonzero(over & own)),
                **dict(zip(("count", "low", "high"), totals, strict=True)),
            }
        return result

    def _by_region(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for (name, labels), (_, found), (_, samples) in zip(
            self.area.members(self.sure.scenes, self.sure.boxes),
            self.area.members(self.found.scenes, self.found.boxes),
            self.area.members(self._sample_scenes, self._samples),
            strict=True,
        ):
            yield name, self._counts(labels, found, self._shares(samples))
