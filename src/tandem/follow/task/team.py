"""Who follows whom, on what robot, and in which formation."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tandem.follow.task.definition import Formation, Keep, Task
from tandem.robots.robot_type import Length, RobotType
from tandem.settings import Settings

MAX_ROBOTS = 13


class Change(Settings):
    """A follower's next place. What it does not give stays as it is."""

    at: float = Field(ge=0)
    """Seconds into the run, without those in which it was held."""
    gap: float | None = None
    angle_deg: float | None = None
    follows: str | None = None


class Post(Settings):
    """How one follower differs from the rest."""

    name: str
    follows: str | None = None
    """By default, the robot before it."""
    task: Task | None = None
    keep: Keep = "place"


class Crate(Settings):
    """A cube that is on no map, in a simulator."""

    x: float = Field(ge=-1000, le=1000)
    y: float = Field(ge=-1000, le=1000)
    size: Length = 0.2
    appears: float = Field(0.0, ge=0)
    """Seconds into the run, or as soon after as no robot stands in its place."""


class Team(Settings):
    robots: tuple[str, ...] = Field(("leader", "follower"), min_length=2, max_length=MAX_ROBOTS)
    """Their namespaces, the leader's first."""
    task: Task = Task()
    """The robots' types, the camera, the step period, the formation and the course."""
    posts: tuple[Post, ...] = ()
    """Followers that have a task of their own, keep to the trail, or do not follow the robot before
    them."""
    map: str | None = None
    """The Nav2 map of the floor that they drive on."""
    obstacles: tuple[Crate, ...] = ()
    walkers: int = 0
    """Other people who walk the course of a leader who is a person, in a simulator."""

    @model_validator(mode="after")
    def _check_posts(self) -> Self:
        for post in self.posts:
            if post.name not in self.robots[1:]:
                raise ValueError(f"posts: there is no follower '{post.name}'")
            before = self.robots[: self.robots.index(post.name)]
            if post.follows not in (None, *before):
                raise ValueError(
                    f"{post.name} follows '{post.follows}'; name a robot that is listed before it: "
                    f"{', '.join(before)}"
                )
        return self

    @property
    def tasks(self) -> list[Task]:
        """Each follower's."""
        own = {post.name: post.task for post in self.posts}
        return [own.get(name) or self.task for name in self.robots[1:]]

    @property
    def types(self) -> list[RobotType]:
        return [self.task.leader_robot, *(task.robot for task in self.tasks)]


class Lineup:
    """A team's formation now. Robots go by their place in the team, and followers count from 0."""

    def __init__(self, team: Team) -> None:
        self.names = team.robots
        follows = {post.name: post.follows for post in team.posts}
        self.formations: list[Formation] = [task.formation for task in team.tasks]
        self.ahead = [
            self.names.index(follows.get(name) or before)
            for before, name in zip(self.names, self.names[1:], strict=False)
        ]
        on_trail = {post.name for post in team.posts if post.keep == "trail"}
        self.on_trail = [name in on_trail for name in self.names[1:]]
        radii = [robot.outer_radius for robot in team.types]
        self._pairs = np.triu_indices(len(self.names), 1)
        self._contact_gaps = np.add.outer(radii, radii)[self._pairs]

    def change(self, follower: str, follows: str, goal: complex) -> None:
        if follower in self.names[1:] and follows in self.names:
            index = self.names.index(follower) - 1
            self.ahead[index] = self.names.index(follows)
            self.formations[index] = self.formations[index].towards(goal)

    def lines(self) -> dict[int, list[int]]:
        """For each robot that heads a line, the robots that are straight behind it, in order."""
        firsts = list(range(len(self.names)))
        lines: dict[int, list[int]] = {}
        for robot, (formation, ahead) in enumerate(
            zip(self.formations, self.ahead, strict=True), 1
        ):
            if not formation.angle_deg:
                firsts[robot] = firsts[ahead]
                lines.setdefault(firsts[robot], []).append(robot)
        return lines

    def errors(self, poses: np.ndarray) -> np.ndarray:
        """Each follower's."""
        own = zip(self.formations, poses[self.ahead], poses[1:], strict=True)
        return np.array([formation.errors(ahead, pose) for formation, ahead, pose in own])

    def lost(self, errors: np.ndarray) -> np.ndarray:
        return (np.abs(errors) > [formation.tolerance for formation in self.formations]).any(axis=1)

    def touching(self, poses: np.ndarray) -> tuple[str, str] | None:
        """Two robots whose outer circles meet, if any do."""
        points = poses @ [1, 1j, 0]
        one, other = self._pairs
        for pair in np.flatnonzero(np.abs(points[one] - points[other]) <= self._contact_gaps):
            return self.names[one[pair]], self.names[other[pair]]
        return None
