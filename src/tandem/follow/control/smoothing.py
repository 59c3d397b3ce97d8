"""Keeps a detector's noise out of the commands, and lets a follower rest.

The DQN answers each error within a step or two, and so would answer noise as well. It is therefore
shown a filtered leader. While that leader moves as the filter predicts, the filter is slow and
the commands are steady. When the detections part from it by more than their noise, the filter
becomes fast at once, and then slows down again over the next seconds.
"""

import math

import numpy as np

from tandem.follow.task.definition import Task
from tandem.robots.motion import Velocity
from tandem.safety.obstacles import stopping_speed

SLOW = 1.5
"""rad/s: the filter's bandwidth behind a steady leader."""
FAST_ALONG, FAST_ACROSS = 3.0, 1.5
"""Its bandwidth during a manoeuvre, in radians a step: along the line of sight, and across it."""
CALMING_SECONDS = 1.5
"""The time constant with which it slows down again."""
USUAL_ERROR, MANOEUVRE_ERROR = 2.0, 5.0
"""Prediction errors, in standard deviations of the noise, at which it is slowest and fastest."""
EASING = 2.0
"""The bandwidth with which what is shown joins the estimate, as a multiple of the filter's."""
LEAST_NOISE = 0.0015
"""As a share of the gap. On the trail it holds across the line of sight too."""
STEADY_TURNING = 0.1
"""rad/s². Keeping its place, bearing errors that this gives within a step also count as noise."""
NOISE_STEP = 1.05
"""The factor by which each frame moves the estimate of the noise, which so finds the median."""
GAIN = 0.6
"""The share of each error and action that the DQN is shown. At its full gain it would ring."""
MANOEUVRE_GAIN = 1.0
"""That share for its speed, at the height of a manoeuvre."""
TRAIL_GAIN = 0.3
"""That share for its speed on the trail. Each follower in a line would otherwise overshoot the one
before it, until the last drove to and fro."""
SHOWN_STD = 0.003
"""What the DQN is told of the filtered gap's error, as a share of the gap."""
NEAREST_SHOWN = 0.5
"""The share of its trained gap at which the DQN is shown a leader that is far too near. With a
longer gap than that one, the whole error would put the leader behind it."""

REST_SPEED = 0.02
"""Gaps a second under which a follower and its leader count as standing."""
REST_ERROR = 0.03
"""The share of the gap within which a follower may rest."""
REST_SECONDS = 0.4
WAKE_ERROR = 0.01
"""The share of the gap, besides the noise, by which the leader must move to end that rest."""


class Smoother:
    """It works in the formation that the DQN was trained for, with the leader at `goal`."""

    def __init__(self, task: Task, goal: complex, on_trail: bool) -> None:
        self._task = task
        self._goal = goal
        self._on_trail = on_trail
        self._line_of_sight = goal / abs(goal)
        self._gap = task.formation.gap
        self._along = AdaptiveFilter(task.period, FAST_ALONG, LEAST_NOISE * self._gap)
        least_across = LEAST_NOISE if on_trail else STEADY_TURNING * task.period**2
        self._across = AdaptiveFilter(task.period, FAST_ACROSS, least_across * self._gap)
        self._own = 0j
        self._standing_seconds = 0.0
        self._rested_at: complex | None = None

    @property
    def leader_speed(self) -> float:
        """m/s, away from the follower."""
        return self._along.velocity

    @property
    def steady_action(self) -> np.ndarray:
        """The speed and the turn rate that would keep the leader where it is."""
        # A trail does not move sideways. Taking a turn towards it for that would overshoot.
        across = 0.0 if self._on_trail else self._across.velocity
        return self._action_for(complex(self._along.velocity, across) * self._line_of_sight)

    @property
    def gains(self) -> np.ndarray:
        """For the speed and for the turn rate."""
        if self._on_trail:
            return np.array([TRAIL_GAIN, GAIN])
        return np.array([GAIN + (MANOEUVRE_GAIN - GAIN) * self._along.manoeuvre, GAIN])

    @property
    def shown_std(self) -> float:
        return SHOWN_STD * abs(self._goal)

    def reset(self) -> None:
        self._along.reset()
        self._across.reset()
        self._standing_seconds = 0.0
        self._rested_at = None

    def predict(self, speed: float, turn: float, seconds: float) -> None:
        """Allow for the action that the follower has been carrying out since the last frame."""
        wanted = (speed + 1j * turn * self._goal) / self._line_of_sight
        lag = self._task.motor_lag
        remaining = math.exp(-seconds / lag)
        travel = wanted * seconds + (self._own - wanted) * lag * (1 - remaining)
        self._own = wanted + (self._own - wanted) * remaining
        self._along.predict(travel.real, seconds)
        self._across.predict(travel.imag, seconds)

    def update(self, place: complex) -> complex:
        """The filtered place of a leader that was detected at `place`."""
        offset = (place - self._goal) / self._line_of_sight
        shown = np.array([self._along.update(offset.real), self._across.update(offset.imag)])
        along, across = self.gains * shown
        along = max(along, (NEAREST_SHOWN - 1) * abs(self._goal))
        return self._goal + complex(along, across) * self._line_of_sight

    def without_overshoot(self, correction: np.ndarray) -> np.ndarray:
        """After `update`: the DQN's speed and turn rate, cut to those from which the robot can
        still brake in its place. The DQN was trained with no limit on acceleration.

        On the trail, the `TrailAdapter` limits the speed instead.
        """
        robot = self._task.robot
        if not robot.max_acceleration or self._on_trail:
            return correction
        offset = complex(self._along.position, self._across.position) * self._line_of_sight
        wanted = correction[0] + 1j * correction[1] * self._goal
        ahead, left = (
            min(max(speed, -stopping_speed(robot, -error)), stopping_speed(robot, error))
            for speed, error in ((wanted.real, offset.real), (wanted.imag, offset.imag))
        )
        return self._action_for(complex(ahead, left))

    def rests(self, last: Velocity) -> bool:
        """After `update`: whether to stand quite still. `last` is the last command."""
        along, across = self._along, self._across
        offset = complex(along.position, across.position)
        noise = USUAL_ERROR * math.hypot(along.noise, across.noise)
        if self._rested_at is not None:
            if abs(offset - self._rested_at) < WAKE_ERROR * self._gap + noise:
                return True
            self._rested_at = None
            self._standing_seconds = 0.0
        # One that is too near and may not reverse is as close to its place as it can come.
        error = abs(offset.imag) if offset.real < 0 and not last.forward else abs(offset)
        speed = max(abs(self._own), math.hypot(along.velocity, across.velocity))
        standing = speed < REST_SPEED * self._gap + noise / 4
        if standing and error < REST_ERROR * self._gap + noise:
            self._standing_seconds += self._task.period
        else:
            self._standing_seconds = 0.0
        if self._standing_seconds > REST_SECONDS:
            self._rested_at = offset
        return self._rested_at is not None

    def _action_for(self, velocity: complex) -> np.ndarray:
        """The speed and the turn rate that give the leader's place this velocity."""
        turn = velocity.imag / self._goal.real
        return np.array([velocity.real + turn * self._goal.imag, turn])


class AdaptiveFilter:
    """An alpha-beta filter of the leader's offset along one axis, whose bandwidth adapts."""

    def __init__(self, period: float, fast: float, least_noise: float) -> None:
        self._fast = fast
        self._period = period
        self._least_noise = least_noise
        self.noise = 2 * least_noise
        """The standard deviation of the detections from frame to frame."""
        self.reset()

    def reset(self) -> None:
        self.position = 0.0
        self.velocity = 0.0
        """The leader's, over the floor."""
        self._shown = 0.0
        """It has no jumps, as `position` has at each update."""
        self._mean_error = 0.0
        self.manoeuvre = 1.0
        """From 0 for a steady leader, to 1."""
        self._own_travel = 0.0
        self._measured: list[float] = []
        """The leader's last places over the floor."""

    def predict(self, own_travel: float, seconds: float) -> None:
        change = self.velocity * seconds - own_travel
        self.position += change
        self._shown += change
        self._own_travel += own_travel
        self.manoeuvre *= math.exp(-seconds / CALMING_SECONDS)

    def update(self, measured: float) -> float:
        if not self._measured:
            self.position = self._shown = measured
        self._estimate_noise(measured + self._own_travel)
        error = measured - self.position
        self._mean_error += (error - self._mean_error) / 2
        surprise = abs(self._mean_error) / self.noise
        share = (surprise - USUAL_ERROR) / (MANOEUVRE_ERROR - USUAL_ERROR)
        self.manoeuvre = min(max(self.manoeuvre, share), 1.0)
        slow = SLOW * self._period
        pole = math.exp(-slow * (self._fast / slow) ** self.manoeuvre)
        self.position += (1 - pole**2) * error
        self.velocity += (1 - pole) ** 2 * error / self._period
        self._shown += (1 - pole**EASING) * (self.position - self._shown)
        return self._shown

    def _estimate_noise(self, place: float) -> None:
        """By the median of the second difference, which a steady motion does not reach."""
        self._measured = [*self._measured[-2:], place]
        if len(self._measured) == 3:
            first, second, third = self._measured
            sample = abs(first - 2 * second + third) / 1.65  # that median, for a noise of 1
            self.noise *= NOISE_STEP if sample > self.noise else 1 / NOISE_STEP
            self.noise = max(self.noise, self._least_noise)
