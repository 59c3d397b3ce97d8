"""The grid simulator node: robots, walls and props under a camera, judged on their true state."""

from collections.abc import Sequence
from typing import Any

from std_msgs.msg import String

from tandem.missions.judge import Judge, Truth
from tandem.missions.mission import Site
from tandem.missions.staging import PERIOD, grid_arena, grid_scene
from tandem.nodes.grid.actions import Actions
from tandem.nodes.grid.team import TRUTH, TeamParameters
from tandem.nodes.overhead.feeds import OverheadFeed, PoseFeed
from tandem.nodes.simulation import SimulationNode
from tandem.nodes.topics import LATCHED
from tandem.robots.motion import Velocity
from tandem.scenarios.result import Result
from tandem.scenarios.spec import SimulationParameters
from tandem.worlds.disturbance import Disturbance
from tandem.worlds.engines import make_simulator


class GridSimulatorParameters(TeamParameters, SimulationParameters):
    backend: str = "physics"
    """physics, coppeliasim, or kinematic, which has no camera and publishes poses itself."""
    disturbance: Disturbance = Disturbance()
    """Errors to add to those poses."""


class GridSimulatorNode(SimulationNode[GridSimulatorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("grid_simulator", GridSimulatorParameters, **options)
        given, site = self.settings, Site(self.settings.mission)
        names = given.names(site)
        arena = grid_arena(site, names)
        self._marked = [marker.name for marker in arena.robots]
        self._world = world = make_simulator(
            given.backend, grid_scene(site, names, given.seed), given.address
        )
        self._judge = Judge(site, given.seed)
        self._truths = self.create_publisher(String, TRUTH, LATCHED)
        self._truth: Truth | None = None
        self._step, self._chosen = 0, dict[str, str | None].fromkeys(names)
        Actions(self, names, self._on_action)
        self._judge.add(self.poses())
        self._feed: OverheadFeed | PoseFeed
        if world.overhead_camera:
            self._feed = OverheadFeed(self, world.overhead_camera, world.render_overhead)
            sensor = self._feed.images
        else:
            self._feed = PoseFeed(self, self._marked, given.disturbance, given.seed)
            sensor = self._feed.frames
        needed = [sensor] if given.awaited else []
        self.begin(dict.fromkeys(names, site.body), PERIOD, needed, self._marked[len(names) :])

    def _on_action(self, name: str, step: int, action: str) -> None:
        if step != self._step:
            self._step, self._chosen = step, dict.fromkeys(self._chosen)
        if self._chosen[name] is None:
            self._chosen[name] = action
            if None not in self._chosen.values():
                self._judge.act(list(map(str, self._chosen.values())))

    def advance(self, commands: Sequence[Velocity]) -> Sequence[Velocity]:
        measured = self._world.step(commands)
        self._judge.add(self.poses(), self._world.contacts())
        if (truth := self._judge.truth()) != self._truth:
            self._truth = truth
            self._truths.publish(String(data=truth.model_dump_json()))
        return measured

    def sense(self) -> None:
        if isinstance(self._feed, OverheadFeed):
            self._feed.publish(self.stamp)
        else:
            poses = dict(zip(self._marked, self.poses(), strict=True))
            self._feed.publish(self.stamp, lambda: poses, repeat=True)

    def outcome(self) -> Result:
        return super().outcome().model_copy(update=self._judge.result())

    def close(self) -> None:
        super().close()
        self.get_logger().info(f"by the true state: {self._judge.truth()}")
