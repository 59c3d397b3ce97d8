"""Many leaders and followers, stepped together."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from tandem.follow.simulation.scenery import FOLLOWER, LEADER, RandomScenery
from tandem.follow.task.definition import Observation, Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.robots.motion import advance
from tandem.settings import Settings
from tandem.worlds.kinematic.columns import Renderer
from tandem.worlds.kinematic.plain import PlainView
from tandem.worlds.kinematic.records import SCENE
from tandem.worlds.kinematic.textures import GENERATED, texture_bank

STEADY_EVERY = 4
_NEVER = 2**30
_OUT_OF_SIGHT = 100.0

_WORLD = np.dtype(
    [
        ("poses", "f8", (2, 3)),
        ("velocity", "f8", 2),
        ("commands", "f8", (5, 2)),  # newest first
        ("along_path", "f8"),
        ("leader_speed", "f8"),
        ("leader_seconds", "f8"),  # until its speed is drawn again
        ("leader_jitter", "f8"),
        ("wheel_gain", "f8", (2, 2)),  # from the commanded velocity to the real one
        ("slip", "f8"),
        ("delay", "f8"),  # steps
        ("drop_rate", "f8"),
        ("steps_left", "i8"),
        ("hidden", "i8", 2),  # the leader is away while steps_left is within [low, high)
        ("ended", "?"),
    ]
)


class Practice(Settings):
    """How training departs from the task as it is scored. By default it does not."""

    episode_steps: int | None = Field(None, ge=8)
    """Mean length of short episodes from scattered starts, in some of which the leader vanishes.
    One world in four carries on from where it was, and gives the error curves."""
    randomise: bool = False
    """Give each episode its own scene, camera errors, wheel errors, delay and dropped frames."""
    prompt_share: float = Field(0.0, ge=0, le=1)
    """The share of such episodes in which commands act sooner than the task says."""


def steady_worlds(practice: Practice, count: int) -> np.ndarray:
    """Which worlds put the follower back only when it is lost, as the paper does."""
    return np.arange(count) % (STEADY_EVERY if practice.episode_steps else 1) == 0


def stands_for(task: Task) -> bool:
    """Whether it moves this task's robots as the kinematic engine would."""
    robot = task.robot
    return not (robot.sideways or robot.delay or task.leader_robot.gait or task.course.waypoints)


class KinematicWorld:
    """The follow task in `count` worlds. An episode that has ended restarts on the next step."""

    def __init__(
        self,
        task: Task,
        count: int,
        rng: np.random.Generator,
        practice: Practice | None = None,
        photos: Sequence[np.ndarray] = (),
        render: bool = True,
    ) -> None:
        self.task, self._rng, self._path = task, rng, task.course.path
        self._practice = practice or Practice()
        self._plain: PlainView | None = None
        self._random: Renderer | None = None
        if render and self._practice.randomise:
            tapes = follow_scene(Team(task=task)).tapes
            self._random = Renderer(task.mounted, texture_bank(GENERATED, photos), tapes)
        elif render:
            self._plain = PlainView(follow_scene(Team(task=task)), FOLLOWER)
        self._scenery = RandomScenery(task, len(photos), rng)
        self._worlds: np.ndarray = np.zeros(count, _WORLD)
        self._scenes: np.ndarray = np.zeros(count, SCENE)
        epucks = Task()
        self._scale = (
            task.robot.reach / epucks.robot.reach,
            min(task.robot.max_speed, task.leader_robot.max_speed) / epucks.robot.max_speed,
        )
        """The follower's size and the pair's speed, in e-pucks."""
        self._steady = steady_worlds(self._practice, count)

    def reset(self) -> Observation:
        """Start every leader somewhere on the path."""
        self._worlds[:] = np.zeros(1, _WORLD)
        self._worlds["along_path"] = self._rng.uniform(0, self._path.length, len(self._worlds))
        self._worlds["poses"][:] = self._path.pose_at(self._worlds["along_path"])[:, None]
        self._worlds["ended"] = True
        return self._observe()

    def step(self, commands: np.ndarray) -> Observation:
        """Carry out one speed and turn rate in each world: the first and last of each row."""
        worlds = self._worlds
        frames_passed = 1 + (self._rng.random(len(worlds)) < worlds["drop_rate"])
        seconds = self.task.period * frames_passed
        self._move_leaders(seconds)
        self._move_followers(commands[:, [0, -1]], seconds)
        worlds["steps_left"] -= 1
        return self._observe()

    def end(self, chosen: np.ndarray) -> None:
        """End the episodes of these worlds too."""
        self._worlds["ended"] |= chosen

    def close(self) -> None:
        pass

    def state(self) -> dict[str, np.ndarray]:
        """Views of all that changes, apart from the random generator. Write to them to restore."""
        return {"worlds": self._worlds.view(np.uint8), "scenes": self._scenes.view(np.uint8)}

    def _move_leaders(self, seconds: np.ndarray) -> None:
        worlds = self._worlds
        for index in np.flatnonzero(worlds["leader_seconds"] <= 0):
            pace = self.task.leader.draw(self._rng)
            worlds["leader_speed"][index], worlds["leader_seconds"][index] = pace
        worlds["leader_seconds"] -= seconds
        jitter = worlds["leader_jitter"] * self._rng.uniform(-1, 1, len(worlds))
        worlds["along_path"] += (worlds["leader_speed"] + jitter) * seconds
        worlds["poses"][:, LEADER] = self._path.pose_at(worlds["along_path"])

    def _move_followers(self, commands: np.ndarray, seconds: np.ndarray) -> None:
        worlds, everyone = self._worlds, np.arange(len(self._worlds))
        slip = 1 - worlds["slip"][:, None] * self._rng.random((len(worlds), 2))
        real = slip * np.einsum("wij,wj->wi", worlds["wheel_gain"], commands)
        worlds["commands"] = np.concatenate([real[:, None], worlds["commands"][:, :-1]], axis=1)
        # A delay of 1.3 steps: the command before last for 0.3 of the step, and then the last.
        late = worlds["delay"].astype(int)
        overlap = (worlds["delay"] - late) * self.task.period
        pose, velocity = worlds["poses"][:, FOLLOWER], worlds["velocity"]
        for age, span in (late + 1, overlap), (late, seconds - overlap):
            command = worlds["commands"][everyone, age]
            pose, velocity = advance(pose, velocity, command, span, self.task.motor_lag)
        worlds["poses"][:, FOLLOWER], worlds["velocity"] = pose, velocity

    def _observe(self) -> Observation:
        worlds, formation = self._worlds, self.task.formation
        first = worlds["ended"].copy()
        for index in np.flatnonzero(first):
            self._begin_episode(index)
        poses = worlds["poses"].copy()
        errors = formation.errors(poses[:, LEADER], poses[:, FOLLOWER])
        left = worlds["steps_left"]
        hidden = (worlds["hidden"][:, 0] <= left) & (left < worlds["hidden"][:, 1])
        drawn = poses.copy()
        drawn[hidden, LEADER] = _OUT_OF_SIGHT
        grains, frames = self._rng.random(len(worlds)), np.zeros((len(worlds), 0, 0), np.uint8)
        if self._random:
            frames = self._random.draw(self._scenes, drawn, FOLLOWER, grains)
        elif self._plain:
            frames = self._plain.draw(drawn)
        touching = formation.gap + errors[:, 0] < self.task.contact_gap
        worlds["ended"] = (left <= 0) | touching | (self._steady & formation.lost(errors))
        return Observation(frames, poses, errors, self.task.in_view(errors) & ~hidden, first)

    def _begin_episode(self, index: int) -> None:
        world, formation, rng = self._worlds[index], self.task.formation, self._rng
        mean_steps, poses = self._practice.episode_steps, world["poses"]
        timed_out = world["steps_left"] <= 0
        world["steps_left"] = rng.integers(1, 2 * mean_steps) if mean_steps else _NEVER
        world["wheel_gain"], world["delay"], world["hidden"] = np.eye(2), self.task.delay_steps, 0
        world["commands"] = 0
        if not self._steady[index]:
            self._scatter(world)
        elif not timed_out or formation.lost(formation.errors(*poses)):
            poses[FOLLOWER], world["velocity"] = formation.place(poses[LEADER]), 0
        if self._practice.randomise:
            self._spoil_motion(world)
        if self._random:
            always_hidden = world["hidden"][1] == _NEVER and world["hidden"][0] <= 0
            self._scenes[index] = self._scenery.draw(poses, always_hidden)

    def _scatter(self, world: np.void) -> None:
        """Start near the goal, or less often anywhere that the leader might be met again."""
        formation, rng = self.task.formation, self._rng
        world["along_path"], world["velocity"] = rng.uniform(0, self._path.length), 0
        leader = self._path.pose_at(world["along_path"])
        errors = rng.normal(0, formation.tolerance / 8)
        if rng.random() < 0.3:
            nearest, widest = (
                self.task.contact_gap * 25 / 24 - formation.gap,
                1.6 * formation.tolerance[1],
            )
            errors = rng.uniform((nearest, -widest), (self.task.sight_beyond_gap * 7 / 6, widest))
        turned = rng.normal(0, 0.4) if rng.random() < 0.9 else rng.uniform(-math.pi, math.pi)
        world["poses"] = leader, formation.place(leader, errors, turned)
        if rng.random() < 0.2:
            moment = rng.integers(world["steps_left"] + 1)
            world["hidden"] = [(0, moment), (moment, _NEVER), (0, _NEVER)][rng.integers(3)]

    def _spoil_motion(self, world: np.void) -> None:
        rng = self._rng
        size, pace = self._scale
        speed, turn, drift, creep = rng.normal((1, 1, 0, 0), (0.04, 0.06, 0.6 / size, 4e-4 * size))
        world["wheel_gain"] = [[speed, creep], [drift, turn]]
        often = rng.random(4) < (0.5, 0.4, 0.3, 0.3)
        slip, delay, drop_rate, jitter = often * rng.uniform(0, (0.2, 1.0, 0.15, 0.04 * pace))
        world["slip"], world["drop_rate"] = slip, drop_rate
        if self._practice.prompt_share and rng.random() < self._practice.prompt_share:
            world["delay"] *= rng.random()
        world["delay"] += delay**2
        world["leader_jitter"] = jitter  # in a convoy, the leader is a follower with five speeds
