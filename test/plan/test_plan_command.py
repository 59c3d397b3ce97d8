import json
import re
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from tandem.cli.planning.commands import app
from tandem.errors import TandemError

LISTEN_THEN_OPEN = {
    "start": 0,
    "nodes": [
        {"action": "listen", "next": {"hear-left": 1, "hear-right": 2}},
        {"action": "open-right", "next": {}},
        {"action": "open-left"},
    ],
}


@pytest.fixture
def plan(tmp_path, monkeypatch, tiger_text):
    monkeypatch.chdir(tmp_path)
    Path("tiger.dpomdp").write_text(tiger_text)

    def run(command):
        result = CliRunner().invoke(app, [*command.split(), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout.splitlines()[-1]) | {"text": result.output}

    return run


def test_solve_then_eval_keep_the_horizon_and_discount(plan):
    solved = plan("solve tiger.dpomdp --horizon 3 --discount 0.9 --target 3.6 --out new/p.json")
    scored = plan("eval tiger.dpomdp new/p.json")
    assert solved["value"] == scored["value"] == pytest.approx(3.644558)
    assert "3.644558 at discount 0.9 (exact)" in scored["text"]
    assert scored["sampled"]["mean"] == pytest.approx(3.644558, abs=0.3)
    assert scored["upper_bound"] == pytest.approx(-2 + 0.9 * 20 + 0.81 * 20)
    assert plan("eval tiger.dpomdp new/p.json --discount 1")["value"] == pytest.approx(5.1908125)


def test_a_policy_written_by_hand(plan):
    Path("p.json").write_text(json.dumps({"agents": [LISTEN_THEN_OPEN] * 2}), "utf-8-sig")
    expected = -2 + 0.7225 * 20 - 0.255 * 100 - 0.0225 * 50
    assert plan("eval tiger.dpomdp p.json")["value"] == pytest.approx(expected)
    with pytest.raises(TandemError, match="node 1 of agent 1 has no 'hear-left'"):
        plan("eval tiger.dpomdp p.json --horizon 3")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (('"listen"', '"lisen"'), "did you mean 'listen'"),
        (('"hear-right": 2', '"hear-right": 3'), "there is no node 3"),
        (('"hear-right"', '"hear-left"'), "given twice"),
        (('"start": 0', '"start": true'), "give a whole number"),
        (('{"agents"', '{"version": 3, "agents"'), "version"),
        (("]}]}", "]}"), "not a valid JSON"),
    ],
)
def test_a_faulty_policy_is_refused(plan, damage, cause):
    Path("p.json").write_text(json.dumps({"agents": [LISTEN_THEN_OPEN] * 2}).replace(*damage))
    with pytest.raises(TandemError, match=f"^p.json: .*{cause}"):
        plan("eval tiger.dpomdp p.json")


def test_a_policy_for_another_model_is_refused(plan):
    value = plan("solve meet --noise 0 --horizon 6 --out p.json")["value"]
    plan("export meet --noise 0 --out meet.dpomdp.gz")
    assert plan("eval meet.dpomdp.gz p.json")["value"] == value == 4
    with pytest.raises(TandemError, match="made for another model"):
        plan("eval meet p.json")
    assert 0 < plan("eval meet p.json --transfer")["value"] < 4
    with pytest.raises(TandemError, match="is not an action"):
        plan("eval push p.json --transfer")


def test_a_large_grid_says_that_its_value_is_sampled(plan):
    result = plan(
        "solve meet --size 10x10 --robots 3 --horizon 30 --solver es --runs 1 --generations 20 "
        "--episodes 500 --out p.json"
    )
    assert (result["exact"], result["upper_bound"]) == (False, None)
    assert re.search(r"\(sampled, .*\n.*95% interval .* over 500 episodes", result["text"])


@pytest.mark.parametrize("problem", ["meet --map room.txt --blocked 1,1", "push"])
def test_pictures_show_each_robot_in_its_colour(plan, problem):
    Path("room.txt").write_text("1.#\n...\n..2\n")
    plan(f"solve {problem} --horizon 6 --target 0.5 --out p.json --pictures seen")
    colours = {colour for _, colour in Image.open("seen/arrows.png").getcolors(10**6)}
    assert {(31, 119, 180, 255), (255, 127, 14, 255)} <= colours
    assert Image.open("seen/value.png").width > 500


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("meat", "did you mean 'meet'"),
        ("meet --horizon 0", "give 1 to 10,000 steps"),
        ("meet --discount 1.5", "from 0 to 1"),
        ("meet --horizon long", "a whole number, or inf"),
        ("meet --horizon inf", "needs one of at most 0.999"),
        ("meet --repeatable --threads 2", "has one thread"),
        ("firefighting --noise 0", "only --robots does"),
        ("meet --seconds 0", "above 0"),
        ("meet --size big", "as in 4x3"),
        ("meet --runs 3", "add --solver es"),
        (
            "meet --size 10x10 --robots 3 --solver graph",
            "too large to tabulate.*leave out --solver",
        ),
        ("tiger.dpomdp --noise 0", "grid settings do not apply"),
        ("tiger.dpomdp --out tiger.dpomdp", "would overwrite"),
        ("meet --out tiger.dpomdp/p.json", "cannot write"),
    ],
)
def test_bad_options_are_refused_before_the_search(plan, options, cause):
    with pytest.raises(TandemError, match=cause):
        plan(f"solve --horizon 3 --out p.json {options}")
    assert not Path("p.json").exists()


def test_an_endless_policy_is_scored_as_it_was_solved(plan):
    solved = plan("solve tiger.dpomdp --horizon inf --discount 0.9 --target 13.4 --out p.json")
    scored = plan("eval tiger.dpomdp p.json --pictures seen")
    assert (scored["horizon"], scored["value"]) == (None, solved["value"])
    assert scored["sampled"]["mean"] == pytest.approx(solved["value"], abs=2)
    assert plan("eval tiger.dpomdp p.json --horizon 1")["value"] == -2
    assert {path.stem for path in Path("seen").iterdir()} == {"episode", "graph-1", "graph-2"}


def test_an_endless_policy_is_drawn_on_its_grid(plan):
    stay = {"nodes": [{"action": "stay"}], "otherwise": {"c0r0": 0, "c1r0": 0}}
    Path("p.json").write_text(json.dumps({"discount": 0.5, "agents": [stay] * 2}))
    plan("eval meet p.json --size 2x1 --episodes 2 --pictures seen")
    assert Path("seen/arrows.png").exists()


def test_a_proof_is_reported(plan):
    result = plan("solve tiger.dpomdp --horizon 4 --repeatable --out p.json")
    assert (result["optimal"], result["gap"]) == (True, pytest.approx(0, abs=1e-9))
    assert "the policy is optimal" in result["text"]
    assert "a gap of" in plan("eval tiger.dpomdp p.json")["text"]


def test_a_large_team_needs_no_options(plan):
    result = plan(
        "solve firefighting --robots 200 --horizon 2 --seconds 0.2 --episodes 50 --out p.json"
    )
    assert (result["solver"], len(result["nodes"]), result["optimal"]) == ("gradient", 200, False)


def test_the_last_line_sets_a_policy_beside_the_baselines(plan):
    Path("rule.py").write_text("def listen(observation):\n    return 'listen'\n")
    result = plan("eval tiger.dpomdp rule.py:listen --horizon 3 --episodes 100")
    assert (result["value"], result["beats_baselines"]) == (-6, False)
    assert result["baselines"]["nothing"] == -6 > result["baselines"]["random"]
    assert result["verdict"].startswith("This policy is no better than always action listen")
    result = plan("solve tiger.dpomdp --horizon 3 --target 5 --episodes 100 --out p.json")
    assert result["beats_baselines"]
    result = plan("solve search --size 20x20 --horizon 2 --seconds 0.2 --out p.json")
    assert result["verdict"].startswith("The solver found nothing better than")


def test_a_patrol_names_the_posts_that_it_leaves_out(plan):
    Path("hall.txt").write_text("?12?" + "." * 120 + "?")
    options = "--solver gradient --seconds 0.1 --repeatable --episodes 10 --out p.json"
    result = plan(f"solve patrol --map hall.txt --horizon inf {options}")
    assert result["unvisited"] == ["c124r0"]
    assert "left out     c124r0" in result["text"]
