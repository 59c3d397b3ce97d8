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
from tandem.follow.fit import Framer
from tandem.follow.follower import pilots
from tandem.follow.policy import Policy
from tandem.follow.simulation.convoy import SimulatedRuns
from tandem.follow.simulation.world import KinematicWorld, stands_for
from tandem.follow.task.definition import Observation, Task
from tandem.robots.motion import advance
from tandem.util.address import USUAL_COPPELIASIM
from tandem.vision.calibration import Calibration
from tandem.vision.frames import FrameStack

RUNS, STEPS = 16, 1000
VIDEO_STEPS = 200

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
    seen, records, video = world.reset(), [], []
    for step in steps:
        seen = world.step(controller(seen))
        records.append((seen.poses, seen.errors, ~seen.first))
        if step < VIDEO_STEPS:
            video.append(seen.frames[:4].copy())
    poses, errors, counted = (np.array(column) for column in zip(*records, strict=True))
    return Trace(task, poses, errors, counted, np.array(video))


def from_pixels(policy: Policy, task: Task, count: int) -> Controller:
    """The policy, which is shown the frames alone. A follower that is put back starts afresh."""
    new_pilot, stack = pilots(policy), FrameStack(count, policy.task.camera)
    framer = Framer(policy.task, Calibration.of(task.camera))
    crew, stamps = [new_pilot() for _ in range(count)], itertools.count(0, task.period * 1e9)

    def drive(seen: Observation) -> np.ndarray:
        for run in np.flatnonzero(seen.first):
            crew[run] = new_pilot()
        frames = np.array([framer(frame) for frame in seen.frames])
        stamp, stacks = round(next(stamps)), stack.push(frames, seen.first)
        return np.array(
            [pilot(own, stamp).velocity for pilot, own in zip(crew, stacks, strict=True)]
        )

    return drive


def stand_still(seen: Observation) -> np.ndarray:
    return np.zeros((len(seen.poses), 3))


class LookAhead:
    """Given the true poses, takes the action that leaves the least error once it has acted."""

    def __init__(self, task: Task, count: int) -> None:
        self._task, self._velocity = task, np.zeros((count, 1, 2))
        late = task.delay_steps + round(task.robot.delay / task.period)
        self._pending = deque(np.zeros((late, count, 1, 2)))
        self._last_leader = np.zeros((count, 1, 3))

    def __call__(self, seen: Observation) -> np.ndarray:
        task, leader, pose = self._task, seen.poses[:, None, 0], seen.poses[:, None, 1]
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
    entrants: dict[str, tuple[Task, Callable[[int], Controller]]] = {
        name: (task, functools.partial(_controller, name, policy, task))
        for name, (policy, task) in policies.items()
    }
    entrants["true state"] = first, functools.partial(LookAhead, first)
    entrants["standing still"] = first, lambda _: stand_still
    # CoppeliaSim has one scene, and an agent may remember what it has seen.
    agents = not all(isinstance(policy, Policy) for policy, _ in policies.values())
    together, traces = 1 if world == "coppeliasim" or agents else runs, {}
    for name, (task, controller) in entrants.items():
        rng, parts = scoring_rng(seed), []
        for _ in range(runs // together):
            with closing(
                make_world(world, task, together, rng, name in policies, posters, address)
            ) as own:
                parts.append(
                    run(task, own, controller(together), progress(name, steps or usual_steps(task)))
                )
        columns = zip(
            *((one.poses, one.errors, one.counted, one.video) for one in parts), strict=True
        )
        poses, errors, counted, video = (np.concatenate(column, axis=1) for column in columns)
        traces[name] = Trace(task, poses, errors, counted, video[:, :4])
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
) -> World:
    """The training world is much the quickest, where it can stand for the kinematic engine."""
    if world == "kinematic" and stands_for(task):
        return KinematicWorld(task, runs, rng, render=render)
    return SimulatedRuns(world, task, runs, rng, render, posters, address)
