"""Follow scenarios with a trail, a map or obstacles."""

from pathlib import Path

import pytest

from scenario_support import nodes_of, run_nodes
from tandem.errors import TandemError

SIMULATED = {"backend": "external", "simulated": True, "robot": "turtlebot4"}
REAL = {"backend": "external", "robot": "turtlebot4"}


def with_follower(**keys):
    return {"robots": [{"name": "leader"}, {"name": "follower", **keys}]}


@pytest.mark.parametrize(
    ("scenario", "changes", "keep"),
    [
        ("follow", {"robot": "turtlebot4"}, "place"),
        ("follow", SIMULATED, "place"),
        ("follow", SIMULATED | {"keep": "trail"}, "trail"),
        ("follow", REAL, "trail"),
        ("follow", REAL | with_follower(lidar=False), "place"),
        ("follow", REAL | with_follower(angle_deg=10), "place"),
        ("follow", REAL | with_follower(keep="place"), "place"),
        ("indoors", {}, "trail"),
    ],
)
def test_the_trail_is_the_default_in_line_and_indoors(monkeypatch, scenario, changes, keep):
    monkeypatch.setattr("tandem.scenarios.follow.resolved.check_fit_for_hardware", lambda _: None)
    specs = [spec for spec in nodes_of(scenario, changes) if spec.executable == "follow_policy"]
    assert {spec.parameters["keep"] for spec in specs} == {keep}


@pytest.mark.parametrize(
    ("scenario", "changes", "cause"),
    [
        ("vee", {"keep": "trail"}, "left is not always straight behind.*`keep: place`"),
        ("indoors", {"course": {"waypoints": [[0.5, 7.5], [3, 7.5]]}}, "first would start at"),
        ("follow", {"map": "floor.yaml"}, "on a map the leader needs course.waypoints"),
    ],
)
def test_what_cannot_work_is_refused_before_it_starts(scenario, changes, cause):
    with pytest.raises(TandemError, match=cause):
        nodes_of(scenario, changes)


def at_a_corner(**follower):
    course = {"waypoints": [[5.5, 11.2], [5.5, 11.5], [9, 11.5]], "pace": {"speed": 0.2}}
    changes = {"backend": "kinematic", "seconds": 11, "course": course, "obstacles": []}
    return run_nodes(nodes_of("indoors", changes | with_follower(gap=1.0, **follower)))


def test_a_follower_keeps_to_the_trail_round_a_corner_and_the_report_says_how_well():
    result = at_a_corner()
    assert result["success"]
    assert result["paths"]["follower"][-1][0] > 6
    assert result["trail_error_mm"] < 80
    assert (result["wall_contacts"], result["least_wall_gap_mm"] > 200) == (0, True)
    assert 0 < result["acceleration"] < 0.3
    assert f"<td>{result['least_wall_gap_mm']:.0f}</td>" in Path(result["report"]).read_text()


def test_a_contact_with_a_wall_is_no_success():
    course = {"waypoints": [[5.5, 11.7], [5.5, 13]], "pace": {"speed": 0.2}}
    robots = [{"name": "leader", "lidar": False}, {"name": "follower"}]
    changes = {"backend": "kinematic", "seconds": 2, "course": course, "robots": robots}
    result = run_nodes(nodes_of("indoors", changes))
    assert (result["success"], result["wall_contacts"]) == (False, 1)
    assert "leader touched a wall" in result["reason"]
