"""The grid's `Executor`: the robots push props and change cells, and all end their moves together.

Each manoeuvre is a generator that yields every robot's velocity, tick by tick.
"""

import cmath
import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tandem.missions.executor import Outcome
from tandem.missions.grid.floor import YAWS
from tandem.missions.grid.steering import CRUISE_SPEED, LineFollower
from tandem.missions.grid.team import Team
from tandem.missions.grid.traffic import Arrangement, Leg, Push
from tandem.missions.navigator import SETTLING_TIME, HaltError
from tandem.missions.poses.source import Pose, turn_between
from tandem.plan.grids import Cell
from tandem.robots.motion import STILL, Velocity

MARGIN_SIGMAS = 3.5
"""A move waits until its margin is so many standard deviations of each robot's position."""
AVERAGING_TIMEOUT = 120.0
TIME_TO_SPARE = 10.0
"""Seconds that are added to the time limit of each manoeuvre."""
PUSH_SPEED = 0.08
PUSH_SHORT = 0.04
"""The box is left this far short of its row's middle, clear of the wall beyond."""
PUSH_NOISE = 0.015
"""Metres that a pushed prop may move in a tick."""
MAX_PUSH_ANGLE = 0.5
"""Radians beyond which a robot turns before it pushes."""
DISPLACED = 0.05
"""A robot that is moved further during a stop goes back."""

Commands = Iterator[list[Velocity]]


class CellGoal(NamedTuple):
    cell: Cell
    heading: str | None = None
    push: Push | None = None
    """The prop that the robot follows into that cell."""


class CellMoves:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._site = site = team.site
        self._clock = team.clock
        self._traffic = site.traffic()
        self._followers = [LineFollower(site.body, site.scale) for _ in team.names]
        self._still = [STILL] * len(team.names)
        self._goals: dict[int, CellGoal] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._manoeuvre: Commands = iter(())
        self._going_back: Commands = iter(())
        self._stopped_at: list[Pose] = []
        self._points: tuple[complex, ...] = ()
        """Where the last move left each robot."""
        self._props = dict(site.task.props)
        self.cells: tuple[Cell, ...] = ()
        self.status = ""
        self.pushing: tuple[str, ...] = ()
        """Robots in a slow, planned push against a tracked prop, until they have backed off."""

    def locate(self) -> Iterator[None]:
        """Average the first readings until the robots' cells are sure."""
        yield from (None for _ in self._average_poses(self._traffic.widest_margin))
        self._points = tuple(pose.point for pose in self._team.poses())
        self.cells = tuple(map(self._site.floor.cell_at, self._points))

    def start(self, robot: int, goal: CellGoal) -> None:
        """The moves begin once every robot has its goal."""
        self._outcomes = {}
        self._goals[robot] = goal
        if len(self._goals) == len(self._still):
            self._manoeuvre = self._step([self._goals.pop(one) for one in sorted(self._goals)])

    def outcome(self, robot: int) -> Outcome | None:
        return self._outcomes.get(robot)

    def commands(self) -> list[Velocity]:
        velocities = next(self._going_back, None)
        if velocities is None:
            self._stopped_at = []
            velocities = next(self._manoeuvre, self._still)
        self._record(velocities)
        return velocities

    def pause(self) -> None:
        if self.cells:
            self._stopped_at = self._stopped_at or self._predicted_poses()
            self._going_back = self._go_back(self._stopped_at)
        self._record(self._still)

    def _record(self, velocities: Sequence[Velocity]) -> None:
        for follower, velocity in zip(self._followers, velocities, strict=True):
            follower.add_command(velocity, self._clock.now)

    def _predicted_poses(self) -> list[Pose]:
        """Where the commands already sent will leave the robots."""
        pairs = zip(self._followers, self._team.poses(), strict=True)
        return [follower.predict(pose, self._clock.now) for follower, pose in pairs]

    def _read_cells(self) -> None:
        points = (pose.point for pose in self._team.poses())
        self.cells = tuple(map(self._site.floor.read, points, self.cells))

    def _step(self, goals: Sequence[CellGoal]) -> Commands:
        for push in dict.fromkeys(goal.push for goal in goals if goal.push):
            self.status = f"pushing the {push.prop}"
            yield from self._push(push)
        wanted = [goal.cell for goal in goals]
        plan = self._traffic.arrange(
            self._points, self.cells, wanted, sum(self._props.values(), ())
        )
        yield from self._average_poses(plan.margin)
        self.status = "moving"
        yaws = {robot: YAWS[goal.heading] for robot, goal in enumerate(goals) if goal.heading}
        yield from self._drive(plan, yaws)
        # Estimates improve, and a walker may stop short. Twice is enough to put that right.
        tolerance = min(plan.margin / 3, 3 * self._followers[0].tolerance)
        for _ in range(2):
            if legs := self._legs_to(plan.points, tolerance):
                yield from self._drive(replace(plan, legs=legs, spacing=0.0), yaws)
        self._points = plan.points
        self._read_cells()
        for robot, (granted, wish) in enumerate(zip(plan.cells, wanted, strict=True)):
            self._outcomes[robot] = Outcome.ARRIVED if granted == wish else Outcome.BLOCKED

    def _legs_to(self, ends: Sequence[complex], tolerance: float) -> tuple[Leg, ...]:
        """For the robots that are further than `tolerance` from their ends."""
        starts = (pose.point for pose in self._team.poses())
        legs = map(Leg, range(len(ends)), starts, ends)
        return tuple(leg for leg in legs if abs(leg.end - leg.start) > tolerance)

    def _stand(self, seconds: float, until: Callable[[], bool] = lambda: False) -> Commands:
        return (self._still for _ in self._clock.wait(seconds, until))

    def _average_poses(self, margin: float) -> Commands:
        """A good tracker needs no time for this. The errors of a poor one average out."""
        sources = [self._team.sources[name] for name in self._team.names]
        self.status = "averaging the tracker's readings"
        limit = margin / MARGIN_SIGMAS
        yield from self._stand(AVERAGING_TIMEOUT, lambda: all(one.std < limit for one in sources))
        for source in (one for one in sources if one.std >= limit):
            raise HaltError(
                f"the pose of {source.name} wanders by {1000 * source.reading_std:.0f} mm, too "
                f"much for a move with {1000 * margin:.0f} mm to spare; use larger cells or a "
                "better tracker"
            )

    def _go_back(self, poses: Sequence[Pose]) -> Commands:
        """Return robots that were moved during a stop, as by a joystick, to where it found them."""
        ends = tuple(pose.point for pose in poses)
        if legs := self._legs_to(ends, DISPLACED * self._site.scale):
            yaws = {leg.robot: poses[leg.robot].yaw for leg in legs}
            yield from self._drive(Arrangement(ends, legs), yaws)

    def _push(self, push: Push) -> Commands:
        """Push a prop abreast into its next cells. Then back off into those that it left."""
        team = self._team
        floor = self._site.floor
        way = (floor.middle(push.after) - floor.middle(push.before)) / floor.cell
        yaw = cmath.phase(way)
        team.check_prop(push.prop, push.before)
        poses = team.poses()
        if any(abs(turn_between(poses[one].yaw, yaw)) > MAX_PUSH_ANGLE for one in push.pushers):
            yield from self._drive(Arrangement(self._points), dict.fromkeys(push.pushers, yaw))
        self.pushing = tuple(team.names[robot] for robot in push.pushers)
        speed = yield from self._advance_abreast(push, way)
        yield from self._stand(self._site.body.delay + SETTLING_TIME)
        team.check_prop(push.prop, push.after)
        self._props[push.prop] = push.after

        poses = team.poses()
        ends = list(self._points)
        for robot in push.pushers:
            ends[robot] += way * floor.cell
        legs = tuple(Leg(robot, poses[robot].point, ends[robot]) for robot in push.pushers)
        yield from self._drive(Arrangement(tuple(ends), legs), {}, speed, yaw)
        self.pushing = ()
        self._read_cells()
        for robot in push.pushers:
            ends[robot] = floor.centre(self.cells[robot])
        self._points = tuple(ends)

    def _advance_abreast(self, push: Push, way: complex) -> Generator[list[Velocity], None, float]:
        """Until the prop is in its new cells. Returns the speed."""
        team, site = self._team, self._site

        def progress(point: complex) -> float:
            return (point / way).real

        speed = min(PUSH_SPEED * site.scale, PUSH_SPEED, site.body.max_speed)
        behind = (
            PUSH_SHORT * site.scale
            + abs(progress(site.props[push.prop])) / 2
            + site.body.outer_radius
        )
        finish = progress(site.floor.middle(push.after)) - behind
        limit = TIME_TO_SPARE + 4 * site.floor.cell / speed
        deadline = self._clock.elapsed + limit
        first_gaps = team.gaps(team.poses())
        while True:
            poses = self._predicted_poses()
            team.check_gaps(poses, first_gaps)
            # They stop together, since one alone cannot move the box to make up its own shortfall.
            mean = sum(progress(poses[robot].point) for robot in push.pushers) / len(push.pushers)
            if mean >= finish:
                return speed
            if self._clock.elapsed > deadline:
                raise HaltError(
                    f"the push did not end within {limit:.0f} s; is the {push.prop} stuck?"
                )
            velocities = list(self._still)
            for robot in push.pushers:
                pose = poses[robot]
                start = self._points[robot]
                team.check_path(robot, pose, start, start + way * (finish - progress(start)))
                # The one ahead slows down, but never so far that it stops pushing.
                lead = (progress(pose.point) - mean) / site.scale
                share = min(max(1 - 8 * lead, 0.6), 1.0)
                velocities[robot] = self._followers[robot].push(pose, start, way, share * speed)
            team.sources[push.prop].add_process_noise(PUSH_NOISE)
            yield velocities

    def _drive(
        self,
        plan: Arrangement,
        yaws: Mapping[int, float],
        speed: float = CRUISE_SPEED,
        facing: float | None = None,
    ) -> Commands:
        """Drive each leg as soon as those in its way are done, and then turn to `yaws`."""
        team = self._team
        body = self._site.body
        unfinished = {index: set(plan.waits_for(index)) for index in range(len(plan.legs))}
        turning = set(yaws)
        speed = min(speed, body.max_speed)

        def steer(robot: int, pose: Pose) -> Velocity:
            follower = self._followers[robot]
            for index in [index for index in unfinished if plan.legs[index].robot == robot]:
                _, start, end = plan.legs[index]
                team.check_path(robot, pose, start, end)
                if unfinished[index] & unfinished.keys():
                    return STILL
                if (velocity := follower.follow(pose, start, end, speed, facing)) != STILL:
                    return velocity
                del unfinished[index]
            team.check_path(robot, pose, plan.points[robot], plan.points[robot])
            if robot in turning and (velocity := follower.face(pose, yaws[robot])) != STILL:
                return velocity
            turning.discard(robot)
            return STILL

        full_turn = max(6, math.tau / body.max_turn_rate)
        lengths = [abs(leg.end - leg.start) for leg in plan.legs]
        limit = TIME_TO_SPARE + sum(full_turn + 2 * length / speed for length in lengths)
        deadline = self._clock.elapsed + limit
        first_gaps = team.gaps(team.poses())
        while True:
            poses = self._predicted_poses()
            team.check_gaps(poses, first_gaps)
            velocities = [steer(robot, pose) for robot, pose in enumerate(poses)]
            if not (unfinished or turning):
                break
            if self._clock.elapsed > deadline:
                late = team.names[plan.legs[min(unfinished)].robot if unfinished else min(turning)]
                raise HaltError(f"{late}'s move did not end within {limit:.0f} s; is it stuck?")
            yield velocities
        yield from self._stand(body.delay + SETTLING_TIME)
