import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from engine.api import LabelerError, match, score_tiles
from tests.samples import read_rows

ROOT = Path(__file__).parents[1]
SURE = [0.9, 0.1]
NOTHING = ([], [])


def test_2d_boxes_are_matched_and_scored_without_a_third_dimension():
    steady = [([[0, 0, 40, 20]], [SURE])] * 2
    shifted = [([[0, 0, 40, 20]], [SURE]), ([[900, 0, 910, 10], [2, 0, 42, 20]], [SURE, SURE])]
    assert match(shifted).tolist() == [[0, 1], [-1, 0], [0, 1]]
    assert match(shifted, matching="bsas").tolist() == [[0, 1], [-1, 0]]
    scores = score_tiles([steady, shifted, [NOTHING] * 2], "variance")
    assert scores == pytest.approx([0, 1 + (25 + 25) + 1, 0])


def test_3d_boxes_and_options():
    flicker = [([[0, 0, 0, 4, 2, 2, 0], [9, 0, 0, 2, 2, 2, 0]], [SURE, SURE]), NOTHING]
    totals = [
        score_tiles([flicker], "variance", aggregate=how)[0] for how in ("sum", "mean", "max")
    ]
    assert totals == pytest.approx([9, 4.5, 6])
    assert score_tiles([flicker], variance_weight=3) == pytest.approx([4])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (([[5, 5, 0, 0]], [SURE]), "above 0"),
        (([[0, 0, 1]], [SURE]), "shape"),
        (([[0, 0, 1, 1]], np.ones((1, 2))), "add up"),
    ],
)
def test_bad_input_names_its_tile_and_pass(bad, cause):
    with pytest.raises(LabelerError, match=f"Tile 0, pass 1.*{cause}"):
        score_tiles([[NOTHING, bad]])


def test_it_needs_neither_torch_nor_qt():
    code = "import sys, engine.api; sys.exit(bool({'torch', 'PySide6'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.filterwarnings("ignore:.*no coordinate system")
def test_the_manuals_example_runs(cli, trained_street, monkeypatch):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    monkeypatch.chdir(trained_street.parent)
    trained_street.rename("survey")
    exec(manual.split("```python\n")[1].split("```")[0], {})
    assert cli.json("info", "survey")["rounds"] == 2
    assert [row["label_origin"] for row in read_rows(Path("labels.csv"))][2:] == [
        "accepted from round 2"
    ] * 3


def test_sql_stays_in_the_modules_that_own_tables():
    statement = re.compile(r"""["'](SELECT|INSERT|UPDATE|DELETE FROM|PRAGMA|CREATE|ALTER) """)
    sources = [*(ROOT / "engine").rglob("*.py"), *(ROOT / "local_gui").rglob("*.py")]
    speaking = {
        p.stem
        for p in sources
        if p.parent.name != "tables" and statement.search(p.read_text("utf-8"))
    }
    assert speaking == {"database", "project_file", "boxes_by_tile"}
