"""Builds the leader's trail, in the odometry's frame, from detections of uneven quality."""

import math
from collections import deque

import numpy as np

from tandem.follow.control.safety import edge_margin
from tandem.follow.control.sensors import Pose
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.follow.task.trail import Trail

SPACING = 0.2
"""Between the trail's points, in the follower's radii."""
DETECTION_LAG = 0.12
"""Seconds over which detections are averaged, after a median of three, before they are added."""
POOR_STD = 2.5
"""A detection is poor with so many times the usual standard deviation."""
STD_STEP = 1.02
"""The factor by which each frame moves that usual one, which so finds the median."""
IN_VIEW = 0.5
"""It is also poor if its middle is nearer to the image's edge than so many of its half widths."""
POOR_SECONDS = 2.5
"""After so long with only poor detections, they are added all the same."""


class TrailMapper:
    """A leader that is half out of the image, or half hidden, may seem 30% too far away. Such a
    detection would put a spike in the trail, so it only says where the trail may go on."""

    def __init__(self, task: Task, pose: Pose, leader: Detection) -> None:
        self._task = task
        self.leader = complex(pose.to_odom(leader.place))
        """Its last good detection."""
        self.tentative: complex | None = None
        """A later one that is not part of the trail."""
        # It begins behind the follower, which may have to reverse.
        behind = 2 * pose.position - self.leader
        self.trail = Trail(behind, self.leader, SPACING * task.robot.outer_radius)
        self._recent = deque([self.leader] * 3, maxlen=3)
        self._usual_std = leader.gap_std / leader.gap
        self._poor_seconds = 0.0
        self._missed_seconds = 0.0

    def add(self, pose: Pose, leader: Detection) -> bool:
        """Returns whether it has joined the trail."""
        period = self._task.period
        point = complex(pose.to_odom(leader.place))
        self._poor_seconds = self._poor_seconds + period if self._is_poor(leader) else 0.0
        if 0 < self._poor_seconds < POOR_SECONDS:
            self.tentative = point
            self.miss()
            return False
        self._recent.append(point)
        if len(self._recent) < 3:
            self.tentative = point
            return False
        median = complex(*np.median([(one.real, one.imag) for one in self._recent], axis=0))
        share = 1 - math.exp(-(self._missed_seconds + period) / DETECTION_LAG)
        self.trail.extend(self.trail.end + share * (median - self.trail.end))
        self.leader = point
        self.tentative = None
        self._missed_seconds = 0.0
        return True

    def miss(self) -> None:
        """For a frame without a good detection."""
        self._missed_seconds += self._task.period
        if self._missed_seconds > 2.5 * self._task.period:
            self._recent.clear()

    def _is_poor(self, leader: Detection) -> bool:
        std = leader.gap_std / leader.gap
        self._usual_std *= STD_STEP if std > self._usual_std else 1 / STD_STEP
        return std > POOR_STD * self._usual_std or edge_margin(self._task, leader.place) < IN_VIEW
