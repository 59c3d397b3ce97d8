"""Robots with ROS drivers of their own behind the guard, and followers with any ROS camera."""

import math
import os
import signal
import time

import numpy as np
import psutil
import pytest
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import CameraInfo, Image

from emulators.kinds import nao
from emulators.robotino import Robotino
from emulators.ros_robot import RosRobot
from follow_support import simulated
from robot_types import robot_file
from support import PATIENCE, Process, wait_for
from tandem import settings
from tandem.follow.standard import task_for
from tandem.nodes.doctor.examination import examine
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import to_header, to_twist
from tandem.robots.motion import Velocity
from tandem.robots.robot_file import shipped
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.loading import load_scenario
from tandem.vision.calibration import Calibration


def forward(speed, turn=0.0):
    return TwistStamped(twist=to_twist(Velocity(speed, 0.0, turn)))


@pytest.mark.parametrize("twist", [False, True])
def test_the_guard_holds_limits_and_stops_a_driver_that_would_drive_on(
    stack, bench, tmp_path, twist
):
    robot = stack.enter_context(RosRobot("ada", twist=twist))
    given = {"robot": str(robot_file(tmp_path)), "twist": twist, "connect_timeout": PATIENCE}
    bench.start("guard", "ada", held=True, began=time.time(), **given)
    commands = bench.publisher(TwistStamped, "/ada/cmd_vel_in")

    def until(condition, speed):
        bench.until(condition, lambda: commands.publish(forward(speed)))

    until(lambda: len(robot.told) > 10, 0.1)
    assert not robot.pose.any()
    keep_stop(False)
    until(lambda: robot.velocity == (0.4, 0, 0), 9.0)
    bench.until(lambda: not robot.moving)  # by the time-out
    until(lambda: robot.moving, 0.1)
    until(lambda: not robot.moving, math.nan)
    until(lambda: robot.moving, 0.1)
    robot.silent = True
    until(lambda: not robot.moving and "no link" in bench.statuses()["/ada/guard"], 0.1)
    robot.silent = False
    until(lambda: robot.moving, 0.1)
    keep_stop(True)
    until(lambda: not robot.moving, 0.1)


def test_the_guard_names_a_driver_that_takes_the_other_type(stack, bench):
    stack.enter_context(RosRobot("ada", twist=True))
    with Process.node("guard", "ada", robot="turtlebot3", connect_timeout=PATIENCE):
        bench.until(
            lambda: (
                "/ada/base takes geometry_msgs/msg/Twist on /ada/cmd_vel; set twist: true"
                in bench.statuses().get("/ada/guard", "")
            )
        )


def test_the_doctor_names_what_is_missing_for_a_turtlebot(stack, tmp_path):
    stack.enter_context(RosRobot("leader", twist=True))
    findings = examine(load_scenario("lab-turtlebot", {}), 1, None)
    faults = {finding.subject: finding.text for finding in findings if not finding.ok}
    assert "set twist: true for leader" in faults["/leader/cmd_vel"]
    assert "nothing publishes" in faults["/follower/odom"]
    assert "nothing publishes" in faults["/follower/camera/image_raw/compressed"]
    assert "/leader/odom" not in faults


class Lab:
    """Two robots of one type in formation, and a camera node that films when `film` is called."""

    def __init__(self, stack, bench, folder, name):
        self.task = task = task_for(robot=shipped(name))
        poses = (task.formation.gap, 0.0, 0.0), (0.0, 0.0, 0.0)
        kinds = {"robotino": Robotino, "nao": nao}
        self.robots = [
            stack.enter_context(kinds[name](pose) if name in kinds else RosRobot(who, pose))
            for who, pose in zip(("leader", "follower"), poses, strict=True)
        ]
        listed = [
            {"name": who, "driver": {"connect_timeout": 60}}
            | ({"address": robot.address} if name in kinds else {})
            for who, robot in zip(("leader", "follower"), self.robots, strict=True)
        ]
        listed[1]["camera_topic"] = "/webcam/image"
        self.file = folder / "lab.yaml"
        settings.write_yaml(
            self.file, {"task": "follow", "backend": "hardware", "robot": name, "robots": listed}
        )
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
@pytest.mark.parametrize("name", ["turtlebot3", "robotino", "nao"])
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
        if name == "turtlebot3":  # a guard that is killed cannot send its zero
            guards = [
                p
                for p in psutil.Process(run.popen.pid).children()
                if "__ns:=/leader" in p.cmdline()
            ]
            os.kill(guards[0].pid, signal.SIGKILL)
            assert run.wait() == 1
        else:
            assert run.interrupt() == 0
    wait_for(lambda: not any(robot.moving for robot in lab.robots))
