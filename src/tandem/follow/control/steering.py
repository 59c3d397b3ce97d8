"""Lets control, which has practised one formation on a prompt robot, keep any on any robot.

A speed and a turn rate give a velocity to the point where the leader should be, which the robot
carries along as if on a stick. Control is shown the leader's offset from that point, and the robot
is told whatever gives the point the velocity that control asked for.
"""

import cmath
import itertools
import math
from collections import deque
from typing import Any

import numpy as np

from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity
from tandem.vision.frames import STACK

GLIDE = 0.2
"""The share of its top speed at which a follower moves to a new place."""
TURNS_IN = 0.6
"""Seconds in which a robot that can move sideways turns that into turning."""


class Steering:
    """Places and velocities are complex numbers: ahead of the follower, and to its left."""

    def __init__(self, task: Task, practised: complex) -> None:
        self._task, self._practised = task, practised
        self.goal = self.wanted = task.formation.goal
        self.late = round(task.robot.delay / task.period)
        kept = max(STACK, self.late + task.delay_steps + 1)
        self._commands = deque([STILL] * kept, maxlen=kept)
        """Newest first."""
        self._leader, self._sidling = LeaderMotion(task), 0.0

    @property
    def acting(self) -> Velocity:
        """The command that the robot has been carrying out."""
        return self._commands[self.late]

    @property
    def sent(self) -> np.ndarray:
        """The last commands as control would have given them, in shares of its limits."""
        last = itertools.islice(self._commands, STACK)
        return np.array([self.shares(*command) for command in last], np.float32)

    def shares(self, forward: Any, left: Any, turn: Any) -> tuple[Any, Any]:
        """A command as control would have given it."""
        task, point, practised = self._task, self.goal + self.lookahead, self._practised
        turning = (left + turn * point.real) / practised.real
        speed = forward - turn * point.imag + turning * practised.imag
        return speed / task.max_speed, turning / task.max_turn_rate

    def passed(self, seconds: float, afresh: bool) -> None:
        """Call it before each frame. With `afresh`, the robot has been standing."""
        shown = self._commands[self.late + self._task.delay_steps]
        self._leader.move(shown, seconds)
        if afresh:
            self._commands.extend([STILL] * len(self._commands))
            self._leader, self._sidling = LeaderMotion(self._task), 0.0

    def restart(self, goal: complex) -> None:
        """For another leader, which is at `goal`."""
        self.goal, self._leader = goal, LeaderMotion(self._task)

    def as_practised(self, place: complex, spread: float) -> complex:
        """Where control is told that a leader at `place` is."""
        task, way = self._task, self.wanted - self.goal
        stride = GLIDE * task.max_speed * task.period
        self.goal = self.goal + way * stride / abs(way) if abs(way) > stride else self.wanted
        self._leader.see(place, spread)
        if self.late:  # as it will be once the commands under way have acted
            place = self._leader.place + self._leader.velocity * self.late * task.period
            pending = itertools.islice(
                self._commands, task.delay_steps, task.delay_steps + self.late
            )
            for command in reversed(list(pending)):
                place = seen_after(place, command, task.period)
        return place - self.goal + self.lookahead * (self._leader.heading - 1) + self._practised

    def velocity(self, speed: float, turn: float) -> Velocity:
        """What to tell the robot, for control's action."""
        task, point = self._task, self.goal + self.lookahead
        carried = speed + 1j * turn * self._practised
        turn = carried.imag / point.real if not task.robot.sideways else 0.0
        if task.robot.sideways:
            self._sidling += (carried.imag - self._sidling) * min(task.period / TURNS_IN, 1)
            turn = self._sidling / max(point.real, abs(point) / 2)
        own = carried - 1j * turn * point
        return task.robot.limit(Velocity(*(round(x, 9) + 0.0 for x in (own.real, own.imag, turn))))

    def told(self, command: Velocity) -> None:
        self._commands.appendleft(command)

    @property
    def lookahead(self) -> float:
        """Wheels cannot move a point beside them sideways, so both robots carry one further on."""
        return 0.0 if self._task.robot.sideways else max(abs(self.goal) / 2 - self.goal.real, 0.0)


class LeaderMotion:
    """The leader's place, velocity and line of travel, by an alpha-beta filter."""

    def __init__(self, task: Task) -> None:
        self.place = self.velocity = 0j
        self._period, self.memory = task.period, task.formation.gap / 6
        steps = [robot.gait.step_period for robot in (task.robot, task.leader_robot) if robot.gait]
        self.sightings_kept = 1 + round(max(steps, default=0) / task.period)
        self._seen = deque[complex](maxlen=self.sightings_kept)
        self.restlessness = task.max_speed**2 / 20
        """The variance that its velocity gains in a second."""
        self._line = 1 + 0j
        """Its direction squared, which is the same whether it drives or reverses."""

    @property
    def heading(self) -> complex:
        return cmath.rect(1, cmath.phase(self._line) / 2)

    def move(self, own: Velocity, seconds: float) -> None:
        """Allow for the time, and for the follower's own motion."""
        stride, back = self.velocity * seconds, cmath.rect(1, -own.turn * seconds)
        self.place = seen_after(self.place + stride, own, seconds)
        self._seen.extend(
            [seen_after(self._seen.popleft() + stride, own, seconds) for _ in list(self._seen)]
        )
        if stride:
            self._line += (stride**2 / abs(stride) ** 2 - self._line) * min(
                abs(stride) / self.memory, 1
            )
        self.velocity, self._line = self.velocity * back, self._line * back**2

    def see(self, place: complex, spread: float) -> None:
        """The less sure a sighting is, the slower the filter, as Kalman's would settle."""
        self.place = self.place if self._seen else place
        self._seen.append(place)
        # Across the line of sight, a walker was as far to the other side a step ago.
        sight, steady = place / abs(place), (place + self._seen[0]) / 2
        miss = sight * complex(
            ((place - self.place) / sight).real, ((steady - self.place) / sight).imag
        )
        seconds = (max(spread, 1e-3 * abs(place)) ** 2 * self._period / self.restlessness) ** 0.25
        kept = math.exp(-self._period / seconds)
        self.place += (1 - kept**2) * miss
        self.velocity += (1 - kept) ** 2 * miss / self._period


def seen_after(place: complex, own: Velocity, seconds: float) -> complex:
    """Where a point on the floor is, once the follower has moved at `own` for so long."""
    half = cmath.rect(1, -own.turn * seconds / 2)
    return (place * half - complex(own.forward, own.left) * seconds) * half
