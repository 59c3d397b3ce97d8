"""Adapts the controller to driving along its leader's trail.

The DQN knows how to follow a leader that is straight ahead, so it is shown the trail straightened
out. Its gap error is the distance to the leader along the trail, less the gap. Its bearing error
is the turn that would head the follower along the trail and back onto it, as in the Stanley
controller (Hoffmann et al. 2007). The turn rate that the trail's bend needs is added to its action.

Lengths here that have no unit are in the follower's radii, so that they suit any robot.
"""

import cmath
import math

import numpy as np

from tandem.follow.control.history import CommandHistory
from tandem.follow.control.sensors import Pose
from tandem.follow.control.trail.detour import MARGIN, clearances, plan_detour
from tandem.follow.control.trail.mapper import SPACING, TrailMapper
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.follow.task.trail import Curve, Projection
from tandem.robots.motion import Velocity
from tandem.safety.obstacles import stopping_speed

SHORT_TRAIL = 0.3
"""With less than so many gaps of trail left, it drives on towards a tentative detection."""
SMOOTHING = 0.5
"""The standard deviation by which the trail is smoothed. It cuts a right angle by 0.4 of that."""
REJOIN_DISTANCE = 1.5
"""The distance over which an offset from the trail dies away."""
SMOOTHING_SECONDS, REJOIN_SECONDS = 0.2, 0.8
"""For a fast robot, both are at least as far as it drives in these times at its top speed."""
SCAN_AHEAD, PLAN_AHEAD = 5.0, 8.0
"""How far along the trail it looks for obstacles, and plans round them."""
DETOUR_LOOKAHEAD = 1.5
"""On a detour it heads for the point so far ahead (pure pursuit), since a detour has kinks."""
HEADING_POINTS = 12
"""The trail's last direction is that of so many of its points."""
LEADER_ZONE = 1.4
"""What the scan shows within so many of the leader's radii from it is the leader."""
GAP_RANGE, HEADING_RANGE = 0.12, 0.25
"""The errors that the DQN can answer, as a share of the gap and in radians. Its actions are smaller
than most robots can do, so the rest of an error adds to its action in proportion."""
SPEED_GAIN, TURN_GAIN = 0.8, 2.0
"""Those proportions, in 1/s."""
TOP_TURN_RATE = 1.2
WIDEST_DRIVING = math.radians(35)
"""With its heading further out than this, it turns on the spot."""
BRAKING = 0.3
"""m/s², before a bend and before the trail's end."""
FAST = 1.0
"""m/s. That braking and the top turn rate grow in proportion to a top speed above this."""
STRAIGHT = math.radians(15)
"""It reverses only while its leader is this nearly straight ahead."""
REVERSE_WITHIN = 0.07
"""And only once it is too near by this share of the gap."""


class TrailAdapter:
    """For each frame: `locate`, `see` or `miss`, `plan`, and then the DQN's part."""

    def __init__(self, task: Task, trained_goal: complex, history: CommandHistory) -> None:
        self._task = task
        self._trained_goal = trained_goal
        self._history = history
        self._radius = task.robot.outer_radius
        self._smoothing = max(SMOOTHING * self._radius, SMOOTHING_SECONDS * task.max_speed)
        self._rejoin_distance = max(REJOIN_DISTANCE * self._radius, REJOIN_SECONDS * task.max_speed)
        haste = max(task.max_speed / FAST, 1)
        self._top_turn_rate = haste * TOP_TURN_RATE
        self._braking = min(haste * BRAKING, task.robot.max_acceleration or math.inf)
        self._latency = (task.delay_steps + 0.5) * task.period + task.motor_lag
        self._pose = Pose(0j, 0.0)
        self._mapper: TrailMapper | None = None
        self._unseen_travel = 0.0
        """How far the leader is taken to have driven since its last good detection."""
        self._along = 0.0
        """How far along the trail the follower is."""
        self._remaining = math.inf
        self._detour: Curve | None = None
        self._gap_error = self._heading_error = self._curvature = self._speed_limit = 0.0
        self._reverse_limit = 0.0
        self.offset = 0.0
        """Metres to the left of the trail."""
        self.arrived = False
        """Whether the follower is at the trail's end."""
        self.held_up = False
        """Whether to plan a detour though the trail is clear: the way back to it may not be."""
        self.extension = 0.0
        """Metres by which the trail is taken to go straight on, until the leader is seen again."""

    @property
    def on_detour(self) -> bool:
        return self._detour is not None

    def forget(self) -> None:
        self._mapper = self._detour = None

    def locate(self, pose: Pose, seconds: float) -> bool:
        """Take the follower's odometry. False if that has jumped, so that the trail is lost."""
        robot = self._task.robot
        way = abs(pose.position - self._pose.position)
        turn = abs(math.remainder(pose.heading - self._pose.heading, math.tau))
        self._pose = pose
        if (
            way > self._radius + 2 * robot.max_speed * seconds
            or turn > 0.5 + 2 * robot.max_turn_rate * seconds
        ):
            self.forget()
        return self._mapper is not None

    def see(self, leader: Detection) -> bool:
        """Returns whether the detection was good enough to join the trail."""
        if self.extension and self._remaining < self.extension + leader.gap / 4:
            self.forget()  # it has left the true trail behind, and the way to the leader is clear
        self.extension = 0.0
        if not self._mapper:
            self._mapper = TrailMapper(self._task, self._pose, leader)
            self._along = leader.gap
        elif not self._mapper.add(self._pose, leader):
            return False
        self._unseen_travel = 0.0
        return True

    def miss(self) -> None:
        if self._mapper:
            self._mapper.miss()

    def assume_travel(self, metres: float) -> None:
        self._unseen_travel += metres

    def plan(self, gap: float, leader_speed: float, scan: np.ndarray | None) -> bool:
        """Find the errors from the trail, or from a detour. False if the way is blocked.

        It closes on a leader that drives at `leader_speed` no faster than it can brake at the gap.
        """
        mapper = self._mapper
        assert mapper
        self._along -= mapper.trail.trim(self._along - gap)
        pose = self._pose_after_delay()
        points = [*mapper.trail.points, mapper.trail.end]
        if self.extension:
            if mapper.tentative is not None:  # a glimpse is often all that shows a turn into a door
                points.append(mapper.tentative)
            way = points[-1] - points[max(len(points) - HEADING_POINTS, 0)]
            points.append(points[-1] + self.extension * way / abs(way))
        trail, on_trail = self._project(points, pose)
        remaining = trail.length - on_trail.along
        self._gap_error = remaining + trail.beyond_end(mapper.leader) + self._unseen_travel - gap
        if scan is None or remaining < SMOOTHING * self._radius:
            self._detour = None
        elif not self._avoid(trail, on_trail, self._others(scan, mapper.leader)):
            return False
        is_short = remaining < SHORT_TRAIL * gap and not (self._detour or self.extension)
        if mapper.tentative is not None and is_short:
            trail, on_trail = self._project([*points, mapper.tentative], pose)
            remaining = trail.length - on_trail.along
            self._gap_error = min(self._gap_error, remaining - SHORT_TRAIL * gap)
        self._along, self.offset = on_trail
        self._remaining = remaining
        self.arrived = remaining < SMOOTHING * self._radius
        route = self._detour or trail
        self._steer(route, route.project(pose.position) if self._detour else on_trail, pose)
        bearing = cmath.phase(complex(pose.to_robot(mapper.leader)))
        may_reverse = abs(bearing) < STRAIGHT and not (self._detour or self._unseen_travel)
        too_near = max(-self._gap_error - REVERSE_WITHIN * gap, 0) * may_reverse
        self._reverse_limit = min(2 * SPEED_GAIN * too_near, self._speed_limit)
        closing_speed = stopping_speed(self._task.robot, self._gap_error)
        self._speed_limit = min(self._speed_limit, max(leader_speed, 0) + closing_speed)
        return True

    def as_trained(self) -> complex:
        """Where the DQN is told that the leader is."""
        heading_error = min(max(self._heading_error, -HEADING_RANGE), HEADING_RANGE)
        across = abs(self._trained_goal) * heading_error
        return self._trained_goal + complex(self._gap_error, across)

    def to_command(self, speed: float, turn: float) -> Velocity:
        """What to tell the robot, for the DQN's action."""
        point_velocity = speed + 1j * turn * self._trained_goal
        forward = min(point_velocity.real, self._task.max_speed)
        forward += SPEED_GAIN * _excess(self._gap_error, GAP_RANGE * abs(self._trained_goal))
        forward = min(max(forward, -self._reverse_limit), self._speed_limit)
        own_turn = point_velocity.imag / abs(self._trained_goal) + forward * self._curvature
        gain = TURN_GAIN / (1 + self._task.robot.delay)
        own_turn += gain * _excess(self._heading_error, HEADING_RANGE)
        own_turn = min(max(own_turn, -self._top_turn_rate), self._top_turn_rate)
        return self._task.robot.limit(Velocity(forward, 0.0, own_turn))

    def to_action(self, command: Velocity) -> tuple[float, float]:
        """The action that would have moved the follower so, on a straight trail."""
        across = (command.turn - command.forward * self._curvature) * abs(self._trained_goal)
        turn = across / self._trained_goal.real
        return command.forward + turn * self._trained_goal.imag, turn

    def _pose_after_delay(self) -> Pose:
        pose = self._pose
        for command in self._history.queued:
            forward, left, turn = np.multiply(command, self._task.period).tolist()
            step = complex(forward, left) * cmath.rect(1, turn / 2)
            pose = Pose(complex(pose.to_odom(step)), pose.heading + turn)
        return pose

    def _project(self, points: list[complex], pose: Pose) -> tuple[Curve, Projection]:
        trail = Curve(points).smoothed(self._smoothing)
        window = 2 * self._radius
        return trail, trail.project(pose.position, self._along - window, self._along + window)

    def _others(self, scan: np.ndarray, leader: complex) -> np.ndarray:
        """The scan in the odometry's frame, without the leader."""
        points = self._pose.to_odom(scan)
        zone = 0.0 if self.extension else LEADER_ZONE * self._task.leader_robot.outer_radius
        return points[np.abs(points - leader) > zone]

    def _avoid(self, trail: Curve, on_trail: Projection, others: np.ndarray) -> bool:
        """Begin, renew or end a detour. False if there is no room for one."""
        radius = self._radius
        rejoined = not self._detour or abs(on_trail.left) < SPACING * radius
        if rejoined and not self.held_up and self._is_clear(trail, on_trail.along, others, MARGIN):
            self._detour = None
            return True
        if detour := self._detour:
            along = detour.project(self._pose.position).along
            usable = detour.length - along > min(2 * radius, trail.length - on_trail.along - radius)
            # A smaller margin, or the scan's noise would have it plan again at every step.
            if usable and self._is_clear(detour, along, others, 0.7 * MARGIN):
                return True
        length = min(PLAN_AHEAD * radius, trail.length - on_trail.along)
        planned = plan_detour(trail, on_trail, length, others, radius, self._detour)
        self._detour = planned and planned.smoothed(SMOOTHING * radius)
        return planned is not None

    def _is_clear(self, route: Curve, along: float, obstacles: np.ndarray, margin: float) -> bool:
        ahead = along + self._radius * np.arange(0, SCAN_AHEAD, SPACING)
        return bool(clearances(route.point_at(ahead), obstacles, self._radius).min() > margin)

    def _steer(self, route: Curve, on_route: Projection, pose: Pose) -> None:
        robot = self._task.robot
        speed = self._history.last.forward
        span = self._smoothing
        soon = on_route.along + speed * self._latency
        if self._detour:
            aim = route.point_at(np.array(on_route.along + DETOUR_LOOKAHEAD * self._radius))
            wanted = cmath.phase(complex(aim) - pose.position)
            self._curvature = 0.0
        else:
            # Reversing, the turn that leads back to the trail is the other way. At rest it is none.
            direction = min(max(speed / (0.15 * self._task.max_speed), -1), 1)
            rejoin = -direction * math.atan(on_route.left / self._rejoin_distance)
            wanted = float(route.heading_at(on_route.along)) + rejoin
            self._curvature = float(route.curvature_at(soon, span))
        self._heading_error = math.remainder(wanted - pose.heading, math.tau)

        ahead = self._radius * np.arange(0, SCAN_AHEAD, SPACING)
        bends = np.abs(route.curvature_at(soon + ahead, span))
        in_bends = 1 / (1 / robot.max_speed + bends / min(robot.max_turn_rate, self._top_turn_rate))
        in_bends[soon + ahead >= route.length] = 0
        limit = float(np.sqrt(in_bends**2 + 2 * self._braking * ahead).min())
        self._speed_limit = limit * max(1 - (self._heading_error / WIDEST_DRIVING) ** 2, 0)


def _excess(error: float, limit: float) -> float:
    """The part of an error that is beyond the limit, on either side."""
    return error - min(max(error, -limit), limit)
