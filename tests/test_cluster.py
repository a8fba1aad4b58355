"""With a real scheduler and two worker processes, on loopback."""

import os
import signal
import socket
from functools import partial

import numpy as np
import pytest

from engine.cli.terminal import TerminalProgress
from engine.study import replay
from tests.samples import boxes_in


def test_results_equal_the_local_ones_though_a_worker_is_killed(
    cli, trained, cluster, tmp_path, monkeypatch
):
    cli("detect", trained, "-o", tmp_path / "here.csv")
    advance, victims = TerminalProgress.advance, [next(iter(cluster.workers.values())).pid]

    def kill_midway(progress, stage, fraction):
        if stage == "Detecting" and fraction > 0 and victims:
            os.kill(victims.pop(), signal.SIGKILL)
        advance(progress, stage, fraction)

    monkeypatch.setattr(TerminalProgress, "advance", kill_midway)
    cli("detect", trained, "-o", tmp_path / "there.csv", "--scheduler", cluster.scheduler_address)
    assert not victims
    np.testing.assert_allclose(
        boxes_in(tmp_path / "there.csv"), boxes_in(tmp_path / "here.csv"), atol=1e-4, rtol=0
    )


def test_a_round_scores_on_the_cluster_as_it_does_here(cli, trained, cluster):
    queues = []
    for where in ([], ["--scheduler", cluster.scheduler_address]):
        cli("train", trained, "--fresh", "--steps", 5, "--metric", "local-mi", *where)
        queues.append({row["tile"]: row["score"] for row in cli.json("queue", trained)})
    assert queues[1] == pytest.approx(queues[0], abs=1e-4)
    assert max(queues[0].values()) > 0


def test_an_unreachable_scheduler_is_named_before_any_training(cli, trained, monkeypatch):
    monkeypatch.setattr("engine.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"{address}: no Dask scheduler" in cli.refusal(
            "train", trained, "--scheduler", address
        )
    assert cli.json("info", trained)["rounds"] == 1


def test_a_study_on_the_cluster_equals_one_here(cli, trained, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "Design", partial(replay.Design, shares=(0.15, 0.3)))
    words = "study", trained, "--steps", 3, "--strategies", "local-mi", "-o"
    here = cli.json(*words, tmp_path / "here")
    there = cli.json(*words, tmp_path / "there", "--scheduler", cluster.scheduler_address)
    assert there == [pytest.approx(row, abs=1e-4) for row in here]
    assert max(row["ap50"] for row in here) > 0
