"""The scene in which a team follows its leader."""

import cmath
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tandem.errors import TandemError
from tandem.follow.task.course import LINE_WIDTH, Course
from tandem.follow.task.definition import Task
from tandem.follow.task.team import Lineup, Team
from tandem.robots.occupancy import read_map
from tandem.vision.arena import Anchor, Arena
from tandem.worlds.scene import Block, Existing, Obstacle, Overhead, Robot, Scene, Tape, markers_on

MARKER_PIXELS = 21
ROUTE_SPACING = 0.1


def follow_scene(
    team: Team,
    seed: int = 0,
    tracked: bool = False,
    posters: Sequence[np.ndarray] = (),
    start: float | None = None,
    existing: Sequence[Existing | None] = (),
) -> Scene:
    """The leader starts at its first waypoint, or else anywhere, or `start` metres along."""
    task = team.task
    path = task.course.path
    periods = {own.period for own in team.tasks}
    if len(periods) > 1:
        raise TandemError(
            f"the followers' policies have steps of {sorted(periods)} s, and a simulator has one; "
            f"train them all with `--frame-rate {1 / max(periods):.3g}`"
        )
    if start is None and not task.course.waypoints:
        start = np.random.default_rng([seed, 4]).uniform(0, path.length)
    poses, clear = _lined_up(Lineup(team), task.course, start or 0.0)
    robots = [Robot(task.leader_robot, poses[0])]
    for own, pose in zip(team.tasks, poses[1:], strict=True):
        kind = own.robot.model_copy(update={"motor_lag": own.motor_lag})
        robots.append(Robot(kind, pose, own.mounted))
    for index, names in enumerate(existing[: len(robots)]):
        if names and robots[index].type.sideways:
            raise TandemError(
                f"{team.robots[index]} is {robots[index].type.name}, and only a robot on two "
                "wheels can be taken from CoppeliaSim's scene; leave in_scene out"
            )
        robots[index] = robots[index]._replace(existing=names)
    width = LINE_WIDTH * min(task.course.scale, task.contact_gap / Task().contact_gap)
    scene = Scene(
        task.period,
        robots,
        path.middle,
        clear,
        tapes=[] if team.map else [Tape(path.points, width)],
        seed=seed,
        posters=posters,
        map=read_map(Path(team.map)) if team.map else None,
        obstacles=[
            Obstacle(Block(np.array([crate.x, crate.y, 0]), (crate.size,) * 3), crate.appears)
            for crate in team.obstacles
        ],
        walkers=team.walkers,
        route=path.loop(ROUTE_SPACING) if team.walkers else (),
    )
    _check_start(team, scene)
    if not tracked:
        return scene
    arena = follow_arena(team)
    smallest = min(marker.size for marker in arena.robots)
    side = 2 * max(clear, path.reach + 3.2 * smallest)
    middle = np.array([path.middle.real, path.middle.imag, 0])
    overhead = Overhead(middle, side * (1 + 1j), max(side, 2.0), MARKER_PIXELS / smallest)
    return dataclasses.replace(scene, arena=arena, overhead=overhead)


def _check_start(team: Team, scene: Scene) -> None:
    if not scene.map:
        return
    known = scene.map.unknown_as_walls()
    for name, robot in zip(team.robots, scene.robots, strict=True):
        if known.clearance(robot.pose[None, :2])[0] <= robot.type.outer_radius:
            x, y, _ = robot.pose
            raise TandemError(
                f"{name} would start at ({x:.2f}, {y:.2f}), which is not free on {team.map}; the "
                "leader starts at the first of course.waypoints, with its followers behind it"
            )


def _lined_up(lineup: Lineup, course: Course, start: float) -> tuple[np.ndarray, float]:
    """Each robot's pose in formation, and the radius of floor that the team needs."""
    # A long line starts along the lap, clear of the walls.
    path = course.path
    curled = not (course.waypoints or any(f.angle for f in lineup.formations))
    poses = [path.pose_at(start)]
    behind = [0.0]
    for formation, ahead in zip(lineup.formations, lineup.ahead, strict=True):
        behind.append(behind[ahead] + formation.gap)
        east, north, _ = poses[ahead] - path.pose_at(start - behind[-1])
        turned = math.atan2(north, east) - poses[ahead][2] if curled else 0.0
        poses.append(formation.place(poses[ahead], turned=turned))
    if pair := lineup.touching(np.array(poses)):
        raise TandemError(
            f"{' and '.join(pair)} touch in this formation; give them other gaps or angles, "
            "or use fewer followers"
        )
    swing = max(one.gap for one in lineup.formations) if curled else max(behind)
    return np.array(poses), path.reach + swing


def follow_arena(team: Team) -> Arena:
    """A ring of six anchors round the leader's path."""
    path = team.task.course.path
    robots = markers_on(team.robots, team.types)
    size = min(marker.size for marker in robots)
    ring = [
        path.middle + cmath.rect(path.reach + 2 * size, (i + 0.5) * math.tau / 6) for i in range(6)
    ]
    anchors = [
        Anchor(id=i, x=at.real, y=at.imag, size=round(1.2 * size, 3)) for i, at in enumerate(ring)
    ]
    return Arena(anchors=tuple(anchors), robots=tuple(robots))
