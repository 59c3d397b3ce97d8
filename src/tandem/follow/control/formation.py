"""Adapts the controller to other formations and delays.

The DQN was trained for one place behind the leader, on a robot that obeys at once. Think of the
place where the leader should be as a point that the follower carries on a stick. Driving and
turning give that point a velocity, and following is keeping the point on the leader. That problem
is the same wherever the point is. So:

1. `as_trained` shows the DQN the leader's offset from the point, as if from the trained place.
2. `to_command` finds the command that moves the point as the DQN's action would move that place.

Places and velocities are complex numbers: ahead of the follower (real), and to its left
(imaginary). A turn rate w then gives the point p the velocity 1j * w * p.
"""

import cmath
import math
from collections import deque

from tandem.follow.control.history import CommandHistory, seen_after
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.robots.motion import Velocity

GOAL_SPEED = 0.2
"""The share of its top speed at which a follower moves over to a new place."""
TURNING_LAG = 0.6
"""Seconds. An omnidirectional robot first moves sideways, and turns instead with this lag."""


class FormationAdapter:
    def __init__(self, task: Task, trained_goal: complex, history: CommandHistory) -> None:
        self._task = task
        self._trained_goal = trained_goal
        self._history = history
        self.goal = task.formation.goal
        """Where the leader should be now. It moves gradually towards `final_goal`."""
        self.final_goal = self.goal
        self.reset()

    def reset(self) -> None:
        """Forget how the leader has been moving."""
        self._leader = LeaderFilter(self._task)
        self._lagged_side_speed = 0.0

    def predict(self, seconds: float) -> None:
        """Call it before each frame, with the time since the last."""
        self._leader.predict(self._history.in_frame, seconds)

    def move_goal(self) -> None:
        """One step towards `final_goal`."""
        way = self.final_goal - self.goal
        step = GOAL_SPEED * self._task.max_speed * self._task.period
        self.goal = self.goal + way * step / abs(way) if abs(way) > step else self.final_goal

    def as_trained(self, leader: Detection) -> complex:
        """Where the DQN is told that the leader is."""
        self._leader.update(leader.place, leader.gap_std)
        leaders_point = self._after_delay(leader.place) + self._lookahead * self._leader.heading
        return self._trained_goal + leaders_point - self._point

    def to_command(self, speed: float, turn: float) -> Velocity:
        """What to tell the robot, for the DQN's action."""
        robot = self._task.robot
        point = self._point
        speed = min(max(speed, -self._task.max_speed), self._task.max_speed)
        turn = min(max(turn, -self._task.max_turn_rate), self._task.max_turn_rate)
        point_velocity = speed + 1j * turn * self._trained_goal
        if robot.sideways:
            share = min(self._task.period / TURNING_LAG, 1)
            self._lagged_side_speed += share * (point_velocity.imag - self._lagged_side_speed)
            own_turn = self._lagged_side_speed / max(point.real, abs(point) / 2)
        else:
            own_turn = point_velocity.imag / point.real
        own = point_velocity - 1j * own_turn * point
        return robot.limit(Velocity(own.real, own.imag, own_turn))

    def to_action(self, command: Velocity) -> tuple[float, float]:
        """The inverse of `to_command`."""
        point_velocity = complex(command.forward, command.left) + 1j * command.turn * self._point
        turn = point_velocity.imag / self._trained_goal.real
        return point_velocity.real + turn * self._trained_goal.imag, turn

    @property
    def _point(self) -> complex:
        return self.goal + self._lookahead

    @property
    def _lookahead(self) -> float:
        """Metres. Wheels cannot move a point on their axle's line sideways. So when the leader is
        beside the follower, a point this far ahead of the goal is kept on one as far ahead of the
        leader."""
        if self._task.robot.sideways:
            return 0.0
        return max(abs(self.goal) / 2 - self.goal.real, 0.0)

    def _after_delay(self, place: complex) -> complex:
        """Where the leader will be once the commands that the robot has queued have acted."""
        if queued := self._history.queued:
            period = self._task.period
            place = self._leader.place + self._leader.velocity * len(queued) * period
            for command in queued:
                place = seen_after(place, command, period)
        return place


class LeaderFilter:
    """An alpha-beta filter of the leader's place and velocity, in the follower's frame."""

    def __init__(self, task: Task) -> None:
        self.place = 0j
        self.velocity = 0j
        self._period = task.period
        self._process_noise = task.max_speed**2 / 20
        """The variance that its velocity gains in a second."""
        self._heading_distance = task.formation.gap / 6
        """Metres of the leader's travel over which its heading is averaged."""
        self._heading_squared = 1 + 0j
        """Squaring doubles the angle, so that driving and reversing give the same value."""
        gaits = filter(None, [task.robot.gait, task.leader_robot.gait])
        step_period = max((gait.step_period for gait in gaits), default=0)
        self._recent = deque[complex](maxlen=1 + round(step_period / task.period))
        """The measured places since a walker's last step, moved on to now."""

    @property
    def heading(self) -> complex:
        """A unit vector along its line of travel."""
        return cmath.rect(1, cmath.phase(self._heading_squared) / 2)

    def predict(self, own: Velocity, seconds: float) -> None:
        """Allow for the leader's motion, and the follower's own."""
        travel = self.velocity * seconds
        self.place = seen_after(self.place + travel, own, seconds)
        for index in range(len(self._recent)):
            self._recent[index] = seen_after(self._recent[index] + travel, own, seconds)
        if travel:
            share = min(abs(travel) / self._heading_distance, 1)
            self._heading_squared += share * ((travel / abs(travel)) ** 2 - self._heading_squared)
        rotation = cmath.rect(1, -own.turn * seconds)
        self.velocity *= rotation
        self._heading_squared *= rotation**2

    def update(self, place: complex, std: float) -> None:
        if not self._recent:
            self.place = place
        self._recent.append(place)
        # A walker sways across the line of sight, and was as far to the other side a step ago.
        without_sway = (place + self._recent[0]) / 2
        line_of_sight = place / abs(place)
        along = ((place - self.place) / line_of_sight).real
        across = ((without_sway - self.place) / line_of_sight).imag
        innovation = complex(along, across) * line_of_sight
        # A steady-state Kalman filter's time constant: the noisier a detection, the slower.
        variance = max(std, 1e-3 * abs(place)) ** 2
        time_constant = (variance * self._period / self._process_noise) ** 0.25
        decay = math.exp(-self._period / time_constant)
        self.place += (1 - decay**2) * innovation
        self.velocity += (1 - decay) ** 2 * innovation / self._period
