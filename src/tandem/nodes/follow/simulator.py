"""The simulator node: a leader and followers with cameras, judged on their true state."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

from tandem.errors import TandemError
from tandem.follow.simulation.convoy import Convoy
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.scorecard import Scorecard
from tandem.nodes.follow.formations import track_formations
from tandem.nodes.follow.person_judge import PersonJudge
from tandem.nodes.follow.reporter import Reporter
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import SECOND, frame_of, to_header, to_pose
from tandem.nodes.overhead.feeds import OverheadFeed
from tandem.nodes.simulation import SimulationNode
from tandem.nodes.topics import RELIABLE
from tandem.robots.motion import Velocity
from tandem.scenarios.follow.parameters import SimulatorParameters
from tandem.scenarios.result import Result
from tandem.worlds.engines import make_simulator
from tandem.worlds.simulator import WALL
from tandem.worlds.walkers.world import WalkerWorld

THREAD_SWITCH_SECONDS = 0.0005
"""Python's usual 5 ms would keep the rendering thread waiting for longer than a frame takes."""


class SimulatorNode(SimulationNode[SimulatorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("simulator", SimulatorParameters, **options)
        given = self.settings
        task = given.task
        names = given.robots
        followers = given.robots[1:]
        scene = follow_scene(given, given.seed, given.tracked, existing=given.existing)
        self._world = make_simulator(given.backend, scene, given.address)
        self._convoy = Convoy(self._world, given)
        self._score = Scorecard(self._convoy.lineup)
        self._renderer = ThreadPoolExecutor(1)
        """Renders the next followers' images while the first ones answer theirs."""
        self._rendering = self._renderer.submit(lambda: None)
        self._held_steps = 0
        self._wall_contacts: list[str] = []
        self._touching_walls: set[int] = set()
        track_formations(self, self._convoy.lineup)
        self._reporter = Reporter(self, given, given.out, "by the simulator's true state")
        self._judge: PersonJudge | None = None
        if isinstance(self._world, WalkerWorld):
            self._judge = PersonJudge(self, self._world, followers[0])
        self._infos = [to_camera_info(self._world.lens(robot)) for robot in range(1, len(names))]

        def publishers(kind: type, topic: str, robots: Sequence[str]) -> list[Any]:
            return [self.create_publisher(kind, f"{name}/{topic}", RELIABLE) for name in robots]

        self._poses_out = publishers(PoseStamped, "pose", () if given.tracked else names)
        self._images_out = publishers(Image, "camera/image_raw", followers)
        self._infos_out = publishers(CameraInfo, "camera/camera_info", followers)
        self.create_service(Trigger, "reset", self._on_reset)
        cameras = zip(followers, self._images_out, strict=True)
        needed = [images for name, images in cameras if name in given.awaited]
        self._overhead: OverheadFeed | None = None
        if given.tracked:
            world = self._world
            if not world.overhead_camera:
                raise TandemError(f"backend {given.backend} has no overhead camera; use physics")
            self._overhead = OverheadFeed(self, world.overhead_camera, world.render_overhead)
            needed.append(self._overhead.images)
        self.begin(dict(zip(names, given.types, strict=True)), task.period, needed)
        self._usual_switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(THREAD_SWITCH_SECONDS)

    def advance(self, commands: Sequence[Velocity]) -> Sequence[Velocity]:
        self._rendering.result()
        measured = self._convoy.step(commands)
        seconds = self.steps * self.settings.task.period
        if self.settings.put_back and self._score.lost.any() and not self.held:
            self._put_back(1 + int(self._score.lost.argmax()))
        if self.held:  # robots that stand in formation have not followed
            self._held_steps += 1
        else:
            poses = self.poses()
            contacts = self._world.contacts()
            errors = self._score.add(poses, seconds, bool(contacts))
            self._add_driving(commands, {robot for other, robot in contacts if other == WALL})
            self._reporter.log.add(seconds, poses, errors)
        self._reporter.listen(seconds)
        return measured

    def _add_driving(self, commands: Sequence[Velocity], touching_walls: set[int]) -> None:
        period = self.settings.task.period
        for robot in sorted(touching_walls - self._touching_walls):
            name = self.settings.robots[robot]
            self._wall_contacts.append(
                f"{name} touched a wall or an obstacle at {self.steps * period:.1f} s"
            )
        self._touching_walls = touching_walls
        each = zip(self._score.driving, commands[1:], self._world.clearances()[1:], strict=True)
        for driving, command, clearance in each:
            driving.add_command(command, period)
            driving.add_clearance(clearance)

    def sense(self) -> None:
        if self._judge:
            self._judge.show(self.stamp)
        for pose, publisher in zip(self.poses(), self._poses_out, strict=False):
            publisher.publish(PoseStamped(header=to_header(self.stamp, "map"), pose=to_pose(pose)))
        self._rendering = self._renderer.submit(self._publish_images, self.stamp)
        # Only MuJoCo can render beside other calls. The first images show whether it can at all.
        if self.settings.backend != "physics" or not self.steps:
            self._rendering.result()

    def _publish_images(self, stamp: int) -> None:
        if self._overhead:
            self._overhead.publish(stamp)
        for index, name in enumerate(self.settings.robots[1:]):
            header = to_header(stamp, frame_of(name, "camera_optical"))
            self._infos[index].header = header
            self._infos_out[index].publish(self._infos[index])
            self._images_out[index].publish(to_image(header, self._world.render(index + 1)))

    def close(self) -> None:
        sys.setswitchinterval(self._usual_switch_seconds)
        with self._renderer:  # EGL's context can be freed only by the thread that made it
            self._renderer.submit(super().close).result()

    def outcome(self) -> Result:
        scored = self.steps > self._held_steps
        score = {key: value for key, value in self._score.result() if value is not None}
        parts = [Result(**score) if scored else Result(success=False)]
        if self._judge and scored:
            parts.append(self._judge.result)
        if "least_wall_gap_mm" in score or self._wall_contacts:
            parts.append(Result(wall_contacts=len(self._wall_contacts)))
        if self._wall_contacts:
            parts.append(Result(reason=self._wall_contacts[0]))
        if self.held or self._held_steps > self.steps / 2:
            seconds = self._held_steps * self.settings.task.period
            reason = f"the robots were stopped for {seconds:g} s: {self.held or 'most of the run'}"
            parts.insert(0, Result(success=False, reason=reason))
        return Result.joined([*parts, super().outcome(), self._reporter.result])

    def finish(self) -> None:
        super().finish()
        self._reporter.write(self.outcome())

    def _put_back(self, first: int) -> None:
        """Line up from robot `first` on. The clock's jump tells every node to reset."""
        self._rendering.result()
        for robot in range(first, len(self.settings.robots)):
            self._convoy.put_back(robot)
        self.stamp += round(2 * self.settings.task.frame_timeout * SECOND)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._put_back(1)
        self.publish()
        response.success = True
        response.message = "the followers are at their goals"
        return response
