"""Closing the loop over ROS topics, with real frames for a camera."""

import itertools
import time

import numpy as np
from geometry_msgs.msg import TwistStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image

from real_frames import moved_to
from support import Process, wait_for
from tandem.follow import evaluation
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.standard import CAMERAS
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import stamp_of, to_header, to_time
from tandem.robots.motion import relative
from tandem.vision.calibration import Calibration

TASK = CAMERAS["epuck2"]


def external_follower(policy):
    """`tandem run` for a follower whose camera and wheels are played by a `TopicCamera`."""
    words = "--backend", "external", "--set", "simulated=true", "--policy", policy
    return Process("tandem", "run", "follow", *words)


class TopicCamera:
    """Plays /follower's camera. `spin` turns the node's executor once."""

    def __init__(self, node, spin, task=TASK):
        self._spin, self._answers, self._lens = spin, {}, Calibration.of(task.camera)
        self._stamps = itertools.count(10**11, round(task.period * 1e9))
        self.stamp = 0
        """Of the last frame that was answered."""
        self._clock = node.create_publisher(Clock, "/clock", 5)
        self._infos = node.create_publisher(CameraInfo, "/follower/camera/camera_info", 5)
        self._images = node.create_publisher(Image, "/follower/camera/image_raw", 5)
        node.create_subscription(TwistStamped, "/follower/cmd_vel", self._on_command, 5)

    def answer(self, pixels):
        """The command for a frame, which is sent again if there is none."""
        sent, stamps = 0, []

        def send():
            nonlocal sent
            if time.monotonic() - sent > 0.3:
                sent, stamp = time.monotonic(), next(self._stamps)
                stamps.append(stamp)
                self._clock.publish(Clock(clock=to_time(stamp)))
                self._infos.publish(to_camera_info(self._lens))
                self._images.publish(to_image(to_header(stamp, "camera"), pixels))
            self._spin()

        return wait_for(lambda: stamps and self._answers.pop(stamps[-1], None), send)

    def pause(self):
        """A break in the stream, after which the follower starts afresh."""
        for _ in range(10):
            next(self._stamps)

    def _on_command(self, command):
        self.stamp = stamp_of(command.header)
        self._answers[self.stamp] = command.twist.linear.x, command.twist.angular.z


class RealCamera(TopicCamera):
    def drive(self, choose_frame, steps, seed):
        """The errors (steps, 2) behind the task's leader, with the e-puck2's late commands."""
        world = KinematicWorld(TASK, 1, evaluation.scoring_rng(seed), render=False)
        self.pause()

        def controller(seen):
            place = complex(*relative(seen.poses[0, 1], seen.poses[0, 0])[:2])
            return np.array([self.answer(moved_to(choose_frame(), place))])

        return evaluation.run(TASK, world, controller, range(steps)).errors[:, 0]
