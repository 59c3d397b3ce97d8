"""The building simulator node: robots with lidars on a map. It gives their poses itself."""

from typing import Any

from tandem.missions.building.floor import to_points
from tandem.missions.building.scene import building_scene
from tandem.missions.building.site import Building
from tandem.missions.judge import Judge
from tandem.nodes.mission.simulator import MissionSimulatorNode
from tandem.scenarios.mission.parameters import BuildingSimulatorParameters
from tandem.worlds.engines import make_simulator


class BuildingSimulatorNode(MissionSimulatorNode[BuildingSimulatorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("building_simulator", BuildingSimulatorParameters, **options)
        given = self.settings
        building = Building.of(given.mission)
        scene = building_scene(building, given.seed)
        self._world = make_simulator(given.backend, scene, given.address)
        self._judge = Judge(building.body.outer_radius)
        self.begin_mission(list(building.starts), building.body, ())

    def judge_step(self) -> None:
        points = to_points(self.poses()).tolist()
        self._judge.add_step(points, self._world.clearances(), self._world.contacts())
