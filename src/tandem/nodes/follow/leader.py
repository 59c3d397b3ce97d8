"""The leader node: drives at the task's random pace, by its pose or along a line, or by hand."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.subscription import Subscription
from std_msgs.msg import UInt16MultiArray

from tandem.follow.task.leading import PathFollower
from tandem.nodes.base import ERROR, OK, WARN, Silence, TandemNode
from tandem.nodes.commands import Commander, CommandReceiver
from tandem.nodes.follow.follower_watch import FollowerWatch
from tandem.nodes.messages import SECOND, pose_of, stamp_of
from tandem.nodes.topics import sensor_qos
from tandem.robots.line import LineFollower
from tandem.robots.motion import STILL, Velocity
from tandem.safety.guard import COMMAND_TIMEOUT
from tandem.scenarios.follow.parameters import LeaderParameters


class LeaderNode(TandemNode[LeaderParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("leader", LeaderParameters, **options)
        given = self.settings
        self._rng = np.random.default_rng([given.seed, 5])
        self._commander = Commander(self, given.twist)
        self._silence = Silence(COMMAND_TIMEOUT)
        self._followers = FollowerWatch(self, given.followers, given.patience)
        self._moving = False
        qos = sensor_qos(given.lockstep)
        self._input: Subscription | CommandReceiver
        if given.guide == "tracker":
            self._path_follower = PathFollower(given.robot, given.course, given.pace, self._rng)
            self._input = self.create_subscription(PoseStamped, "pose", self._on_pose, qos)
        elif given.guide == "line":
            self._line = LineFollower()
            self._speed = 0.0
            self._redraw_at = -math.inf
            self._odometry: Odometry | None = None
            self.create_subscription(Odometry, "odom", self._on_odom, qos)
            self._input = self.create_subscription(UInt16MultiArray, "floor", self._on_floor, qos)
        else:
            self._input = CommandReceiver(self, "teleop", False, self._on_teleop)
            self._by_hand = STILL
            self._hand = Silence(COMMAND_TIMEOUT)
            self._simulated = self.get_parameter("use_sim_time").value
            if self._simulated:
                self.create_subscription(PoseStamped, "pose", self._on_step, qos)
        if not given.lockstep:
            self.every(0.05, self._watch)

    def close(self) -> None:
        self._commander.stop()

    def _on_pose(self, message: PoseStamped) -> None:
        stamp = stamp_of(message.header)
        velocity = self._path_follower.command(pose_of(message.pose), stamp / SECOND)
        astray = f"over {self._path_follower.max_offset:.2g} m from its path; put it there"
        self._drive(velocity, stamp, "following the path" if velocity else astray)

    def _on_odom(self, odometry: Odometry) -> None:
        self._odometry = odometry

    def _on_floor(self, floor: UInt16MultiArray) -> None:
        if not self._odometry or len(floor.data) != 3:
            return
        if (now := time.monotonic()) >= self._redraw_at:
            self._speed, seconds = self.settings.pace.draw(self._rng)
            self._redraw_at = now + seconds
        velocity = self._line.command(floor.data, pose_of(self._odometry.pose.pose), self._speed)
        lost = "no line under the floor sensors; put it on the line, or choose another guide"
        self._drive(
            velocity, stamp_of(self._odometry.header), "following the line" if velocity else lost
        )

    def _on_teleop(self, velocity: Velocity, stamp: int) -> None:
        self._by_hand = velocity
        self._hand.heard()
        if not self._simulated:
            self._drive(velocity, stamp, "driven by hand")

    def _on_step(self, message: PoseStamped) -> None:
        """A simulator wants an answer to each step, and a hand keeps real time."""
        velocity = STILL if self._hand.too_long else self._by_hand
        self._drive(
            velocity, stamp_of(message.header), f"driven by hand on {self._input.topic_name}"
        )

    def _drive(self, velocity: Velocity | None, stamp: int, status: str) -> None:
        """With no velocity, `status` says why."""
        self._silence.heard()
        fault = self._followers.fault
        self._moving = velocity is not None and not fault
        self._commander.send(velocity if velocity and not fault else STILL, stamp)
        if velocity is None:
            self.report(ERROR, f"stopped: {status}", standing=True)
        elif self._commander.held:
            self.report(WARN, "stopped: held by /stop", standing=True)
        elif fault:
            self.report(WARN, f"stopped for a follower: {fault}", standing=True)
        else:
            self.report(OK, status)

    def _watch(self) -> None:
        if self._moving and (self._silence.too_long or self._followers.fault):
            self._commander.stop()
            self._moving = False
        if self._silence.too_long:
            topic = self._input.topic_name
            if isinstance(self._input, CommandReceiver):
                if fault := self._input.fault("as teleop_twist_keyboard does with stamped:=true"):
                    self.report(ERROR, f"stopped: {fault}", standing=True)
                else:
                    self.report(OK, f"waiting for commands on {topic}", standing=True)
            else:
                missing = "pose" if self.settings.guide == "tracker" else "floor readings"
                self.report(ERROR, f"stopped: no {missing} on {topic}", standing=True)
