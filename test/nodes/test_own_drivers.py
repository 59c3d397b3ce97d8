"""Robots with Tandem's drivers, following through any ROS camera."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import CameraInfo, Image

from emulators.kinds import nao
from emulators.robotino import Robotino
from follow_support import simulated
from support import Process, wait_for
from tandem import settings
from tandem.follow.standard import task_for
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import to_header, to_twist
from tandem.robots.motion import Velocity
from tandem.robots.robot_file import shipped
from tandem.safety.stop_file import keep_stop
from tandem.vision.calibration import Calibration


def forward(speed, turn=0.0):
    return TwistStamped(twist=to_twist(Velocity(speed, 0.0, turn)))


class Lab:
    """Two robots of one type in formation, and a camera node that films when `film` is called."""

    def __init__(self, stack, bench, folder, name):
        self.task = task = task_for(robot=shipped(name))
        poses = (task.formation.gap, 0.0, 0.0), (0.0, 0.0, 0.0)
        kinds = {"robotino": Robotino, "nao": nao}
        self.robots = [stack.enter_context(kinds[name](pose)) for pose in poses]
        listed = [
            {"name": who, "driver": {"connect_timeout": 60}, "address": robot.address}
            for who, robot in zip(("leader", "follower"), self.robots, strict=True)
        ]
        listed[1]["camera_topic"] = "/webcam/image"
        self.file = folder / "lab.yaml"
        scenario = {"task": "follow", "backend": "hardware", "robot": name, "robots": listed}
        settings.write_yaml(self.file, scenario | {"report": False})
        self._world, self._filmed = simulated("kinematic", task), 0.0
        self._world.render(1)  # compiles
        self._images = bench.probe.create_publisher(Image, "/webcam/image", 5)
        self._infos = bench.probe.create_publisher(CameraInfo, "/webcam/camera_info", 5)
        self._hand = bench.probe.create_publisher(TwistStamped, "/leader/teleop", 5)
        self._rng = np.random.default_rng(0)

    @property
    def errors(self):
        return self.task.formation.errors(*(robot.pose for robot in self.robots))

    def film(self):
        if time.monotonic() - self._filmed < 0.9 * self.task.period:
            return
        self._filmed, header = time.monotonic(), to_header(time.time_ns(), "camera")
        for index, robot in enumerate(self.robots):
            self._world.place(index, robot.pose)
        image = self._world.render(1)
        self._infos.publish(to_camera_info(Calibration.of(self.task.camera)))
        self._images.publish(
            to_image(header, image - self._rng.integers(2, size=image.shape, dtype=np.uint8))
        )
        self._hand.publish(forward(self.task.leader.speed, 0.05))


@pytest.mark.realtime
@pytest.mark.parametrize("name", ["robotino", "nao"])
def test_real_robots_follow_with_any_ros_camera(stack, bench, tmp_path, name):
    lab, errors = Lab(stack, bench, tmp_path, name), []
    leader, follower = lab.robots
    with Process("tandem", "run", lab.file) as run:
        bench.until(lambda: "held" in bench.statuses().get("/follower/follow_policy", ""), lab.film)
        assert not any(robot.moving for robot in lab.robots)
        keep_stop(False)
        bench.until(
            lambda: follower.pose[0] > 0.2 and leader.moving,
            lambda: (lab.film(), errors.append(lab.errors)),
        )
        assert not lab.task.formation.lost(np.array(errors)).any()
        assert run.interrupt() == 0
    wait_for(lambda: not any(robot.moving for robot in lab.robots))
