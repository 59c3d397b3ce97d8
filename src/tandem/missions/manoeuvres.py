"""What the team does between two steps. Each yields every robot's velocity, tick by tick."""

import cmath
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from tandem.missions.floor import Place, turn_between
from tandem.missions.steering import CRUISE
from tandem.missions.team import HaltError, Team
from tandem.missions.traffic import Arrangement, Leg, Shove
from tandem.robots.motion import STILL, Velocity

SURE_SIGMAS, SURE_PATIENCE = 3.5, 120.0
"""A move waits, at most so many seconds, until its margin is so many times each robot's doubt."""
SETTLING = 0.2
PUSH_SPEED = 0.08
PUSH_SHORT = 0.04
"""The box is left this far short of its row's middle, clear of the wall beyond."""
DISPLACED = 0.05
ASKEW = 0.5
"""Radians beyond which a robot turns before it pushes."""

Commands = Iterator[list[Velocity]]


def stand(team: Team, seconds: float, until: Callable[[], bool] = bool) -> Commands:
    deadline = team.elapsed + seconds
    while not until() and team.elapsed < deadline - 1e-6:
        yield team.still


def make_sure(team: Team, margin: float) -> Commands:
    """A good tracker needs no time for this. The errors of a poor one average out."""

    def unsure() -> list[str]:
        return [name for name in team.names if SURE_SIGMAS * team.estimators[name].doubt >= margin]

    yield from stand(team, SURE_PATIENCE, lambda: not unsure())
    if name := next(iter(unsure()), None):
        raise HaltError(
            f"the pose of {name} wanders by {1000 * team.estimators[name].wander:.0f} mm, too much "
            f"for a move with {1000 * margin:.0f} mm to spare; use larger cells or a better tracker"
        )


def carry_out(team: Team, plan: Arrangement, yaws: Mapping[int, float]) -> Commands:
    """Take up the plan's places, and then turn to `yaws`, if there are any."""
    yield from _drive(team, plan, yaws)
    # Estimates improve, and a walker may stop short. Twice is enough to put that right.
    for _ in range(2):
        legs = [
            Leg(robot, place.point, end)
            for robot, (place, end) in enumerate(zip(team.places(), plan.points, strict=True))
            if abs(place.point - end) > min(plan.margin / 3, 3 * team.steering[robot].arrived)
        ]
        if legs:
            yield from _drive(team, replace(plan, legs=tuple(legs), spacing=0.0), yaws)


def go_back(team: Team, places: Sequence[Place]) -> Commands:
    """Return robots that were moved during a stop, as by a joystick, to where it found them."""
    legs = tuple(
        Leg(robot, now.point, then.point)
        for robot, (now, then) in enumerate(zip(team.places(), places, strict=True))
        if abs(now.point - then.point) > DISPLACED * team.site.scale
    )
    if legs:
        ends = tuple(place.point for place in places)
        yaws = {leg.robot: places[leg.robot].yaw for leg in legs}
        yield from _drive(team, Arrangement((), ends, legs, 0, 0), yaws)


def push(team: Team, shove: Shove, points: Sequence[complex]) -> Commands:
    """From `points`, push a prop abreast into its next cells. Then back off to those it left."""
    site, (name, before, after, pushers) = team.site, shove
    floor, size = site.floor, site.props[name]
    way = (floor.middle(after) - floor.middle(before)) / floor.cell
    yaw, pace = cmath.phase(way), min(PUSH_SPEED * site.scale, PUSH_SPEED, site.body.max_speed)
    team.check_prop(name, before)
    if any(abs(turn_between(team.places()[robot].yaw, yaw)) > ASKEW for robot in pushers):
        yield from _drive(
            team, Arrangement((), tuple(points), (), 0, 0), dict.fromkeys(pushers, yaw)
        )
    team.pushing = tuple(team.names[robot] for robot in pushers)

    def progress(point: complex) -> float:
        return (point / way).real

    depth = abs(progress(size))
    finish = progress(floor.middle(after)) - PUSH_SHORT * site.scale - depth / 2 - site.body.reach
    limit = 10 + 4 * floor.cell / pace
    deadline, gaps = team.elapsed + limit, team.gaps(team.places())
    while True:
        places, velocities = team.foreseen(), list(team.still)
        team.check_gaps(places, gaps)
        # They stop together, because one alone cannot move the box to make up its own shortfall.
        abreast = sum(progress(places[robot].point) for robot in pushers) / len(pushers)
        if abreast >= finish:
            break
        if team.elapsed > deadline:
            raise HaltError(f"the push did not end within {limit:.0f} s; is the {name} stuck?")
        for robot in pushers:
            place, start = places[robot], points[robot]
            team.check_path(robot, place, start, start + way * (finish - progress(start)))
            # The one ahead slows down, but never so far that it stops pushing.
            lead = (progress(place.point) - abreast) / site.scale
            speed = pace * min(max(1 - 8 * lead, 0.6), 1.0)
            velocities[robot] = team.steering[robot].push(place, start, way, speed)
        team.estimators[name].loosen(0.015)
        yield velocities
    yield from stand(team, site.body.delay + SETTLING)
    team.check_prop(name, after)

    places, ends = team.places(), list(points)
    for robot in pushers:
        ends[robot] += way * floor.cell
    legs = tuple(Leg(robot, places[robot].point, ends[robot]) for robot in pushers)
    yield from _drive(team, Arrangement((), tuple(ends), legs, 0, 0), {}, pace, yaw)
    team.pushing = ()


def _drive(
    team: Team,
    plan: Arrangement,
    yaws: Mapping[int, float],
    speed: float = CRUISE,
    facing: float | None = None,
) -> Commands:
    """Drive each leg as soon as those in its way are done."""
    left = {index: set(plan.waits_for(index)) for index in range(len(plan.legs))}
    turning, speed = set(yaws), min(speed, team.site.body.max_speed)

    def steer(robot: int, place: Place) -> Velocity:
        steering = team.steering[robot]
        for index in [index for index in left if plan.legs[index].robot == robot]:
            _, start, end = plan.legs[index]
            team.check_path(robot, place, start, end)
            if left[index] & left.keys():
                return STILL
            if (velocity := steering.follow(place, start, end, speed, facing)) != STILL:
                return velocity
            del left[index]
        team.check_path(robot, place, plan.points[robot], plan.points[robot])
        if robot in turning and (velocity := steering.face(place, yaws[robot])) != STILL:
            return velocity
        turning.discard(robot)
        return STILL

    turn = max(6, math.tau / team.site.body.max_turn_rate)
    limit = 10 + sum(turn + 2 * abs(leg.end - leg.start) / speed for leg in plan.legs)
    deadline, gaps = team.elapsed + limit, team.gaps(team.places())
    while True:
        places = team.foreseen()
        team.check_gaps(places, gaps)
        velocities = [steer(robot, place) for robot, place in enumerate(places)]
        if not left and not turning:
            break
        if team.elapsed > deadline:
            late = team.names[plan.legs[min(left)].robot if left else min(turning)]
            raise HaltError(f"{late}'s move did not end within {limit:.0f} s; is it stuck?")
        yield velocities
    yield from stand(team, team.site.body.delay + SETTLING)
