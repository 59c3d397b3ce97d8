"""What a mission's simulator node does: give poses, and judge the run by its true state."""

from collections.abc import Sequence
from typing import TypeVar

from std_msgs.msg import String

from tandem.missions.judge import Judge, Truth
from tandem.missions.mission import PERIOD
from tandem.nodes.mission.wiring import TRUTH
from tandem.nodes.overhead.feeds import OverheadFeed, PoseFeed
from tandem.nodes.simulation import SimulationNode
from tandem.nodes.topics import LATCHED
from tandem.robots.motion import Velocity
from tandem.robots.robot_type import RobotType
from tandem.scenarios.mission.parameters import MissionSimulatorParameters
from tandem.scenarios.result import Result

Parameters = TypeVar("Parameters", bound=MissionSimulatorParameters)


class MissionSimulatorNode(SimulationNode[Parameters]):
    """A subclass builds its `_world` and `_judge`, calls `begin_mission`, and has `judge_step`."""

    _judge: Judge

    def begin_mission(self, names: Sequence[str], body: RobotType, props: Sequence[str]) -> None:
        given, world = self.settings, self._world
        self._tracked = [*names, *props]
        self._truths = self.create_publisher(String, TRUTH, LATCHED)
        self._truth: Truth | None = None
        self._feed: OverheadFeed | PoseFeed
        if world.overhead_camera:
            self._feed = OverheadFeed(self, world.overhead_camera, world.render_overhead)
            sensor = self._feed.images
        else:
            self._feed = PoseFeed(self, self._tracked, given.disturbance, given.seed)
            sensor = self._feed.frames
        self.judge_step()
        self.begin(dict.fromkeys(names, body), PERIOD, [sensor] if given.awaited else [], props)

    def judge_step(self) -> None:
        """Show the judge the world as it is now."""
        raise NotImplementedError

    def advance(self, commands: Sequence[Velocity]) -> Sequence[Velocity]:
        measured = self._world.step(commands)
        self.judge_step()
        if (truth := self._judge.truth()) != self._truth:
            self._truth = truth
            self._truths.publish(String(data=truth.model_dump_json()))
        return measured

    def sense(self) -> None:
        if isinstance(self._feed, OverheadFeed):
            self._feed.publish(self.stamp)
        else:
            poses = dict(zip(self._tracked, self.poses(), strict=True))
            self._feed.publish(self.stamp, lambda: poses, repeat=True)

    def outcome(self) -> Result:
        return super().outcome().model_copy(update=self._judge.result())

    def close(self) -> None:
        super().close()
        truth = self._judge.truth().model_dump(exclude_none=True)
        facts = " ".join(f"{name}={value}" for name, value in truth.items())
        self.get_logger().info(f"by the true state: {facts}")
