"""Whole missions in a building without ROS: the navigator, guards, a simulator and the policy."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from tandem.missions.building.floor import to_points
from tandem.missions.building.navigator import BuildingNavigator
from tandem.missions.building.plan.planning import plan_mission
from tandem.missions.building.scene import building_scene
from tandem.missions.building.site import Building, BuildingMission
from tandem.missions.judge import Judge
from tandem.missions.mission import PERIOD
from tandem.missions.poses.source import Pose
from tandem.plan.policy import AgentPolicy, Controller, TeamPolicy
from tandem.robots.motion import compose, relative
from tandem.safety.guard import MotionGuard
from tandem.worlds.engines import make_simulator

EXACT = {"detection": 0.999, "false_alarm": 0.001}


def saved_map(folder, rooms, size, unknown=(), name="floor"):
    """A Nav2 map of `size` metres, in which the `rooms` (x0, y0, x1, y1) are free."""
    pixels = np.zeros((round(20 * size[1]), round(20 * size[0])), np.uint8)
    for areas, grey in (rooms, 254), (unknown, 205):
        for x0, y0, x1, y1 in (np.round(np.multiply(area, 20)).astype(int) for area in areas):
            pixels[y0:y1, x0:x1] = grey
    Image.fromarray(pixels[::-1]).save(Path(folder) / f"{name}.pgm")
    path = Path(folder) / f"{name}.yaml"
    path.write_text(f"image: {name}.pgm\nresolution: 0.05\norigin: [0, 0, 0]\n")
    return str(path)


def building_of(**keys):
    return Building.of(BuildingMission(**{"robot": "turtlebot4", "options": EXACT} | keys))


def scripted(building, *scripts):
    """A policy in which each robot goes to the listed places, whatever it sees."""

    def agent(places):
        actions = [*(f"go to {place}" for place in places), "finish"]
        nodes = [
            {"action": action, "next": dict.fromkeys(building.rules.observations, after)}
            for action, after in zip(actions, [*range(1, len(actions)), len(places)], strict=True)
        ]
        return AgentPolicy(start=0, nodes=nodes)

    return TeamPolicy(agents=[agent(script.split()) for script in scripts])


class Amcl:
    """As on a TurtleBot 4: a reading only after 0.25 m or 0.2 rad, each with its own error."""

    def __init__(self, seed, std=0.04, yaw_std=0.02):
        self._rng, self._stds, self._last = np.random.default_rng(seed), (std, std, yaw_std), None

    def reading(self, pose):
        if self._last is not None:
            ahead, left, turned = relative(self._last, pose)
            if math.hypot(ahead, left) < 0.25 and abs(turned) < 0.2:
                return None
        self._last = np.array(pose)
        return pose + self._rng.normal(0, self._stds)


class Rig:
    """Tests meddle by overriding `reading` and `obeyed`. Scans come at 5 Hz."""

    def __init__(self, building, policy=None, seed=0, obstacles=(), horizon=None):
        if policy is None:
            policy, horizon, *_ = plan_mission(building, None, horizon)
        self.building, self.names = building, list(building.starts)
        self.world = make_simulator("kinematic", building_scene(building, seed, obstacles))
        self.navigator = BuildingNavigator(building, horizon, seed)
        self.judge = Judge(building.body.outer_radius)
        self.ticks, self.held, self.poses, self.commands = 0, False, [], []
        self._controllers = {
            n: Controller(a) for n, a in zip(self.names, policy.agents, strict=True)
        }
        self._guards = [MotionGuard(building.body) for _ in self.names]
        self._amcls = [Amcl([seed, robot]) for robot in range(len(self.names))]
        self._odometry = np.zeros((len(self.names), 3))

    @property
    def now(self):
        return self.ticks * PERIOD

    def reading(self, robot, pose):
        return self._amcls[robot].reading(pose) if self.building.mission.pose == "amcl" else pose

    def obeyed(self, commands):
        return commands

    def tick(self):
        navigator, now, poses = self.navigator, self.now, self.world.poses()
        for robot, source in enumerate(navigator.sources.values()):
            source.add_odometry(Pose.of(self._odometry[robot]), now)
            if (reading := self.reading(robot, poses[robot])) is not None:
                source.add_reading(Pose.of(reading), now)
            if (lidar := self.building.body.lidar) and self.ticks % 2 == 0:
                points = self.world.scan(robot).points(lidar)
                self._guards[robot].scan(points, now)
                navigator.executor.add_scan(robot, points, now)
        commands = navigator.commands(now, self.held)
        for name, own in navigator.decisions.items():
            if own and not (asked := own[-1]).action:
                controller = self._controllers[name]
                action = (
                    controller.observe(asked.observation) if asked.number else controller.action
                )
                navigator.add_action(name, asked.number, action)
        for guard, command in zip(self._guards, commands, strict=True):
            guard.command(command, now)
        guarded = [guard.update(now) for guard in self._guards]
        moves = PERIOD * np.array(self.world.step(self.obeyed(guarded)))
        half_turns = moves * (0, 0, 0.5)
        self._odometry = compose(self._odometry + half_turns, moves - half_turns)
        self.poses.append(self.world.poses())
        self.commands.append(commands)
        self.judge.add_step(
            to_points(self.poses[-1]), self.world.clearances(), self.world.contacts()
        )
        self.ticks += 1

    def run(self, seconds=1000):
        while not self.navigator.at_rest and self.now < seconds:
            self.tick()
        success, reason = self.navigator.verdict()
        told = {"success": success, "reason": reason, "seconds": self.navigator.seconds}
        return told | self.judge.result()
