from functools import partial

from engine import rounds
from engine.study import ground, replay
from tests.samples import read_rows


def test_a_study_is_seeded_resumes_and_leaves_a_table_and_curves(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "Design", partial(replay.Design, shares=(0.02, 0.05, 0.12)))
    monkeypatch.setattr(ground, "TEST_SURVEYS", 1)
    words = "study", "--tiles", 100, "--steps", 2, "--strategies", "default,local-mi"
    rows = cli.json(*words, "-o", tmp_path / "whole")
    own, other = rows[:3], rows[3:]
    assert [row["strategy"] for row in rows] == ["default"] * 3 + ["local-mi"] * 2
    assert all(k["work"] == 5 * k["tiles"] + 2 * k["drawn"] + k["answers"] for k in rows)
    assert abs(own[-1]["work"] - other[-1]["work"]) < 40
    assert own[0]["boxes"] > 0
    assert len(read_rows(tmp_path / "whole" / "study.csv")) == len(rows)
    assert (tmp_path / "whole" / "curves.png").read_bytes().startswith(b"\x89PNG")

    run_round, calls = rounds.run_round, []

    def stopping_once(*arguments, **options):
        calls.append(run_round(*arguments, **options))
        assert calls[-1].started_from == "scratch"
        if len(calls) == 2:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(rounds, "run_round", stopping_once)
    words = (*words[:-1], "default", "-o", tmp_path / "parts")
    assert cli.attempt(*words).status == 130
    assert cli.json(*words) == own
    assert len(calls) == sum(row["boxes"] > 0 for row in own)
    assert "something other than this study" in cli.refusal(*words, "--seed", 1)


def test_a_study_on_a_project_tests_on_other_tiles_and_leaves_it_alone(cli, trained, tmp_path):
    before = cli.json("info", trained), cli.json("queue", trained)
    [row] = cli.json(
        "study", trained, "--strategies", "all-labels", "--steps", 20, "-o", tmp_path / "out"
    )
    assert 0 < row["boxes"] < before[0]["labels"]
    assert row["ap50"] > 0.2
    assert (cli.json("info", trained), cli.json("queue", trained)) == before


def test_the_stand_in_pays_for_each_answer_on_the_review_page(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "Design", partial(replay.Design, shares=(0.1, 0.4)))
    first, second = cli.json(
        "study", trained, "--strategies", "review", "--steps", 10, "-o", tmp_path / "out"
    )
    assert second["answers"] > first["answers"]
    assert second["boxes"] - first["boxes"] > second["drawn"] - first["drawn"]


def test_an_unknown_strategy_is_refused_with_the_choices(cli):
    assert "local-mi-bsas" in cli.refusal("study", "--strategies", "default,magic")
