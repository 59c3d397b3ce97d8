"""Limits that no network can overrule: on nearing the leader, on reversing and on searching."""

import cmath
import math
from collections import deque

import numpy as np

from tandem.follow.task.definition import Task

KEEP_CLEAR = 0.35
"""The room between the rims within which a follower goes no nearer, as a share of both radii."""
REVERSE_METRES = 0.3
"""How far a follower reverses at a stretch."""
EXCESS_METRES = 0.08
"""How much further it reverses than its leader could have."""
REVERSE_SCALE_SPEED = 0.1
"""Both of those grow in proportion to a top speed above this."""
SEARCH_SECONDS = 6.0


def nearest_gap(task: Task) -> float:
    """Within it, a follower does not drive towards its leader."""
    return (1 + KEEP_CLEAR) * task.contact_gap


def edge_margin(task: Task, leader: complex) -> float:
    """From a leader's middle to the side of the image, in its own half widths."""
    camera = task.mounted
    if camera.view == "top":
        return math.inf
    seen = (leader - complex(*camera.position[:2])) * cmath.rect(1, -camera.yaw)
    half_width = math.atan2(task.leader_robot.outer_radius, abs(seen))
    return (math.radians(camera.fov_deg / 2) - abs(cmath.phase(seen))) / half_width


def is_hard_to_see(task: Task, leader: complex, scan: np.ndarray) -> bool:
    """Whether a leader is at the edge of the view, or behind something that the scan shows."""
    radius = task.leader_robot.outer_radius
    if edge_margin(task, leader) < 1:
        return True
    points = scan * abs(leader) / leader
    before = (points.real > task.robot.outer_radius) & (points.real < abs(leader) - 1.5 * radius)
    return bool((before & (np.abs(points.imag) < 1.2 * radius)).any())


def faces_wall(task: Task, scan: np.ndarray) -> bool:
    """Whether the scan shows something so near ahead that it may fill the camera's view."""
    ahead = np.abs(np.angle(scan) - task.camera_yaw) < math.radians(task.camera.fov_deg / 2)
    return bool((np.abs(scan[ahead]) < task.formation.gap).any())


class ReverseLimit:
    """No camera looks behind, so reversing is limited. Driving forwards restores the allowance."""

    def __init__(self, task: Task) -> None:
        self._leaders_reverse_speed = -task.leader.speed * min(task.leader.factors[0], 0)
        self._scale = max(task.max_speed / REVERSE_SCALE_SPEED, 1)
        self._reversed = 0.0
        self._excess = 0.0

    @property
    def reached(self) -> bool:
        return max(self._reversed / REVERSE_METRES, self._excess / EXCESS_METRES) >= self._scale

    def move(self, distance: float, seconds: float) -> None:
        # Standing restores nothing, or a follower that is wrong about its leader would creep away.
        allowed = self._leaders_reverse_speed * seconds if distance else 0.0
        self._reversed = max(self._reversed - distance, 0)
        self._excess = max(self._excess - distance - allowed, 0)


class LeaderSearch:
    """Turning on the spot to look for a leader that was last seen at `bearing_error`."""

    def __init__(self, task: Task, rate: float, bearing_error: float, at_trails_end: bool) -> None:
        self._rate = min(rate / (1 + 2 * task.robot.delay), task.robot.max_turn_rate)
        self._duration = SEARCH_SECONDS
        if at_trails_end:  # It may have gone round a corner either way.
            self._pause = 0.0
            self._duration *= 2
            degrees = [100, -100, 0]
        elif abs(bearing_error) > math.radians(task.camera.fov_deg / 4):
            self._pause = 0.2
            degrees = [90]
        else:  # It did not leave by a side, so it may be hidden for a moment, or on either.
            self._pause = 1.0
            degrees = [45, -45, 0]
        side = math.copysign(1, bearing_error)
        self._headings = deque(side * math.radians(angle) for angle in degrees)
        self._turn_per_step = self._rate * task.period
        self._turned = 0.0
        self._seconds = 0.0

    def turn_rate(self, turn: float, seconds: float) -> float:
        """After `seconds` more, in which the robot was told to `turn`."""
        self._seconds += seconds
        if not self._pause < self._seconds < self._pause + self._duration:
            return 0.0
        self._turned += turn
        if self._headings and abs(self._headings[0] - self._turned) < self._turn_per_step:
            self._headings.popleft()
        if not self._headings:
            return 0.0
        return math.copysign(self._rate, self._headings[0] - self._turned)
