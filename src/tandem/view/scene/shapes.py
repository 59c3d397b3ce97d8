"""What stands on the floor at some time: markers, robots, their paths and their names."""

import itertools
from collections.abc import Iterator

from tandem.bags.decoding import Decoded
from tandem.view.colours import robot_colour
from tandem.view.description import Description
from tandem.view.scene.markers import (
    DELETE,
    DELETE_ALL,
    Key,
    Kind,
    Look,
    MarkerHistory,
    Shape,
    Shapes,
    Vector,
    shape_of,
    wxyz,
    xyz,
)
from tandem.view.timeline import ESTIMATES, MARKERS, POSE, Timeline

PICTURE = "/markers"
SCENERY = "/markers/scenery"
ROBOTS = "robots"
PATHS = "paths"
NAMES = "names"
_FOR_RVIZ = NAMES, "actions"
"""The page writes these itself, from topics that are more recent than the picture."""
RECENT_POSES = 200
"""Among which to look for the one that a marker was drawn at."""
PATH_POSES = 2000
ARROW_SIZE = 0.3, 0.05, 0.05

Moves = dict[tuple[float, ...], list[Decoded]]
"""From each (x, y) that a robot had before a picture was drawn, the poses that it had after it."""


class ShapeFinder:
    """Tandem's own runs draw whole pictures. In other bags, robots are drawn from their poses."""

    def __init__(self, timeline: Timeline, run: Description) -> None:
        self._timeline = timeline
        self._robots = run.robots
        self._histories: dict[str, MarkerHistory] = {}
        self._scenery: Shapes = {}

    def at(self, time: int) -> Shapes:
        timeline = self._timeline
        shapes: Shapes = {}
        for topic in timeline.named(*MARKERS):
            if self._robots and topic == PICTURE:
                shapes |= self._picture(time)
            elif self._robots and topic == SCENERY:
                # It is sent once, when a fast simulation is already some way along.
                self._scenery = self._scenery or MarkerHistory(timeline, topic).at(timeline.end)
                shapes |= self._scenery
            else:
                shapes |= self._histories.setdefault(topic, MarkerHistory(timeline, topic)).at(time)
        if not (self._robots and PICTURE in timeline.topics):
            shapes |= self._from_poses(time)
        return shapes

    def _picture(self, time: int) -> Shapes:
        """The last one that has robots in it, or else the first, with them moved to `time`."""
        timeline = self._timeline
        last = list(timeline.before(PICTURE, time, 1))
        nearby = itertools.chain(last, timeline.after(PICTURE, time, 4))
        with_robots = (one for one in nearby if any(m.ns == ROBOTS for m in one[1].markers))
        if not (chosen := next(itertools.chain(with_robots, last), None)):
            return {}
        drawn, picture = chosen
        moves = self._moves(drawn, time)
        shapes = {}
        for marker in picture.markers:
            if marker.action in (DELETE, DELETE_ALL) or marker.ns in _FOR_RVIZ:
                continue
            shape = shapes[Key(PICTURE, marker.ns, marker.id)] = _moved(marker, moves)
            if marker.ns == ROBOTS and marker.id in range(len(self._robots)):
                x, y, middle = shape.position
                radius = shape.look.size[1] / 2
                label = _label(
                    self._caption(self._robots[marker.id], time), (x, y + radius, 2 * middle)
                )
                shapes[Key(PICTURE, NAMES, marker.id)] = label
        return shapes

    def _caption(self, robot: str, time: int) -> str:
        action = self._timeline.latest(f"/{robot}/action", time)
        return f"{robot}: {action.value}" if action else robot

    def _moves(self, drawn: int, time: int) -> Moves:
        timeline = self._timeline
        moves: Moves = {}
        for topic in timeline.named(POSE):
            if not (topic.endswith("/pose") and (now := timeline.latest(topic, time))):
                continue
            earlier = list(timeline.before(topic, drawn, RECENT_POSES))[::-1]
            later = timeline.after(topic, drawn, len(timeline.times(topic, drawn + 1, time)))
            poses = [message.pose for when, message in (*earlier, *later) if when <= time]
            for index, (_, message) in enumerate(earlier):
                moves[xyz(message.pose.position)[:2]] = poses[index + 1 :] or [now.pose]
        return moves

    def _from_poses(self, time: int) -> Iterator[tuple[Key, Shape]]:
        for index, topic in enumerate(self._timeline.named(*ESTIMATES, POSE)):
            recent = (message.pose for _, message in self._timeline.before(topic, time, PATH_POSES))
            if not (poses := [getattr(pose, "pose", pose) for pose in recent]):
                continue
            colour = *robot_colour(index), 1.0
            points = tuple(xyz(pose.position) for pose in poses)
            arrow = Look(Kind.ARROW, ARROW_SIZE, colour)
            yield Key(topic, ROBOTS, 0), Shape(arrow, points[0], wxyz(poses[0].orientation))
            yield Key(topic, PATHS, 0), Shape(Look(Kind.LINE_STRIP, (0.01, 0, 0), colour, points))
            yield Key(topic, NAMES, 0), _label(topic, points[0])


def _moved(marker: Decoded, moves: Moves) -> Shape:
    """What was drawn at a robot's pose goes on with the robot, and its path grows."""
    look, position, orientation = shape_of(marker)
    if marker.frame_locked and (poses := moves.get(position[:2])):
        position = poses[-1].position.x, poses[-1].position.y, position[2]
        orientation = wxyz(poses[-1].orientation)
    if marker.ns == PATHS and look.points:
        further = (xyz(pose.position) for pose in moves.get(look.points[-1][:2], ()))
        look = look._replace(points=(*look.points, *further))
    return Shape(look, position, orientation)


def _label(text: str, position: Vector) -> Shape:
    return Shape(Look(Kind.TEXT, (0, 0, 0), (0, 0, 0, 1), text=text), position)
