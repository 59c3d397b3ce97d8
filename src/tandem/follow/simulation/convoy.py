"""A team in a simulator: late commands, putting back, and many runs to score a policy in."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from tandem.follow.task.definition import Observation, Task
from tandem.follow.task.leading import PathFollower
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Lineup, Team
from tandem.robots.motion import STILL, Velocity
from tandem.util.address import USUAL_COPPELIASIM
from tandem.vision.frames import grey
from tandem.worlds.engines import make_simulator
from tandem.worlds.simulator import Commands, Simulator


class Convoy:
    def __init__(self, simulator: Simulator, team: Team) -> None:
        self.simulator = simulator
        self.lineup = Lineup(team)
        # A task's delay is that of a camera's link, so the leader is spared it.
        steps = [0, *(task.delay_steps for task in team.tasks)]
        self._late = [deque([STILL] * count) for count in steps]

    def put_back(self, robot: int) -> None:
        """Set a follower down at its goal."""
        ahead = self.simulator.poses()[self.lineup.ahead[robot - 1]]
        self.simulator.place(robot, self.lineup.formations[robot - 1].place(ahead))
        self._late[robot] = deque([STILL] * len(self._late[robot]))

    def step(self, commands: Commands) -> Sequence[Velocity]:
        for late, command in zip(self._late, commands, strict=True):
            late.append(Velocity(*command))
        return self.simulator.step([late.popleft() for late in self._late])


class SimulatedRuns:
    """Pairs of robots, each in a scene of its own in MuJoCo or CoppeliaSim."""

    def __init__(
        self,
        backend: str,
        task: Task,
        runs: int,
        rng: np.random.Generator,
        render: bool,
        posters: Sequence[np.ndarray] = (),
        address: str = USUAL_COPPELIASIM,
        new_rooms: bool = False,
        colour: bool = False,
    ) -> None:
        """With `new_rooms`, a follower is not put back: its pair starts again in another scene."""
        self._task = task
        self._render = render
        self._new_rooms = new_rooms
        self._colour = colour
        self._steps = 0
        self._rngs = rng.spawn(runs)
        team = Team(task=task)

        def pair(rng: np.random.Generator) -> tuple[Convoy, PathFollower]:
            scene = follow_scene(team, int(rng.integers(2**32)), posters=posters)
            convoy = Convoy(make_simulator(backend, scene, address), team)
            return convoy, PathFollower(task.leader_robot, task.course, task.leader, rng)

        self._new_pair = pair
        self._pairs = [pair(own) for own in self._rngs]
        self._lost = np.zeros(runs, bool)
        self._begun = False

    def reset(self) -> Observation:
        for run in range(len(self._pairs)) if self._begun else ():
            self._restart(run)
        self._begun = True
        return self._observe(np.ones_like(self._lost))

    def step(self, commands: np.ndarray) -> Observation:
        now = self._steps * self._task.period
        self._steps += 1
        for run, (convoy, leader) in enumerate(self._pairs):
            leading = leader.command(convoy.simulator.poses()[0], now) or STILL
            convoy.step([leading, commands[run]])
            if self._lost[run]:
                self._restart(run)
        return self._observe(self._lost)

    def end(self, chosen: np.ndarray) -> None:
        """End the episodes of these runs too."""
        self._lost = self._lost | chosen

    def close(self) -> None:
        for convoy, _ in self._pairs:
            convoy.simulator.close()

    def _restart(self, run: int) -> None:
        convoy, _ = self._pairs[run]
        if self._new_rooms:
            convoy.simulator.close()
            self._pairs[run] = self._new_pair(self._rngs[run])
        else:
            convoy.put_back(1)

    def _observe(self, first: np.ndarray) -> Observation:
        task = self._task
        simulators = [convoy.simulator for convoy, _ in self._pairs]
        frames = np.zeros((len(simulators), 0, 0), np.uint8)
        if self._render:
            images = [simulator.render(1) for simulator in simulators]
            frames = np.array(images if self._colour else [grey(image) for image in images])
        poses = np.array([simulator.poses() for simulator in simulators])
        errors = task.formation.errors(poses[:, 0], poses[:, 1])
        self._lost = task.formation.lost(errors)
        return Observation(frames, poses, errors, task.in_view(errors), first)
