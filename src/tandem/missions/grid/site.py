"""A grid task at its true size: which robots, how large the cells, and where in `map`."""

import cmath
import math
import re
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from tandem.missions import answers
from tandem.missions.grid.floor import Floor, heading_of
from tandem.missions.grid.traffic import SMALL_TEAM, Push, Traffic
from tandem.missions.mission import Mission
from tandem.missions.poses.source import Pose
from tandem.missions.task import Situation
from tandem.missions.tasks import load_task
from tandem.plan.grids import Cell, GridSettings
from tandem.settings import Settings
from tandem.vision.arena import Radians

PAPER_CELL = 0.55
PAPER_RADII = 0.15, 0.225
"""The bodies that the paper's cells suit: from a Nao to a Robotino 3."""
MAX_CELL = 5.0


class Origin(Settings):
    """The grid's bottom left corner in `map`, and the direction in which its columns count."""

    x: float = Field(0.0, ge=-100, le=100)
    y: float = Field(0.0, ge=-100, le=100)
    yaw: Radians = 0.0


class GridMission(Mission):
    cell: float | None = Field(None, ge=0.05, le=MAX_CELL)
    """A cell's side, in metres. It follows from the body and the team unless given."""
    origin: Origin = Origin()
    grid: GridSettings = GridSettings()
    """The map's variant, as `tandem plan solve` takes it."""
    box_depth: float | None = Field(None, ge=0.02, le=MAX_CELL)
    """Metres from the side that is pushed to the far one: 0.6 of a cell unless given."""


class Site:
    """What follows from a grid mission's settings."""

    def __init__(self, mission: GridMission) -> None:
        self.mission = mission
        self.task = load_task(mission.task, mission.grid, mission.options)
        mission.check_services(self.task)
        self.layout = self.task.layout
        self.robots = len(self.layout.starts)
        self.body = mission.body()
        self.scale = self.body.outer_radius / min(
            max(self.body.outer_radius, PAPER_RADII[0]), PAPER_RADII[1]
        )
        self.floor = Floor(self.layout, mission.cell or self._default_cell(), self.scale)
        cell = self.floor.cell
        self.props = {
            name: complex((len(cells) - 0.3) * cell, mission.box_depth or 0.6 * cell)
            for name, cells in self.task.props.items()
        }
        """The size of each."""
        self._has_headings = bool(self.start(0).headings)

    @property
    def default_names(self) -> list[str]:
        """For the robots: nao1, nao2, or turtlebot3_1."""
        kind = "_".join(re.findall("[a-z0-9]+", self.body.name.lower()))[:40].strip("_")
        kind = kind if kind[:1].isalpha() else "robot"
        return [f"{kind}{'_' * kind[-1].isdigit()}{n + 1}" for n in range(self.robots)]

    def traffic(self) -> Traffic:
        return Traffic(self.floor, self.body.outer_radius)

    def on_grid(self, pose: Pose) -> Pose:
        """A pose in `map`, in the grid's frame."""
        origin = self.mission.origin
        point = (pose.point - complex(origin.x, origin.y)) * cmath.rect(1, -origin.yaw)
        return Pose(point, pose.yaw - origin.yaw)

    def on_map(self, point: complex, yaw: float = 0.0) -> np.ndarray:
        origin = self.mission.origin
        turned = point * cmath.rect(1, origin.yaw)
        return np.array([origin.x + turned.real, origin.y + turned.imag, origin.yaw + yaw])

    def start(self, seed: int) -> Situation:
        """The task's start. Where that is unknown, `seed` draws one."""
        with answers.blamed(self.task):
            return self.task.start(np.random.default_rng([seed, 6]))

    def situation(self, poses: Sequence[Pose]) -> Situation:
        """From where the robots are, and then the props."""
        floor = self.floor
        robots = poses[: self.robots]
        props = []
        for cells, pose in zip(self.task.props.values(), poses[self.robots :], strict=True):
            first = floor.cell_at(pose.point - floor.middle(cells) + floor.centre(cells[0]))
            props.append(tuple(Cell(first.column + n, first.row) for n in range(len(cells))))
        headings = tuple(heading_of(pose.yaw) for pose in robots if self._has_headings)
        return Situation(tuple(floor.cell_at(p.point) for p in robots), headings, tuple(props))

    def pushes(self, now: Situation, wanted: Situation) -> list[Push]:
        """The props that move from one to the other."""
        found = []
        for name, before, after in zip(self.props, now.props, wanted.props, strict=True):
            pushers = tuple(robot for robot, cell in enumerate(wanted.cells) if cell in before)
            if before != after and not pushers:
                raise answers.fault(self.task.move, f"moved the {name}; a robot must follow it")
            if before != after:
                found.append(Push(name, before, after, pushers))
        return found

    def _default_cell(self) -> float:
        """The paper's, to scale. If none of those holds the task's crowd, a comfortable one."""
        default = math.ceil(100 * PAPER_CELL * self.scale - 1e-6) / 100

        def roomy(cell: float, margins: float) -> bool:
            traffic = Traffic(Floor(self.layout, cell, self.scale), self.body.outer_radius)
            margin = margins * traffic.min_margin
            return any(traffic.holds(at, self.task.crowd, margin) for at in self.layout.cells)

        if self.task.crowd <= 2 or (self.task.crowd <= SMALL_TEAM and roomy(default, 1)):
            return default
        sizes = (round(default * tenths / 10, 2) for tenths in range(10, 100))
        return next((cell for cell in sizes if roomy(cell, 3)), default)
