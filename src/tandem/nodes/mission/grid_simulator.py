"""The grid simulator node: robots, walls and props under an overhead camera."""

from typing import Any

from tandem.missions.grid.judge import GridJudge
from tandem.missions.grid.scene import grid_scene
from tandem.missions.grid.site import Site
from tandem.nodes.mission.actions import Actions
from tandem.nodes.mission.simulator import MissionSimulatorNode
from tandem.scenarios.mission.parameters import GridSimulatorParameters
from tandem.worlds.engines import make_simulator


class GridSimulatorNode(MissionSimulatorNode[GridSimulatorParameters]):
    _judge: GridJudge

    def __init__(self, **options: Any) -> None:
        super().__init__("grid_simulator", GridSimulatorParameters, **options)
        given = self.settings
        site = Site(given.mission)
        self._names = given.names(site)
        scene = grid_scene(site, self._names, given.seed)
        self._world = make_simulator(given.backend, scene, given.address)
        self._judge = GridJudge(site, given.seed)
        self._step = 0
        self._chosen: dict[str, str] = {}
        Actions(self, self._names, self._on_action)
        self.begin_mission(self._names, site.body, list(site.props))

    def judge_step(self) -> None:
        self._judge.add_poses(self.poses(), self._world.contacts())

    def _on_action(self, name: str, step: int, action: str) -> None:
        if step != self._step:
            self._step = step
            self._chosen = {}
        if name not in self._chosen:
            self._chosen[name] = action
            if len(self._chosen) == len(self._names):
                self._judge.add_actions([self._chosen[one] for one in self._names])
