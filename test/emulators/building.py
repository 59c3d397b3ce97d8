"""TurtleBot 4s on a map, with an AMCL, and with Nav2's bt_navigator as its source describes it."""

import cmath
import json
import math
import time
import uuid

import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rclpy.qos import qos_profile_action_status_default

from building_rig import Amcl
from emulators.turtlebots import TurtleBot4
from support import Process, tandem, wait_for
from tandem.nodes.messages import pose_of, to_header, to_pose
from tandem.nodes.topics import LATCHED
from tandem.robots.motion import Velocity


class LocalisedTurtleBot(TurtleBot4):
    def __init__(self, name, pose, occupancy, seed):
        self.map, self.least_gap, self.amcl_std = occupancy, math.inf, 0.15
        self._amcl = Amcl(seed)
        super().__init__(name, pose)
        self._poses_out = self.node.create_publisher(
            PoseWithCovarianceStamped, "amcl_pose", LATCHED
        )
        self.node.create_timer(self.SCAN_PERIOD, self._localise)

    def _walls(self, eye, rays):
        return self.map.cast(np.array([eye.real, eye.imag]), np.angle(rays), self.RANGE[1])

    def _localise(self):
        pose = self.pose
        gaps = [math.dist(pose[:2], (x, y)) - radius for x, y, radius in self.discs()]
        gap = min([float(self.map.clearance(pose[:2])), *gaps]) - self.RADIUS
        self.least_gap = min(self.least_gap, gap)
        if (reading := self._amcl.reading(pose)) is not None:
            message = PoseWithCovarianceStamped(header=to_header(time.time_ns(), "map"))
            message.pose.pose = to_pose(reading)
            message.pose.covariance[[0, 7, 35]] = self.amcl_std**2, self.amcl_std**2, 0.02
            self._poses_out.publish(message)


def turtlebots_in(stack, building, seed=0):
    robots = [
        stack.enter_context(
            LocalisedTurtleBot(name, start.array, building.floor.map, [seed, index])
        )
        for index, (name, start) in enumerate(building.starts.items())
    ]
    for robot in robots:
        others = [other for other in robots if other is not robot]
        robot.discs = lambda others=others: [(*one.pose[:2], one.RADIUS) for one in others]
    return robots


class BtNavigator:
    """It sends each `goal_pose` to its own action server, and drives straight there.

    As in Nav2's SimpleActionServer, a goal is rejected without a word while the server is inactive,
    and a new goal aborts the one before. The status topic is latched, and keeps ended goals.
    """

    def __init__(self, robot):
        self.active, self.unreachable, self.goals = True, [], []
        self._robot, self._statuses, self._goal = robot, [], None
        node, action = robot.node, "navigate_to_pose/_action"
        self._out = node.create_publisher(
            GoalStatusArray, f"{action}/status", qos_profile_action_status_default
        )
        self._accept(0j)  # from before the mission
        self._end(GoalStatus.STATUS_SUCCEEDED)
        node.create_subscription(PoseStamped, "goal_pose", self._on_goal, 10)
        node.create_service(CancelGoal, f"{action}/cancel_goal", self._on_cancel)
        node.create_timer(0.05, self._control)

    def _on_goal(self, goal):
        if self.active and goal.header.frame_id == "map":
            if self._goal is not None:
                self._end(GoalStatus.STATUS_ABORTED)
            self._accept(complex(*pose_of(goal.pose)[:2]))
            self.goals.append(self._goal)

    def _on_cancel(self, request, response):
        cancels_all = not any(request.goal_info.goal_id.uuid) and not request.goal_info.stamp.sec
        if self._goal is not None and cancels_all:
            response.goals_canceling = [self._statuses[-1].goal_info]
            self._set(GoalStatus.STATUS_CANCELING)
        return response

    def _control(self):
        if self._goal is None:
            return
        x, y, yaw = self._robot.pose
        way = (self._goal - complex(x, y)) * cmath.rect(1, -yaw)
        if self._statuses[-1].status == GoalStatus.STATUS_CANCELING:
            self._end(GoalStatus.STATUS_CANCELED)
        elif any(abs(self._goal - point) < 0.1 for point in self.unreachable):
            self._end(GoalStatus.STATUS_ABORTED)
        elif abs(way) < 0.25:
            self._end(GoalStatus.STATUS_SUCCEEDED)
        else:
            turn = cmath.phase(way)
            self._robot._obey(
                Velocity(0.26 * (abs(turn) < 0.5), 0.0, float(np.clip(2 * turn, -1, 1)))
            )

    def _accept(self, goal):
        self._goal = goal
        self._statuses.append(GoalStatus())
        self._statuses[-1].goal_info.goal_id.uuid = np.frombuffer(uuid.uuid4().bytes, np.uint8)
        self._set(GoalStatus.STATUS_ACCEPTED)
        self._set(GoalStatus.STATUS_EXECUTING)

    def _end(self, status):
        self._goal = None
        self._robot._obey(Velocity())
        self._set(status)

    def _set(self, status):
        self._statuses[-1].status = status
        self._out.publish(GoalStatusArray(status_list=self._statuses))


def run_mission(folder, *words, meanwhile=lambda: None):
    """`tandem run` on real robots, released as soon as it is ready. Returns its result."""
    quiet = "--record", "false", "--set", f"out={folder}", "--json"
    with Process("tandem", "run", *words, *quiet) as run:
        wait_for(lambda: "the team is held" in run.log or run.popen.poll(), explain=lambda: run.log)
        tandem("stop", "--release")
        meanwhile()
        run.popen.wait(300)
        assert "Traceback" not in run.log, run.log
        results = [line for line in run.log.splitlines() if line.startswith("{")]
        assert results, run.log
        return json.loads(results[-1])
