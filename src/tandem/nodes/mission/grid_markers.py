"""The grid's markers node: cells, walls, props, the robots and their actions, for a viewer."""

import functools
from collections import deque
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import PoseStamped
from visualization_msgs.msg import Marker

from tandem.missions import answers
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.scene import CARDBOARD, prop_height, wall_height
from tandem.missions.grid.site import Site
from tandem.nodes import drawing
from tandem.nodes.canvas import CanvasNode
from tandem.nodes.messages import pose_of
from tandem.nodes.topics import LATCHED
from tandem.scenarios.mission.parameters import GridParameters

TRAIL_POINTS, TRAIL_SPACING = 600, 0.03


class GridMarkersNode(CanvasNode[GridParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("grid_markers", GridParameters, **options)
        self._site = Site(self.settings.mission)
        self._names = self.settings.names(self._site)
        self._poses: dict[str, np.ndarray] = {}
        self._actions: dict[str, str] = {}
        tracked = *self._names, *self._site.props
        self._trails = {name: deque[np.ndarray](maxlen=TRAIL_POINTS) for name in tracked}

    def _on_pose(self, name: str, message: PoseStamped) -> None:
        self._poses[name] = pose = pose_of(message.pose)
        trail = self._trails[name]
        if not trail or np.hypot(*(pose - trail[-1])[:2]) > TRAIL_SPACING * self._site.scale:
            trail.append(pose)

    def _on_action(self, name: str, action: KeyValue) -> None:
        self._actions[name] = action.value

    def begin(self) -> None:
        for name in self._trails:
            self.listen(PoseStamped, f"/{name}/pose", functools.partial(self._on_pose, name))
        for name in self._names:
            on_action = functools.partial(self._on_action, name)
            self.listen(KeyValue, f"/{name}/action", on_action, LATCHED)

    def draw(self) -> list[Marker]:
        site = self._site
        markers = []
        for name, outline in site.props.items():
            if (pose := self._poses.get(name)) is not None:
                size = outline.real, outline.imag, prop_height(site)
                markers.append(drawing.solid(name, 0, Marker.CUBE, pose, size, CARDBOARD))
        for index, name in enumerate(self._names):
            if (pose := self._poses.get(name)) is None:
                continue
            body, arrow = drawing.robot(index, pose, site.body.reach, site.body.size.height)
            trail = drawing.line("paths", index, [*self._trails[name], pose], 0.01, drawing.GREY)
            trail.color = body.color
            markers += [body, arrow, trail]
            if action := self._actions.get(name):
                markers.append(
                    drawing.label("actions", index, pose, site.body.size.height + 0.1, action)
                )
        return markers

    def scenery(self) -> list[Marker]:
        site, floor = self._site, self._site.floor
        with answers.blamed(site.task):
            labels = site.task.labels(Episode(site.task, self.settings.seed).facts)
        if site.mission.sensor or not site.task.goal:  # the facts are unknown, or change
            labels = {}
        places = [
            drawing.place(
                index,
                str(labels.get(cell, "")),
                site.on_map(floor.centre(cell)),
                floor.cell / 4,
                drawing.RED if cell in labels else drawing.GREEN,
            )
            for index, cell in enumerate(site.task.places)
        ]
        return [
            *(
                drawing.line("grid", index, map(site.on_map, ends), 0.01 * site.scale, drawing.GREY)
                for index, ends in enumerate(floor.lines())
            ),
            *(marker for place in places for marker in place),
            *(
                drawing.solid(
                    "walls",
                    index,
                    Marker.CUBE,
                    site.on_map(middle),
                    (extent.real, extent.imag, wall_height(site)),
                    drawing.GREY,
                )
                for index, (middle, extent) in enumerate(site.floor.walls())
            ),
        ]
