"""The follow task as the Gymnasium environment `tandem/Follow-v0`, and its vector form."""

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tandem.errors import TandemError, suggest
from tandem.follow.agents import Actions, task_from
from tandem.follow.simulation.convoy import SimulatedRuns
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.task.definition import Observation, Task
from tandem.vision.frames import STACK, FrameStack

WORLDS, MOST_WORLDS = ("kinematic", "physics"), 4096


class Worlds:
    """What both forms are made of. docs/guides/learner.md has the arguments after `count`."""

    def __init__(
        self,
        count: int,
        camera: str = "front",
        task: Task | Mapping[str, Any] | None = None,
        *,
        robot: str | Path | None = None,
        leader: str | Path | None = None,
        gap: float | None = None,
        angle: float | None = None,
        world: str = "kinematic",
        random_scenes: bool = False,
        continuous: bool = False,
    ) -> None:
        if not isinstance(task, Task):
            task = task_from(camera, robot, leader, gap, angle, task)
        elif (robot, leader, gap, angle) != (None,) * 4:
            raise TandemError("a whole Task says which robots go where; give only its changes")
        if world not in WORLDS:
            raise TandemError(f"there is no world '{world}'; {suggest(str(world), WORLDS)}")
        if not 1 <= count <= MOST_WORLDS:
            raise TandemError(f"num_envs is {count}; use 1 to {MOST_WORLDS}")
        epucks = task.robot.look == task.leader_robot.look == "epuck" and not task.camera.pitch_deg
        if random_scenes and world == "kinematic" and (task.course.waypoints or not epucks):
            raise TandemError(
                "the kinematic world has random scenes only for e-pucks with a level camera on "
                "the standard lap; add world='physics'"
            )
        self.task = task
        self._count = count
        self._kind = world
        self._random = random_scenes
        self._continuous = continuous
        self._actions = Actions(task)
        self._stack = FrameStack(count, task.camera)
        self.frames = spaces.Box(0, 255, (STACK, task.camera.height, task.camera.width), np.uint8)
        self.actions: spaces.Space = (
            spaces.Box(-1, 1, (self._actions.parts,), np.float32)
            if continuous
            else spaces.Discrete(self._actions.count)
        )
        self._world: KinematicWorld | SimulatedRuns | None = None
        self._rng: np.random.Generator | None = None

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        """Another generator, as from a seed, makes new worlds."""
        if not self._world or rng is not self._rng:
            self.close()
            self._rng = rng
            if self._kind == "kinematic":
                practice = Practice(randomise=True) if self._random else None
                self._world = KinematicWorld(self.task, self._count, rng, practice)
            else:
                self._world = SimulatedRuns(
                    self._kind, self.task, self._count, rng, render=True, new_rooms=self._random
                )
        return self._shown(self._world.reset())

    def step(self, actions: Any, restart: np.ndarray | None = None) -> np.ndarray:
        """Those worlds in `restart` begin another episode, as do any whose episode has ended."""
        if not self._world:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        read = self._actions.continuous if self._continuous else self._actions.discrete
        if (velocities := read(actions, self._count)) is None:
            wanted = self._actions.wanted(self._continuous)
            wanted += f" for each of {self._count} worlds" * (restart is not None)
            shown = reprlib.repr(actions[0] if restart is None else actions)
            raise ValueError(f"action {shown} is not {wanted}")
        if restart is not None:
            self._world.end(restart)
        return self._shown(self._world.step(velocities))

    @property
    def rewards(self) -> np.ndarray:
        return np.where(self.seen.first, 0, self.task.formation.reward(self.seen.errors))

    @property
    def ended(self) -> np.ndarray:
        """Where the leader is lost, or the two have touched."""
        formation = self.task.formation
        errors = self.seen.errors
        return formation.lost(errors) | (formation.gap + errors[:, 0] < self.task.contact_gap)

    @property
    def errors(self) -> dict[str, np.ndarray]:
        return dict(zip(("gap_error", "bearing_error"), self.seen.errors.T.copy(), strict=True))

    @property
    def pictures(self) -> np.ndarray:
        return np.repeat(self.seen.frames[..., None], 3, axis=-1)

    def close(self) -> None:
        if self._world:
            self._world.close()
        self._world = None

    def _shown(self, seen: Observation) -> np.ndarray:
        self.seen = seen
        return self._stack.push(seen.frames, seen.first).copy()


class FollowEnv(gymnasium.Env[np.ndarray, Any]):
    """Four grey frames in, a speed and a turn rate out, with the paper's reward.

    `info` holds `gap_error` in metres and `bearing_error` in radians.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        camera: str = "front",
        task: Task | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._worlds = worlds = Worlds(1, camera, task, **options)
        self.task = worlds.task
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": round(1 / self.task.period)}
        self.observation_space = worlds.frames
        self.action_space = worlds.actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._worlds.reset(self.np_random)[0], self._info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        worlds = self._worlds
        frames = worlds.step([action])[0]
        reward = float(self.task.formation.reward(worlds.seen.errors[0]))
        return frames, reward, bool(worlds.ended[0]), False, self._info

    def render(self) -> Any:
        return self._worlds.pictures[0] if self.render_mode else None

    def close(self) -> None:
        self._worlds.close()

    @property
    def _info(self) -> dict[str, Any]:
        return {key: float(value[0]) for key, value in self._worlds.errors.items()}


class FollowVectorEnv(VectorEnv):
    """Many worlds in one process. The step after an episode's last one begins the next."""

    metadata = {**FollowEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._worlds = worlds = Worlds(num_envs, **options)
        self.num_envs = num_envs
        self.task = worlds.task
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": round(1 / self.task.period)}
        self.single_observation_space = worlds.frames
        self.single_action_space = worlds.actions
        self.observation_space = batch_space(worlds.frames, num_envs)
        self.action_space = batch_space(worlds.actions, num_envs)
        self._most_steps = max_episode_steps if (max_episode_steps or 0) > 0 else np.inf
        self._steps = np.zeros(num_envs, int)
        self._over = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise TandemError(f"reset takes no options, and got {list(options)}; it resets all")
        super().reset(seed=seed)
        self._steps[:] = 0
        self._over = np.zeros(self.num_envs, bool)
        return self._worlds.reset(self.np_random), self._info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        worlds = self._worlds
        frames = worlds.step(actions, self._over)
        self._steps = np.where(worlds.seen.first, 0, self._steps + 1)
        ended = worlds.ended
        out_of_time = self._steps >= self._most_steps
        self._over = ended | out_of_time
        return frames, worlds.rewards, ended, out_of_time, self._info

    def render(self) -> Any:
        return tuple(self._worlds.pictures) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._worlds.close()

    @property
    def _info(self) -> dict[str, Any]:
        errors = self._worlds.errors
        return errors | {f"_{key}": np.ones(self.num_envs, bool) for key in errors}
