"""What cameras see of emulated robots."""

import time

from emulators.epuck import WifiEpuck
from emulators.kinds import nao
from emulators.robotino import Robotino
from follow_support import simulated
from tandem.follow.standard import CAMERAS
from tandem.follow.task.course import Course
from tandem.missions.grid.scene import grid_scene
from tandem.missions.grid.site import Site
from tandem.nodes.overhead.feeds import OverheadFeed
from tandem.vision.calibration import Calibration, write_calibration
from tandem.worlds.engines import make_simulator

LAP = Course().path


class Pair:
    """Two e-puck2s in formation on the leader's line, and the scenario that describes them."""

    def __init__(self, stack, folder):
        self.task = task = CAMERAS["epuck2"]
        self.leader = stack.enter_context(WifiEpuck(LAP.pose_at(0.2)))
        self.follower = stack.enter_context(WifiEpuck(task.formation.place(self.leader.pose)))
        self._world = simulated("kinematic", task)
        self._look()  # compiles
        self.leader.line, self.follower.camera = LAP.poses[::2, :2], self._look
        write_calibration(folder / "follower.yaml", Calibration.of(task.camera))
        patient = {"driver": {"connect_timeout": 60}}
        self.robots = [
            {"name": "leader", "address": self.leader.address, **patient},
            {"name": "follower", "address": self.follower.address, **patient},
        ]
        self.robots[1]["calibration"] = str(folder / "follower.yaml")
        self.scenario = {"task": "follow", "backend": "hardware", "robots": self.robots, "seed": 1}

    @property
    def errors(self):
        return self.task.formation.errors(self.leader.pose, self.follower.pose)

    def _look(self):
        for index, robot in enumerate((self.leader, self.follower)):
            self._world.place(index, robot.pose)
        return self._world.render(1)


class Arena:
    """A mission's robots at their start, under a camera that publishes when `film` is called."""

    def __init__(self, stack, node, mission, starts=None):
        self.site = site = Site(mission)
        names = [f"{mission.robot}{number}" for number in (1, 2)]
        self._world = world = make_simulator("physics", grid_scene(site, names, seed=0))
        stack.callback(world.close)
        emulator = nao if mission.robot == "nao" else Robotino
        starts = world.poses()[:2] if starts is None else starts
        self.robots = [stack.enter_context(emulator(pose)) for pose in starts]
        self.box = world.poses()[2] if site.layout.box else None
        for robot in self.robots if site.layout.box else ():
            robot.touching = lambda robot=robot: self._box_from(robot) > self.box[1] - 0.005
        robots = [
            {"name": name, "address": robot.address, "driver": {"connect_timeout": 60}}
            for name, robot in zip(names, self.robots, strict=True)
        ]
        given = mission.model_dump(mode="json", exclude_unset=True)
        given["diameter"] = site.body.diameter
        self.scenario = given | {"backend": "hardware", "robots": robots, "report": False}
        self._feed, self._filmed = (
            OverheadFeed(node, world.overhead_camera, world.render_overhead),
            0.0,
        )

    def film(self):
        if time.monotonic() - self._filmed < 0.15:
            return
        self._filmed, poses = time.monotonic(), [robot.pose for robot in self.robots]
        if self.box is not None:  # it gives way only as far as both have pushed
            self.box[1] = max(self.box[1], min(map(self._box_from, self.robots)))
            poses.append(self.box)
        for thing, pose in enumerate(poses):
            self._world.place(thing, pose)
        self._feed.publish(time.time_ns())

    def _box_from(self, robot):
        """The y of a box that rests against the robot."""
        return robot.pose[1] + self.site.body.outer_radius + self.site.props["box"].imag / 2
