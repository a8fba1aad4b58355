from engine import rounds
from tests.samples import read_rows


def test_a_study_is_seeded_resumes_and_leaves_a_table_and_curves(cli, tmp_path, monkeypatch):
    words = "study", "--tiles", 100, "--steps", 2, "--strategies", "default,local-mi"
    rows = cli.json(*words, "-o", tmp_path / "whole")
    own = [row for row in rows if row["strategy"] == "default"]
    assert [row["tiles"] for row in own] == [1, 2, 3, 5, 8, 11, 15, 25]
    assert [row["tiles"] for row in rows if row not in own] == [5, 8, 11, 15, 25]
    assert [row["boxes"] for row in own] == sorted(row["boxes"] for row in own)
    assert own[2]["occupied_tiles"] >= 2
    assert len(read_rows(tmp_path / "whole" / "study.csv")) == len(rows)
    assert (tmp_path / "whole" / "curves.png").read_bytes().startswith(b"\x89PNG")

    run_round, calls = rounds.run_round, []

    def stopping_once(*arguments, **options):
        calls.append(run_round(*arguments, **options))
        assert calls[-1].started_from == "scratch"
        if len(calls) == 3:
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


def test_an_unknown_strategy_is_refused_with_the_choices(cli):
    assert "local-mi-bsas" in cli.refusal("study", "--strategies", "default,magic")
