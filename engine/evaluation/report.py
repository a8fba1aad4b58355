"""All the measures of one trial, as `evaluate` prints them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.evaluation.average_precision import Truth, judge
from engine.evaluation.pdq import pdq
from engine.evaluation.trial import Trial
from engine.progress import counted

WORKING_SCORE = 0.5  # PDQ counts the detections from here up
FLOORS = (0.02, 0.04, 0.07, 0.11, 0.17, 0.25)
FITTING_BOXES = 300
VIEWS = {"3d": False, "top": True}


def report(
    trial: Trial, names: Mapping[int, str], passes: int, cuts: Mapping[int, float]
) -> dict[str, Any]:
    """By a class's id: its name, and the least score that counts for precision and recall."""
    truth, found, weights = trial.truth, trial.found, trial.box_weights()
    weighted = np.bincount(truth.classes, weights[1] * ~truth.doubtful)
    totals = np.bincount(truth.classes[~truth.doubtful])
    rows: dict[int, dict[str, Any]] = {
        index: {"class": names[trial.class_ids[index]], "boxes": int(totals[index])}
        for index in np.flatnonzero(totals).tolist()
    }
    result: dict[str, Any] = {"boxes": trial.boxes, "classes": list(rows.values())}
    for view, from_top in VIEWS.items():
        verdicts = judge(truth, found, from_top=from_top)
        result[f"ap50_{view}"] = verdicts.mean(truth, weights)
        for index, value in verdicts.average_precisions(truth, weights).items():
            own = verdicts.judged & (found.classes == index)
            kept = weights[0] * own * (found.scores >= cuts[trial.class_ids[index]])
            rows[index] |= {
                f"ap50_{view}": value,
                f"precision_{view}": float(kept @ verdicts.hit / (kept.sum() or 1)),
                f"recall_{view}": float(kept @ verdicts.hit / weighted[index]),
            }
        result[f"pdq_{view}"] = _cross_fitted_pdq(trial, passes, from_top)
    return result


def _cross_fitted_pdq(trial: Trial, passes: int, from_top: bool) -> dict[str, Any]:
    """Each half of the tiles is judged with the floor that suits the other half best."""
    kept = (trial.found.members >= min(2, passes)) & (
        trial.found.probabilities[:, :-1].max(axis=1) >= WORKING_SCORE
    )
    found, halves, fitted = trial.found[kept], trial.found_tiles[kept] % 2, []
    for half in (0, 1):
        other = found[np.flatnonzero(halves != half)[:: len(found) // (2 * FITTING_BOXES) + 1]]
        truth = Truth(*(column[trial.truth_tiles % 2 != half] for column in trial.truth))
        scores = [pdq(truth, other, np.full(len(other), floor), from_top).pdq for floor in FLOORS]
        fitted.append(FLOORS[int(np.argmax(scores))] if any(scores) else FLOORS[2])
    return pdq(trial.truth, found, np.array(fitted)[halves], from_top)._asdict() | {
        "floors": fitted
    }


def ground_of(result: Mapping[str, Any]) -> str:
    """What the figures were measured on."""
    boxes, tiles = counted(result["boxes"], "box", "boxes"), result["tiles"]
    if result["held_out"]:
        return f"Round {result['round']}, on {boxes} in {counted(tiles, 'check tile')}."
    return (
        f"Round {result['round']}, on {boxes} in {counted(tiles, 'done tile')}. No check tile "
        "holds a box, so these are not held out: where the model trained on them, it is flattered."
    )


def as_tables(result: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """One of AP, precision and recall by class, and one of PDQ by view."""
    means = {key: result.get(key) for key in result["classes"][0]} | {"class": "(mean)"}
    qualities = [{"view": view, **result[f"pdq_{view}"]} for view in VIEWS]
    return [
        [
            {k: round(v, 3) if isinstance(v, float) else v for k, v in row.items() if k != "floors"}
            for row in table
        ]
        for table in ([*result["classes"], means], qualities)
    ]
