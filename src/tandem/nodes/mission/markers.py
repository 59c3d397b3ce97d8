"""The markers nodes: the floor, its places, the robots and their actions, for a viewer."""

import functools
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from visualization_msgs.msg import Marker

from tandem.missions import answers
from tandem.missions.building import rules
from tandem.missions.building.floor import to_xy
from tandem.missions.building.site import Building
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.scene import CARDBOARD, prop_height, wall_height
from tandem.missions.grid.site import Site
from tandem.nodes import drawing
from tandem.nodes.base import Parameters
from tandem.nodes.canvas import CanvasNode
from tandem.nodes.messages import pose_of
from tandem.nodes.topics import LATCHED
from tandem.robots.robot_type import RobotType
from tandem.scenarios.mission.parameters import BuildingParameters, GridParameters
from tandem.view.colours import robot_colour

TRAIL_POINTS = 600
TRAIL_SPACING = 0.2
"""In robot radii."""


class _TeamMarkersNode(CanvasNode[Parameters]):
    def watch(self, names: Sequence[str], body: RobotType, props: Sequence[str] = ()) -> None:
        self._names = names
        self._body = body
        self._poses: dict[str, np.ndarray] = {}
        self._actions: dict[str, str] = {}
        self._trails = {name: deque[np.ndarray](maxlen=TRAIL_POINTS) for name in (*names, *props)}

    def begin(self) -> None:
        for name in self._trails:
            self.listen(PoseStamped, f"/{name}/pose", functools.partial(self._on_pose, name))
        for name in self._names:
            on_action = functools.partial(self._on_action, name)
            self.listen(KeyValue, f"/{name}/action", on_action, LATCHED)

    def draw(self) -> list[Marker]:
        radius = self._body.outer_radius
        height = self._body.size.height
        markers = []
        for index, name in enumerate(self._names):
            if (pose := self._poses.get(name)) is None:
                continue
            trail = [*self._trails[name], pose]
            markers += drawing.robot(index, pose, radius, height)
            markers.append(drawing.line("paths", index, trail, 0.01, robot_colour(index)))
            if action := self._actions.get(name):
                markers.append(drawing.label("actions", index, pose, height + 0.1, action))
        return markers

    def _on_pose(self, name: str, message: PoseStamped) -> None:
        self._poses[name] = pose = pose_of(message.pose)
        trail = self._trails[name]
        if not trail or np.hypot(*(pose - trail[-1])[:2]) > TRAIL_SPACING * self._body.outer_radius:
            trail.append(pose)

    def _on_action(self, name: str, action: KeyValue) -> None:
        self._actions[name] = action.value


class GridMarkersNode(_TeamMarkersNode[GridParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("grid_markers", GridParameters, **options)
        self._site = site = Site(self.settings.mission)
        self.watch(self.settings.names(site), site.body, list(site.props))

    def draw(self) -> list[Marker]:
        markers = super().draw()
        for name, outline in self._site.props.items():
            if (pose := self._poses.get(name)) is not None:
                size = outline.real, outline.imag, prop_height(self._site)
                markers.append(drawing.solid(name, 0, Marker.CUBE, pose, size, CARDBOARD))
        return markers

    def scenery(self) -> list[Marker]:
        site = self._site
        floor = self._site.floor
        labels: Mapping[Any, str] = {}
        if site.task.goal and not site.mission.sensor:  # else the facts change, or are unknown
            with answers.blamed(site.task):
                labels = site.task.labels(Episode(site.task, self.settings.seed).facts)
        markers = []
        for index, ends in enumerate(floor.lines()):
            points = map(site.on_map, ends)
            markers.append(drawing.line("grid", index, points, 0.01 * site.scale, drawing.GREY))
        for index, cell in enumerate(site.task.places):
            colour = drawing.RED if cell in labels else drawing.GREEN
            centre = site.on_map(floor.centre(cell))
            markers += drawing.place(
                index, str(labels.get(cell, "")), centre, floor.cell / 4, colour
            )
        for index, (middle, extent) in enumerate(floor.walls()):
            size = extent.real, extent.imag, wall_height(site)
            pose = site.on_map(middle)
            markers.append(drawing.solid("walls", index, Marker.CUBE, pose, size, drawing.GREY))
        return markers


class BuildingMarkersNode(_TeamMarkersNode[BuildingParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("building_markers", BuildingParameters, **options)
        self._building = Building.of(self.settings.mission)
        self._routes: dict[int, Marker] = {}
        self.watch(list(self._building.starts), self._building.body)

    def begin(self) -> None:
        super().begin()
        for index, name in enumerate(self._names):
            self.listen(Path, f"/{name}/route", functools.partial(self._on_route, index), LATCHED)

    def draw(self) -> list[Marker]:
        return [*super().draw(), *(one for one in self._routes.values() if len(one.points) > 1)]

    def scenery(self) -> list[Marker]:
        building = self._building
        occupancy = self._building.floor.map
        labels = {}
        if building.task.goal and not building.mission.sensor:
            labels = building.labels(rules.Episode(building.rules, self.settings.seed).facts)
        markers = [drawing.walls(occupancy.occupied, occupancy.resolution, occupancy.origin)]
        for index, (name, point) in enumerate(building.places.items()):
            text = f"{labels[name]}: {name}" if name in labels else name
            colour = drawing.RED if name in labels else drawing.GREEN
            markers += drawing.place(
                index, text, to_xy(point), 1.5 * building.body.outer_radius, colour
            )
        return markers

    def _on_route(self, index: int, route: Path) -> None:
        points = (pose_of(one.pose) for one in route.poses)
        self._routes[index] = drawing.line("routes", index, points, 0.04, robot_colour(index))
