import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from engine.cli.main import main
from tests.samples import HEADER, STREET_CARS, box_line, field, write_las, write_lines, write_survey

SHARED = Path(__file__).parents[2] / "shared"
COMMAND = str(Path(sys.executable).with_name("local-labeler"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows would take the focus from each other, so one process opens them all."""
    for item in items:
        if item.path.parent.name == "window" or "killed_while_editing" in item.name:
            item.add_marker(pytest.mark.xdist_group("screen"))


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*words):
    return main([str(word) for word in words], open_window=lambda _: 0)


class CommandLine:
    def __init__(self, capsys):
        self._capsys = capsys

    def attempt(self, *words):
        self._capsys.readouterr()
        return Result(run(*words), *self._capsys.readouterr())

    def __call__(self, *words):
        result = self.attempt(*words)
        assert result.status == 0, result.err
        return result

    def json(self, *words):
        return json.loads(self(*words, "--json").out)

    def refusal(self, *words):
        """The one line that a failing command prints."""
        result = self.attempt(*words)
        assert result.status == 1
        [line] = result.err.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real surveys in ../shared")
    return SHARED


@pytest.fixture
def project(tmp_path):
    """Two open tiles of level ground, with one car that has no label yet."""
    assert run("import", tmp_path / "project", write_las(tmp_path / "field.laz", field())) == 0
    return tmp_path / "project"


@pytest.fixture
def car_csv(tmp_path):
    return write_lines(tmp_path / "car.csv", HEADER, box_line())


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Two simulated surveys with their true boxes: `seen` and `unseen`."""
    folder = tmp_path_factory.mktemp("town")
    write_survey(folder, "seen", 1, 128)
    write_survey(folder, "unseen", 2, 96)
    return folder


@pytest.fixture(scope="session")
def _trained(town):
    project = town / "trained"
    assert run("import", project, town / "seen.laz", "--scene", "seen") == 0
    assert run("import-labels", project, town / "seen.csv", "--complete") == 0
    assert run("import", project, town / "unseen.laz", "--scene", "unseen") == 0
    assert run("train", project, "--steps", 150) == 0
    return project


@pytest.fixture
def trained(_trained, tmp_path):
    """After one round on the tiles of `seen`, with the 9 tiles of `unseen` open."""
    return Path(shutil.copytree(_trained, tmp_path / "trained"))


@pytest.fixture(scope="module")
def cluster():
    """A real scheduler and two worker processes, on loopback."""
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@pytest.fixture(scope="session")
def _street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    cloud = write_las(folder / "street.laz", field(192, 32, STREET_CARS, density=4))
    assert run("import", folder / "street", cloud) == 0
    return folder / "street"


@pytest.fixture
def street(_street, tmp_path):
    """Six open tiles in a row, with the ids 1 to 6. Each holds one car, which has no label yet."""
    return Path(shutil.copytree(_street, tmp_path / "street"))


@pytest.fixture(scope="session")
def _trained_street(_street):
    folder = Path(shutil.copytree(_street, _street.with_name("trained")))
    cars = write_lines(
        folder.with_name("cars.csv"), HEADER, *(box_line(box=b) for b in STREET_CARS[:2])
    )
    assert run("import-labels", folder, cars, "--complete", "--tiles", 1, 2) == 0
    assert run("train", folder, "--steps", 80) == 0
    return folder


@pytest.fixture
def trained_street(_trained_street, tmp_path):
    """After a round on tiles 1 and 2, which proposes the car in each of the others."""
    return Path(shutil.copytree(_trained_street, tmp_path / "trained-street"))
