"""The nodes of a follow scenario."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tandem.scenarios.follow.keys import FollowRobot
from tandem.scenarios.spec import UNTIMED, NodeSpec, simulation_parameters

if TYPE_CHECKING:
    from tandem.scenarios.follow.resolved import FollowerPolicy, ResolvedFollow

SIMULATED_SECONDS = 60.0
ASYNCHRONOUS_SPEED = 4.0
"""A simulator that waits for nobody needs some pace. A laptop's trainer keeps up with this one."""


def follow_nodes(resolved: "ResolvedFollow", default_speed: float) -> list[NodeSpec]:
    scenario, team = resolved.scenario, resolved.team
    followers = scenario.members[1:]
    specs = []
    for before, robot, follower in zip(team.robots, followers, resolved.policies, strict=False):
        specs += _follower(resolved, robot, robot.follows or before, follower)
    if scenario.drives_leader:
        specs.append(_leader(resolved))
    if scenario.has_simulator:
        speed = 1.0 if resolved.guide == "hand" else default_speed
        if scenario.speed is not None:
            speed = scenario.speed
        specs.append(_follow_simulator(resolved, speed))
    if scenario.tracker and (arena := resolved.arena):
        specs += scenario.tracker.nodes(arena, scenario)
        specs.append(NodeSpec("follow_score", "", dict(team)))
    specs.append(NodeSpec("follow_markers", "", dict(team) | UNTIMED))
    specs.append(NodeSpec("transforms", "", dict(team), launch_only=True))
    if scenario.report and not scenario.training:
        specs = _with_report(resolved, specs)
    return specs


def _leader(resolved: "ResolvedFollow") -> NodeSpec:
    scenario, task = resolved.scenario, resolved.team.task
    leader, *followers = scenario.members
    awaited = [{"name": robot.name, "twist": resolved.takes_twist(robot)} for robot in followers]
    parameters = {
        "guide": resolved.guide,
        "robot": task.leader_robot,
        "course": task.course,
        "pace": task.leader,
        "seed": scenario.seed,
        "twist": resolved.takes_twist(leader),
        "lockstep": scenario.has_simulator and scenario.lockstep,
        "followers": awaited if scenario.real else [],
        "patience": max(own.patience for own in resolved.team.tasks),
    }
    return NodeSpec("leader", leader.name, parameters)


def _with_report(resolved: "ResolvedFollow", specs: list[NodeSpec]) -> list[NodeSpec]:
    """The report is written by whichever node knows best where the robots are."""
    scenario = resolved.scenario
    out = {"out": str(Path(scenario.out).expanduser().absolute())}
    if not (scenario.has_simulator or scenario.tracker):
        return [*specs, NodeSpec("follow_report", "", dict(resolved.team) | out)]
    writer = "simulator" if scenario.has_simulator else "follow_score"
    return [spec.with_parameters(out) if spec.executable == writer else spec for spec in specs]


def _follower(
    resolved: "ResolvedFollow", robot: FollowRobot, follows: str, follower: "FollowerPolicy"
) -> list[NodeSpec]:
    scenario = resolved.scenario
    frames = {"task": follower.task, "lockstep": scenario.lockstep}
    frames["compressed"] = robot.compressed and not scenario.has_simulator
    if scenario.real and not resolved.has_built_in_camera(robot):
        frames["calibration"] = robot.calibration
    driving: dict[str, Any] = {"twist": resolved.takes_twist(robot)}
    if scenario.training:
        driving |= {
            "out": str(Path(scenario.training.out).expanduser().absolute()),
            "mode": "lockstep" if scenario.lockstep else "asynchronous",
            "settings": follower.training,
            "leader": follows,
            "by_hand": scenario.real,
        }
    else:
        driving |= robot.model_dump(include={"gap", "angle_deg", "camera_yaw_deg", "changes"})
        driving |= {"policy": follower.policy, "follows": follows, "lockstep": scenario.lockstep}
    executable = "follow_trainer" if scenario.training else "follow_policy"
    return [
        NodeSpec("preprocess", robot.name, frames | UNTIMED),
        NodeSpec(executable, robot.name, driving),
    ]


def _follow_simulator(resolved: "ResolvedFollow", speed: float) -> NodeSpec:
    scenario = resolved.scenario
    parameters = (
        dict(resolved.team)
        | simulation_parameters(scenario, speed)
        | {
            "existing": [r.in_scene for r in scenario.members]
            if scenario.backend == "coppeliasim"
            else [],
            "tracked": scenario.tracker is not None,
            "seconds": SIMULATED_SECONDS if scenario.seconds is None else scenario.seconds,
            "lockstep": scenario.lockstep,
            "speed": speed or (0.0 if scenario.lockstep else ASYNCHRONOUS_SPEED),
        }
    )
    if scenario.training:
        # The trainer decides when to end and to reset, and is slow while it writes its report.
        parameters |= {"seconds": scenario.seconds or 0.0, "put_back": False, "timeout": 120.0}
    return NodeSpec("simulator", "", parameters | UNTIMED)
