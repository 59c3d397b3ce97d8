"""Scoring a controller in a world that it is handed, and the baselines to compare with."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tandem.follow.agents import Agent, from_agent
from tandem.follow.follower import Follower
from tandem.follow.policy import Policy
from tandem.follow.simulation.convoy import SimulatedRuns
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.task.definition import Observation, Task
from tandem.robots.motion import advance
from tandem.util.address import USUAL_COPPELIASIM
from tandem.vision.calibration import Calibration

RUNS, STEPS = 16, 1000
VIDEO_RUNS, VIDEO_STEPS = 4, 200

Controller = Callable[[Observation], np.ndarray]
"""Gives a `Velocity` for each run."""


class World(Protocol):
    """Several runs of the follow task. A follower that is lost is put back on the next step."""

    def reset(self) -> Observation: ...

    def step(self, commands: np.ndarray) -> Observation: ...

    def close(self) -> None: ...


def scoring_rng(seed: int) -> np.random.Generator:
    """A stream that no training seed gives, since training draws from [seed, 0] and [seed, 1]."""
    return np.random.default_rng([seed, 2])


@dataclass(frozen=True)
class Trace:
    """What happened; arrays are (step, run, ...)."""

    task: Task
    poses: np.ndarray
    errors: np.ndarray
    counted: np.ndarray
    """False where the follower has just been placed at the goal."""
    video: np.ndarray

    def score(self, runs: slice | int = slice(None)) -> dict[str, float]:
        errors = self.errors[:, runs][self.counted[:, runs]]
        contacts = int((self.task.formation.gap + errors[:, 0] <= self.task.contact_gap).sum())
        return self.task.formation.score(errors) | {"contacts": contacts}


def run(
    task: Task, world: World, controller: Controller, steps: Iterable[int] = range(STEPS)
) -> Trace:
    seen = world.reset()
    records = []
    video = []
    for step in steps:
        seen = world.step(controller(seen))
        records.append((seen.poses, seen.errors, ~seen.first))
        if step < VIDEO_STEPS:
            video.append(seen.frames[:VIDEO_RUNS].copy())
    poses, errors, counted = (np.array(column) for column in zip(*records, strict=True))
    return Trace(task, poses, errors, counted, np.array(video))


def from_pixels(policy: Policy, task: Task, count: int) -> Controller:
    """The policy, which is shown the frames alone. A follower that is put back is reset."""
    followers = [Follower(policy, Calibration.of(task.camera)) for _ in range(count)]
    times = itertools.count(0, task.period)

    def drive(seen: Observation) -> np.ndarray:
        for run in np.flatnonzero(seen.first):
            followers[run].reset()
        seconds = next(times)
        pairs = zip(followers, seen.frames, strict=True)
        return np.array([follower.step(frame, seconds).velocity for follower, frame in pairs])

    return drive


def stand_still(seen: Observation) -> np.ndarray:
    return np.zeros((len(seen.poses), 3))


class LookAhead:
    """Given the true poses, takes the action that leaves the least error once it has acted."""

    def __init__(self, task: Task, count: int) -> None:
        self._task = task
        self._velocity = np.zeros((count, 1, 2))
        late = task.delay_steps + round(task.robot.delay / task.period)
        self._pending = deque(np.zeros((late, count, 1, 2)))
        self._last_leader = np.zeros((count, 1, 3))

    def __call__(self, seen: Observation) -> np.ndarray:
        task = self._task
        leader = seen.poses[:, None, 0]
        pose = seen.poses[:, None, 1]
        stride = np.where(seen.first[:, None, None], 0, leader - self._last_leader)
        self._last_leader = leader
        for motion in (self._velocity, *self._pending):
            motion[seen.first] = 0
        velocity = self._velocity
        for command in (*self._pending, task.actions[None]):
            pose, velocity = advance(pose, velocity, command, task.period, task.motor_lag)
        errors = task.formation.errors(leader + (1 + len(self._pending)) * stride, pose)
        commands = task.actions[task.formation.cost(errors).argmin(axis=1)]
        self._pending.append(commands[:, None].copy())
        acting = self._pending.popleft()
        _, self._velocity = advance(leader, self._velocity, acting, task.period, task.motor_lag)
        return np.insert(commands, 1, 0, axis=1)


def usual_steps(task: Task) -> int:
    """Enough for the leader to get five gaps along its course, so that a follower has to turn."""
    stride = task.leader.speed * abs(sum(task.leader.factors)) / 2 * task.period
    return int(np.clip(round(5 * task.formation.gap / max(stride, 1e-9), -2), STEPS, 10 * STEPS))


def evaluate(
    policies: Mapping[str, tuple[Policy | Agent, Task]],
    world: str,
    runs: int = RUNS,
    steps: int | None = None,
    seed: int = 0,
    posters: Sequence[np.ndarray] = (),
    progress: Callable[[str, int], Iterable[int]] = lambda _, steps: range(steps),
    address: str = USUAL_COPPELIASIM,
) -> dict[str, Trace]:
    """Each policy on its robots and course, and then the baselines on the first one's."""
    first = next(iter(policies.values()))[1]
    controllers: dict[str, tuple[Task, Callable[[int], Controller]]] = {
        name: (task, functools.partial(_controller, name, policy, task))
        for name, (policy, task) in policies.items()
    }
    controllers["true state"] = first, functools.partial(LookAhead, first)
    controllers["standing still"] = first, lambda _: stand_still
    # CoppeliaSim has one scene, and an agent may remember what it has seen.
    agents = not all(isinstance(policy, Policy) for policy, _ in policies.values())
    together = 1 if world == "coppeliasim" or agents else runs
    traces = {}
    for name, (task, controller) in controllers.items():
        rng = scoring_rng(seed)
        filmed = name in policies
        colour = filmed and isinstance(policies[name][0], Policy)
        parts = []
        for _ in range(runs // together):
            own = make_world(world, task, together, rng, filmed, posters, address, colour)
            with closing(own):
                counted_steps = progress(name, steps or usual_steps(task))
                parts.append(run(task, own, controller(together), counted_steps))
        columns = zip(
            *((one.poses, one.errors, one.counted, one.video) for one in parts), strict=True
        )
        poses, errors, counted, video = (np.concatenate(column, axis=1) for column in columns)
        traces[name] = Trace(task, poses, errors, counted, video[:, :VIDEO_RUNS])
    return traces


def _controller(name: str, policy: Policy | Agent, task: Task, count: int) -> Controller:
    if isinstance(policy, Policy):
        return from_pixels(policy, task, count)
    return from_agent(name, policy, task)


def make_world(
    world: str,
    task: Task,
    runs: int,
    rng: np.random.Generator,
    render: bool,
    posters: Sequence[np.ndarray] = (),
    address: str = USUAL_COPPELIASIM,
    colour: bool = False,
) -> World:
    """The kinematic world is grey. The others give RGB frames with `colour`."""
    if world == "kinematic":
        return KinematicWorld(task, runs, rng, render=render)
    return SimulatedRuns(world, task, runs, rng, render, posters, address, colour=colour)
