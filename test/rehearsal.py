"""Whole missions without ROS: the navigator, a simulator and the policy's controllers."""

import numpy as np

from tandem.missions.grid.judge import GridJudge
from tandem.missions.grid.navigator import GridNavigator
from tandem.missions.grid.scene import grid_scene
from tandem.missions.grid.site import Site
from tandem.missions.mission import PERIOD
from tandem.missions.poses.source import Pose
from tandem.plan.policy import AgentPolicy, Controller, TeamPolicy
from tandem.robots.motion import compose
from tandem.safety.guard import MotionGuard
from tandem.worlds.disturbance import Disturbance, Disturber
from tandem.worlds.engines import make_simulator

NOISY = Disturbance(wander=0.04, outliers=0.05, dropped=0.2)


def scripted(site, *scripts):
    """A policy in which each robot takes the listed actions, whatever it sees."""

    def agent(actions, seen):
        after = [dict.fromkeys(seen, step) for step in range(1, len(actions))]
        nodes = [{"action": a, "next": n} for a, n in zip(actions, [*after, {}], strict=True)]
        return AgentPolicy(start=0, nodes=nodes)

    scripts = [script.split() for script in scripts]
    return TeamPolicy(agents=list(map(agent, scripts, site.task.problem.observations)))


class Rig:
    """True poses, disturbed, stand in for the tracker. Tests meddle by overriding the hooks."""

    def __init__(self, mission, policy, seed=0, noise=None, backend="kinematic", horizon=None):
        self.site = site = Site(mission)
        self.names = [f"r{robot + 1}" for robot in range(site.robots)]
        self.world = make_simulator(backend, grid_scene(site, self.names, seed))
        self.navigator = GridNavigator(site, self.names, horizon or policy.steps(), seed)
        self.judge, self.now, self.held, self.log = GridJudge(site, seed), 0.0, False, []
        self._disturber = Disturber(noise or Disturbance(), seed)
        self._controllers = [Controller(agent) for agent in policy.agents]
        self._guards = [MotionGuard(site.body, needs_scans=False) for _ in self.names]
        self._odometry = np.zeros((site.robots, 3))

    def tracked(self):
        return dict(zip([*self.names, *self.site.props], self.world.poses(), strict=False))

    def obeyed(self, commands):
        return commands

    def tick(self):
        navigator = self.navigator
        for name, odometry in zip(self.names, self._odometry, strict=True):
            navigator.sources[name].add_odometry(Pose.of(odometry), self.now)
        if not self._disturber.drops_frame():
            for name, pose in self._disturber.disturb(self.tracked(), self.now).items():
                navigator.sources[name].add_reading(Pose.of(pose), self.now)
        commands = navigator.commands(self.now, self.held)
        self.log.append((commands, navigator.pushing, self.world.poses()))
        if navigator.awaits_planners:
            asked = [own[-1] for own in navigator.decisions.values()]
            for name, own, one in zip(self.names, self._controllers, asked, strict=True):
                action = own.observe(one.observation) if one.number else own.action
                navigator.add_action(name, one.number, action)
            self.judge.add_actions([one.action for one in asked])
        for guard, command in zip(self._guards, commands, strict=True):
            guard.command(command, self.now)
        guarded = [guard.update(self.now) for guard in self._guards]
        moves = PERIOD * np.array(self.world.step(self.obeyed(guarded)))
        half_turns = moves * (0, 0, 0.5)
        self._odometry = compose(self._odometry + half_turns, moves - half_turns)
        self.judge.add_poses(self.world.poses())
        self.now += PERIOD

    def run(self):
        while not self.navigator.at_rest:
            self.tick()
        self.world.close()
        told = {"success": self.navigator.succeeded, "reason": self.navigator.status}
        return told | self.judge.result() | {"seconds": self.now}
