"""The velocity that takes one robot along a straight line."""

import cmath
import math
from collections import deque

from tandem.missions.poses.source import Pose, turn_between
from tandem.robots.motion import STILL, Velocity
from tandem.robots.robot_type import RobotType

POSITION_TOLERANCE = 0.006
YAW_TOLERANCE = 0.04
CRUISE_SPEED = 0.25
GAIN, TURN_GAIN = 1.8, 2.0
"""Per second."""
SHORT_MOVE = 0.12
"""A robot covers less than this without turning to face it."""
WALKS_WITHIN = 0.15
"""Radians off its line at which a walker stops turning on the spot."""
ROLLS_WITHIN = 0.3
"""Radians off its line at which a robot on two wheels has slowed to a turn on the spot."""
LOOKAHEAD = 0.25
"""It makes for the point so far along its line."""


class LineFollower:
    """A walker acts late, so it is steered by where the commands already sent will take it."""

    def __init__(self, body: RobotType, scale: float) -> None:
        self._body = body
        self.tolerance = POSITION_TOLERANCE * scale
        self._short_move = SHORT_MOVE * scale
        self._lookahead = LOOKAHEAD * scale
        self._sent: deque[tuple[float, Velocity]] = deque()

    def add_command(self, velocity: Velocity, now: float) -> None:
        self._sent.append((now, velocity))
        while len(self._sent) > 1 and self._sent[1][0] <= now - self._body.delay:
            self._sent.popleft()

    def predict(self, pose: Pose, now: float) -> Pose:
        point, yaw = pose
        ends = [then for then, _ in self._sent][1:]
        for (start, velocity), end in zip(self._sent, [*ends, now], strict=False):
            seconds = max(end - max(start, now - self._body.delay), 0.0)
            midway = yaw + velocity.turn * seconds / 2
            point += complex(velocity.forward, velocity.left) * cmath.rect(seconds, midway)
            yaw += velocity.turn * seconds
        return Pose(point, yaw)

    def follow(
        self, pose: Pose, start: complex, end: complex, speed: float, facing: float | None
    ) -> Velocity:
        """Towards `end`, and STILL once there. With `facing`, it keeps that yaw on the way."""
        remaining = end - pose.point
        line = end - start
        if abs(remaining) < self.tolerance:
            return STILL
        # Setting off gently spares the wheels from slipping.
        top_speed = min(speed, 0.1 + 2 * abs(pose.point - start))
        if not self._body.sideways:
            return self._roll(pose, remaining, line, top_speed, facing)
        if abs(line) < self._short_move:
            return self._velocity(pose, remaining * min(GAIN, speed / abs(remaining)), facing)
        way = line / abs(line)
        if self._body.drive == "walking" and facing is None:
            facing = cmath.phase(way)
            if (
                abs(turn_between(pose.yaw, facing)) > WALKS_WITHIN
                and abs(remaining) > self._short_move / 2
            ):
                return self.face(pose, facing)
        ahead, aside = (remaining / way).real, (remaining / way).imag
        onwards = math.copysign(min(GAIN * abs(ahead), top_speed), ahead)
        return self._velocity(pose, way * complex(onwards, GAIN * aside), facing)

    def push(self, pose: Pose, start: complex, way: complex, speed: float) -> Velocity:
        """At `speed`, along the line from `start` in the direction `way`."""
        aside = ((start - pose.point) / way).imag
        aim = way if self._body.sideways else way * complex(self._lookahead, aside)
        return self._velocity(pose, way * complex(speed, aside), cmath.phase(aim))

    def face(self, pose: Pose, yaw: float) -> Velocity:
        """On the spot, and STILL once there."""
        aligned = abs(turn_between(pose.yaw, yaw)) < YAW_TOLERANCE
        return STILL if aligned else self._velocity(pose, 0j, yaw)

    def _roll(
        self, pose: Pose, remaining: complex, line: complex, speed: float, facing: float | None
    ) -> Velocity:
        """On two wheels: turn, then drive. It backs up for a short way, or to keep `facing`,
        unless its base limits reversing.
        """
        if abs(line) < self._short_move:
            aim = remaining
            ahead = abs(remaining) if abs(remaining) > 2 * self.tolerance else 0.0
            facing = pose.yaw
        else:  # any sideways error at the end is left for a short move
            way = line / abs(line)
            ahead, aside = (remaining / way).real, (remaining / way).imag
            aim = way * complex(min(max(ahead, self._lookahead / 2), self._lookahead), aside)
        if ahead < self.tolerance:
            return STILL
        may_back = facing is not None and self._body.max_reverse is None
        backs = may_back and abs(turn_between(facing or 0.0, cmath.phase(aim))) > math.pi / 2
        turn = turn_between(pose.yaw, cmath.phase(-aim if backs else aim))
        onwards = min(GAIN * ahead, speed) * max(1 - (turn / ROLLS_WITHIN) ** 2, 0)
        return self._body.limit(
            Velocity(-onwards if backs else onwards, 0.0, 1.5 * TURN_GAIN * turn)
        )

    def _velocity(self, pose: Pose, on_grid: complex, facing: float | None) -> Velocity:
        own = on_grid * cmath.rect(1, -pose.yaw)
        turn = 0.0 if facing is None else TURN_GAIN * turn_between(pose.yaw, facing)
        return self._body.limit(Velocity(own.real, own.imag, turn))
