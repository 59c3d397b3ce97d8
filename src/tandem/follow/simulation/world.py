"""The kinematic world: many leaders and followers with ideal motion, stepped together.

Training, the Gymnasium environment and `follow eval` all use it, for any robots.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from tandem.follow.simulation.scenery import FOLLOWER, LEADER, RandomScenery
from tandem.follow.task.definition import Observation, Task
from tandem.follow.task.leading import PathFollower
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.robots.motion import STILL, advance
from tandem.settings import Settings
from tandem.worlds.kinematic.columns import Renderer
from tandem.worlds.kinematic.plain import PlainView
from tandem.worlds.kinematic.records import SCENE
from tandem.worlds.kinematic.textures import GENERATED, texture_bank

STEADY_EVERY = 4
SCATTERED_FAR, FACING_ANY_WAY, LEADER_HIDDEN = 0.3, 0.1, 0.2
"""The shares of short episodes that begin or go on in these ways."""
_NEVER = 2**30
_KEPT_COMMANDS = 5
_OUT_OF_SIGHT = 100.0

_WORLD = np.dtype(
    [
        ("poses", "f8", (2, 3)),
        ("velocity", "f8", 2),
        ("commands", "f8", (_KEPT_COMMANDS, 2)),  # newest first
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
        """With `practice` it is for training, where the robot has no delay of its own, and the
        leader makes no stops. `control/formation.py` allows for that delay afterwards."""
        self.task = task
        self._rng = rng
        self._path = task.course.path
        self._robot_delay = 0 if practice else round(task.robot.delay / task.period)
        stops = self._path.stops or task.leader_robot.max_reverse is not None
        self._leaders_stop = bool(stops) and not practice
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
            task.robot.outer_radius / epucks.robot.outer_radius,
            min(task.robot.max_speed, task.leader_robot.max_speed) / epucks.robot.max_speed,
        )
        """The follower's size and the pair's speed, in e-pucks."""
        self._steady = steady_worlds(self._practice, count)
        # What follows is never used in training, and so is no part of `state`.
        self._queued = deque(np.zeros((self._robot_delay, count, 3)))
        self._side_commands = np.zeros((count, _KEPT_COMMANDS))
        self._side_speeds = np.zeros(count)
        self._leaders: list[PathFollower] = []
        self._seconds = 0.0

    def reset(self) -> Observation:
        """Start every leader somewhere on the path, or at its first waypoint if it makes stops."""
        task = self.task
        self._worlds[:] = np.zeros(1, _WORLD)
        self._worlds["along_path"] = self._rng.uniform(0, self._path.length, len(self._worlds))
        if self._leaders_stop:
            self._worlds["along_path"] *= not task.course.waypoints
            self._leaders = [
                PathFollower(task.leader_robot, task.course, task.leader, rng)
                for rng in self._rng.spawn(len(self._worlds))
            ]
        self._worlds["poses"][:] = self._path.pose_at(self._worlds["along_path"])[:, None]
        self._worlds["ended"] = True
        return self._observe()

    def step(self, commands: np.ndarray) -> Observation:
        """Carry out one command in each world: a `Velocity`, or only a speed and a turn rate."""
        worlds = self._worlds
        frames_passed = 1 + (self._rng.random(len(worlds)) < worlds["drop_rate"])
        seconds = self.task.period * frames_passed
        if self._leaders_stop:
            self._drive_leaders()
        else:
            self._slide_leaders(seconds)
        self._queued.append(
            commands.copy() if commands.shape[1] == 3 else _with_side(commands, 0.0)
        )
        self._move_followers(self._queued.popleft(), seconds)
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

    def _drive_leaders(self) -> None:
        """One at a time, since each stops and turns on the spot in its own time."""
        task = self.task
        for leader, poses in zip(self._leaders, self._worlds["poses"], strict=True):
            command = leader.command(poses[LEADER], self._seconds) or STILL
            velocity = np.array(task.leader_robot.limit(command))
            poses[LEADER] = advance(poses[LEADER], velocity, velocity, task.period, 1)[0]
        self._seconds += task.period

    def _slide_leaders(self, seconds: np.ndarray) -> None:
        worlds = self._worlds
        for index in np.flatnonzero(worlds["leader_seconds"] <= 0):
            pace = self.task.leader.draw(self._rng)
            worlds["leader_speed"][index], worlds["leader_seconds"][index] = pace
        worlds["leader_seconds"] -= seconds
        jitter = worlds["leader_jitter"] * self._rng.uniform(-1, 1, len(worlds))
        worlds["along_path"] += (worlds["leader_speed"] + jitter) * seconds
        worlds["poses"][:, LEADER] = self._path.pose_at(worlds["along_path"])

    def _move_followers(self, commands: np.ndarray, seconds: np.ndarray) -> None:
        worlds = self._worlds
        everyone = np.arange(len(worlds))
        slip = 1 - worlds["slip"][:, None] * self._rng.random((len(worlds), 2))
        real = slip * np.einsum("wij,wj->wi", worlds["wheel_gain"], commands[:, ::2])
        real = self._within_acceleration(worlds["commands"][:, 0], real, seconds)
        worlds["commands"] = np.concatenate([real[:, None], worlds["commands"][:, :-1]], axis=1)
        side = commands[:, 1] * self.task.robot.sideways
        self._side_commands = np.column_stack([side, self._side_commands[:, :-1]])
        # A delay of 1.3 steps: the command before last for 0.3 of the step, and then the last.
        late = worlds["delay"].astype(int)
        overlap = (worlds["delay"] - late) * self.task.period
        pose = worlds["poses"][:, FOLLOWER]
        velocity = _with_side(worlds["velocity"], self._side_speeds)
        for age, span in (late + 1, overlap), (late, seconds - overlap):
            command = _with_side(
                worlds["commands"][everyone, age], self._side_commands[everyone, age]
            )
            pose, velocity = advance(pose, velocity, command, span, self.task.motor_lag)
        worlds["poses"][:, FOLLOWER] = pose
        worlds["velocity"] = velocity[:, ::2]
        self._side_speeds = velocity[:, 1]

    def _within_acceleration(
        self, last: np.ndarray, wanted: np.ndarray, seconds: np.ndarray
    ) -> np.ndarray:
        """As `RobotType.ramp`, for the speeds and turn rates (worlds, 2) of all worlds at once."""
        robot = self.task.robot
        limits = robot.max_acceleration or math.inf, robot.max_turn_acceleration or math.inf
        each = np.abs(wanted - last) / limits
        needed = each.max(axis=1) if robot.sideways else each.sum(axis=1)
        ramped = last + (wanted - last) * (seconds / np.maximum(needed, seconds))[:, None]
        return np.where((needed > seconds)[:, None], ramped, wanted)

    def _observe(self) -> Observation:
        worlds = self._worlds
        formation = self.task.formation
        first = worlds["ended"].copy()
        for index in np.flatnonzero(first):
            self._begin_episode(index)
        poses = worlds["poses"].copy()
        errors = formation.errors(poses[:, LEADER], poses[:, FOLLOWER])
        left = worlds["steps_left"]
        hidden = (worlds["hidden"][:, 0] <= left) & (left < worlds["hidden"][:, 1])
        drawn = poses.copy()
        drawn[hidden, LEADER] = _OUT_OF_SIGHT
        noise_seeds = self._rng.random(len(worlds))
        frames = np.zeros((len(worlds), 0, 0), np.uint8)
        if self._random:
            frames = self._random.draw(self._scenes, drawn, FOLLOWER, noise_seeds)
        elif self._plain:
            frames = self._plain.draw(drawn)
        touching = formation.gap + errors[:, 0] < self.task.contact_gap
        worlds["ended"] = (left <= 0) | touching | (self._steady & formation.lost(errors))
        return Observation(frames, poses, errors, self.task.in_view(errors) & ~hidden, first)

    def _begin_episode(self, index: int) -> None:
        world = self._worlds[index]
        poses = world["poses"]
        formation = self.task.formation
        mean_steps = self._practice.episode_steps
        timed_out = world["steps_left"] <= 0
        world["steps_left"] = self._rng.integers(1, 2 * mean_steps) if mean_steps else _NEVER
        world["wheel_gain"] = np.eye(2)
        world["delay"] = self.task.delay_steps
        world["hidden"] = world["commands"] = 0
        self._side_commands[index] = self._side_speeds[index] = 0
        for commands in self._queued:
            commands[index] = 0
        if not self._steady[index]:
            self._scatter(world)
        elif not timed_out or formation.lost(formation.errors(*poses)):
            poses[FOLLOWER] = formation.place(poses[LEADER])
            world["velocity"] = 0
        if self._practice.randomise:
            self._randomise_motion(world)
        if self._random:
            always_hidden = world["hidden"][1] == _NEVER and world["hidden"][0] <= 0
            self._scenes[index] = self._scenery.draw(poses, always_hidden)

    def _scatter(self, world: np.void) -> None:
        """Start near the goal, or less often anywhere that the leader might be met again."""
        formation = self.task.formation
        rng = self._rng
        world["along_path"] = rng.uniform(0, self._path.length)
        world["velocity"] = 0
        leader = self._path.pose_at(world["along_path"])
        errors = rng.normal(0, formation.tolerance / 8)
        if rng.random() < SCATTERED_FAR:
            nearest = self.task.contact_gap * 25 / 24 - formation.gap
            widest = 1.6 * formation.tolerance[1]
            errors = rng.uniform((nearest, -widest), (self.task.sight_beyond_gap * 7 / 6, widest))
        turned = (
            rng.normal(0, 0.4)
            if rng.random() < 1 - FACING_ANY_WAY
            else rng.uniform(-math.pi, math.pi)
        )
        world["poses"] = leader, formation.place(leader, errors, turned)
        if rng.random() < LEADER_HIDDEN:
            moment = rng.integers(world["steps_left"] + 1)
            world["hidden"] = [(0, moment), (moment, _NEVER), (0, _NEVER)][rng.integers(3)]

    def _randomise_motion(self, world: np.void) -> None:
        rng = self._rng
        size, pace = self._scale
        speed, turn, drift, creep = rng.normal((1, 1, 0, 0), (0.04, 0.06, 0.6 / size, 4e-4 * size))
        world["wheel_gain"] = [[speed, creep], [drift, turn]]
        often = rng.random(4) < (0.5, 0.4, 0.3, 0.3)
        slip, delay, drop_rate, jitter = often * rng.uniform(0, (0.2, 1.0, 0.15, 0.04 * pace))
        world["slip"] = slip
        world["drop_rate"] = drop_rate
        if self._practice.prompt_share and rng.random() < self._practice.prompt_share:
            world["delay"] *= rng.random()
        world["delay"] += delay**2
        world["leader_jitter"] = jitter  # in a convoy, the leader is a follower with five speeds


def _with_side(speeds_and_turns: np.ndarray, side: np.ndarray | float) -> np.ndarray:
    """(worlds, 3) velocities, from (worlds, 2) and the speeds to the left."""
    velocities = np.empty((len(speeds_and_turns), 3))
    velocities[:, ::2] = speeds_and_turns
    velocities[:, 1] = side
    return velocities
