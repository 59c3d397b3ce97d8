"""The markers node: robots, their paths and each follower's tolerance zone."""

import functools
import math
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Odometry
from visualization_msgs.msg import Marker

from tandem.follow.task.course import LINE_WIDTH
from tandem.follow.task.definition import Formation, Task
from tandem.nodes import drawing
from tandem.nodes.canvas import CanvasNode
from tandem.nodes.follow.formations import track_formations
from tandem.nodes.messages import pose_of
from tandem.robots.motion import compose
from tandem.robots.occupancy import read_map
from tandem.scenarios.follow.parameters import TeamParameters
from tandem.view.colours import robot_colour

TRAIL_POINTS = 200
TRAIL_SPACING = 0.02
THIN = 0.003
"""A line's width. It and the spacing are in metres for e-pucks, and grow with the robots."""


class MarkersNode(CanvasNode[TeamParameters]):
    """Where nothing gives poses, a team is drawn by its detections and one follower's odometry."""

    def __init__(self, **options: Any) -> None:
        super().__init__("follow_markers", TeamParameters, **options)
        given = self.settings
        self._lineup = given.lineup()
        self._scale = given.task.contact_gap / Task().contact_gap
        self._poses: dict[int, np.ndarray] = {}
        self._tracked = self._by_odometry = False
        self._trails = [deque[Point](maxlen=TRAIL_POINTS) for _ in given.robots]
        self._bodies: list[list[Marker]] = []
        self._zones: dict[tuple[int, Formation, bool], Marker] = {}

    def begin(self) -> None:
        track_formations(self, self._lineup)
        given = self.settings
        course = self.settings.task.course
        points = course.path.points[:: 1 if course.waypoints else 25]
        self._course = drawing.line("line", 0, points, LINE_WIDTH * self._scale, drawing.GREY)
        for index, (name, kind) in enumerate(zip(given.robots, given.types, strict=True)):
            body = drawing.robot(index, np.zeros(3), kind.outer_radius, kind.size.height)
            trail = drawing.line("paths", index, [], THIN * self._scale, robot_colour(index))
            self._bodies.append([*body, trail])
            self.listen(PoseStamped, f"/{name}/pose", functools.partial(self._on_pose, index))

    def scenery(self) -> list[Marker]:
        given = self.settings
        markers = []
        for index, crate in enumerate(given.obstacles):
            pose = np.array([crate.x, crate.y, 0])
            size = [crate.size] * 3
            markers.append(drawing.solid("obstacles", index, Marker.CUBE, pose, size, drawing.GREY))
        if given.map:
            floor = read_map(Path(given.map))
            markers.append(drawing.walls(floor.occupied, floor.resolution, floor.origin))
        return markers

    def draw(self) -> list[Marker]:
        first = self.settings.robots[1]
        publishers = self.count_publishers
        untracked = publishers(f"/{first}/formation") > publishers(f"/{first}/pose")
        if untracked and not self._by_odometry:
            self._by_odometry = True
            self.listen(Odometry, f"/{first}/odom", self._on_odometry)
            for index, name in enumerate(self.settings.robots[1:], 1):
                on_detection = functools.partial(self._on_detection, index)
                self.listen(PoseStamped, f"/{name}/leader_pose", on_detection)
        markers = [self._course] if self._tracked else []
        for index, pose in self._poses.items():
            body, arrow, trail = self._bodies[index]
            trail.points = [*self._trails[index], drawing.to_point(pose)]
            markers += [drawing.placed(body, pose), drawing.placed(arrow, pose), trail]
            in_place = index and not self._lineup.on_trail[index - 1]
            if in_place and self._lineup.ahead[index - 1] in self._poses:
                markers.append(drawing.placed(self._zone(index), pose))
        return markers

    def _on_pose(self, index: int, message: PoseStamped) -> None:
        if not self._tracked:
            self._tracked = True
            self._poses.clear()
            for trail in self._trails:
                trail.clear()
        self._move(index, pose_of(message.pose))

    def _on_odometry(self, odometry: Odometry) -> None:
        if not self._tracked:
            self._move(1, pose_of(odometry.pose.pose))

    def _on_detection(self, index: int, detection: PoseStamped) -> None:
        """It has no heading, so the robots behind the first follower face as that does."""
        if self._tracked:
            return
        seen = pose_of(detection.pose)
        ahead = self._lineup.ahead[index - 1]
        if index == 1:
            self._move(ahead, compose(self._poses.setdefault(1, np.zeros(3)), seen))
        elif ahead in self._poses:
            self._move(index, compose(self._poses[ahead], seen * (-1, -1, 0)))

    def _move(self, index: int, pose: np.ndarray) -> None:
        self._poses[index] = pose
        trail = self._trails[index]
        spacing = TRAIL_SPACING * self._scale
        if not trail or math.dist((trail[-1].x, trail[-1].y), pose[:2]) > spacing:
            trail.append(drawing.to_point(pose))

    def _zone(self, index: int) -> Marker:
        """Where the centre of the robot ahead must stay: red once it has left."""
        formation = self._lineup.formations[index - 1]
        ahead = self._lineup.ahead[index - 1]
        lost = bool(formation.lost(formation.errors(self._poses[ahead], self._poses[index])))
        if (key := (index, formation, lost)) not in self._zones:
            gap_error, bearing_error = formation.tolerance
            arc = np.exp(1j * (formation.angle + np.linspace(-bearing_error, bearing_error, 12)))
            near, far = max(formation.gap - gap_error, 0) * arc, (formation.gap + gap_error) * arc
            ring = np.concatenate([near, far[::-1], near[:1]])
            outline = np.column_stack([ring.real, ring.imag])
            colour = drawing.RED if lost else drawing.GREEN
            self._zones = {k: zone for k, zone in self._zones.items() if k[0] != index}
            self._zones[key] = drawing.line("tolerance", index, outline, THIN * self._scale, colour)
        return self._zones[key]
