"""The last check between a command and the wheels, for every backend."""

import math

import numpy as np

from tandem.robots.motion import STILL, Velocity
from tandem.robots.robot_type import RobotType
from tandem.safety.obstacles import SCAN_TIMEOUT, ObstacleBrake

COMMAND_TIMEOUT = 0.5
REVERSE_SHARE = 0.8
"""Of a type's `max_reverse`. At the limit itself, a Create 3 ignores the turn as well."""
LONGEST_RAMP_STEP = 0.1
"""Seconds. A long pause between two updates must not allow a jump in speed."""
PUSH_SPEED = 0.1
"""m/s. Faster than this, touching even a box that is meant to be pushed is a collision."""
REVERSE_NEAR_PEOPLE = 0.2
"""m/s, at most."""


class MotionGuard:
    """Keeps commands within the robot's limits, and clear of what its lidar sees.

    It gives zero after a NaN or an old command, after silence, without scans, and while held.
    Times are seconds on the caller's clock, which in a simulator is simulated time.
    """

    def __init__(self, body: RobotType, needs_scans: bool = True) -> None:
        """Without `needs_scans`, a robot whose type has a lidar may drive until its first scan."""
        self._body = body
        self._needs_scans = needs_scans and body.lidar is not None
        self._brake = ObstacleBrake(body)
        self._command = STILL
        self._received = self._updated = self._pushing_since = -math.inf
        self._room_behind = 0.0
        self.velocity = STILL
        """What to drive at, as of the last `update`."""
        self.holds: frozenset[str] = frozenset()
        """Whatever holds the robot now. Each must let go before it moves."""
        self.refusal = ""
        """Why the last command was refused, if for its age."""
        self.blindness = ""
        """Why the robot stands, if for want of scans."""
        self.obstruction = ""
        """Why the robot makes no way, if it is told to and has no room."""

    def command(self, velocity: Velocity, now: float, age: float = 0.0) -> None:
        """`age` is by the command's stamp. However young, it lapses by its arrival."""
        self._received = now
        if age <= COMMAND_TIMEOUT:
            self.refusal = ""
        elif not self.refusal:
            self.refusal = (
                f"a command was stamped {age:.2f} s before it came, and the limit is "
                f"{COMMAND_TIMEOUT:g} s; most likely the clocks disagree, so set each computer's "
                "by NTP and check use_sim_time; else look for a slow link or a replayed bag"
            )
        usable = not (self.holds or self.refusal) and all(map(math.isfinite, velocity))
        self._command = self._body.limit(velocity) if usable else STILL

    def scan(self, points: np.ndarray, now: float) -> None:
        """`points` are (n, 2), in `base_link`."""
        self._brake.add_scan(points, now)

    def pushing(self, planned: bool, now: float) -> None:
        """While a push is planned, the robot may touch things slowly. It lapses as commands do."""
        self._pushing_since = now if planned else -math.inf

    def may_touch(self, now: float, speed: float) -> bool:
        return now - self._pushing_since < COMMAND_TIMEOUT and speed <= PUSH_SPEED

    def hold(self, held: bool, by: str = "stop") -> None:
        """Stop until released. A command from before the release is never carried out."""
        if held:
            self._command = self.velocity = STILL
        self.holds = self.holds | {by} if held else self.holds - {by}

    def update(self, now: float) -> Velocity:
        """What to drive at from `now` on. Stops, and braking for an obstacle, take no ramp."""
        seconds = min(max(now - self._updated, 0.0), COMMAND_TIMEOUT)
        self._updated = now
        self._brake.add_command(self.velocity, seconds)
        if self._body.max_reverse is not None:
            room = self._room_behind + self.velocity.forward * seconds
            self._room_behind = min(room, REVERSE_SHARE * self._body.max_reverse)
        self.blindness = self._blindness(now)
        self.obstruction = ""
        if self.blindness or now - self._received >= COMMAND_TIMEOUT or not any(self._command):
            self.velocity = STILL
        else:
            ramped = self._body.ramp(self.velocity, self._command, min(seconds, LONGEST_RAMP_STEP))
            allowed = self._never_reversing_blind(self._within_reverse_limit(ramped))
            self.velocity = self._clear_of_obstacles(allowed, now)
        return self.velocity

    def _blindness(self, now: float) -> str:
        if (self._needs_scans or self._brake.ever_scanned) and self._brake.is_blind(now):
            return f"no new scan for {SCAN_TIMEOUT:g} s"
        return ""

    def _within_reverse_limit(self, velocity: Velocity) -> Velocity:
        if self._body.max_reverse is None or velocity.forward >= 0 or self._room_behind > 0:
            return velocity
        self.obstruction = (
            f"{self._body.name} reverses only over floor that it has just driven on, and at most "
            f"{self._body.max_reverse:g} m"
        )
        return velocity._replace(forward=0.0)

    def _never_reversing_blind(self, velocity: Velocity) -> Velocity:
        if not self._body.near_people or velocity.forward >= 0:
            return velocity
        if self._brake.sees_behind:
            return velocity.scaled(min(REVERSE_NEAR_PEOPLE / -velocity.forward, 1.0))
        self.obstruction = "near people it reverses only where its scan covers what is behind"
        return velocity._replace(forward=0.0)

    def _clear_of_obstacles(self, velocity: Velocity, now: float) -> Velocity:
        speed = math.hypot(velocity.forward, velocity.left)
        if not self._brake.ever_scanned or self.may_touch(now, speed):
            return velocity
        limited = self._brake.limit(velocity)
        if limited != velocity and not (limited.forward or limited.left):
            self.obstruction = "its scan shows something in the way"
        return limited
