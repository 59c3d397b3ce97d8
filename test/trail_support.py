"""Followers in corridors, without ROS: `Follower` gets a simulator's images, odometry and scans."""

import dataclasses
import functools
import itertools

import numpy as np

from tandem.follow.fit import posted
from tandem.follow.follower import Follower
from tandem.follow.policy import Policy
from tandem.follow.simulation import convoy
from tandem.follow.task.course import Route
from tandem.follow.task.leading import PathFollower
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.scorecard import Scorecard
from tandem.follow.task.team import Post, Team
from tandem.robots.motion import STILL, advance
from tandem.robots.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from tandem.worlds.engines import make_simulator

RESOLUTION = 0.05
policy = functools.cache(lambda: Policy.load("turtlebot4"))


def turtlebots(points, followers, obstacles=(), keep="trail", **course):
    """A line with gaps of 1 m, whose leader drives through `points`, which are complex."""
    route = Route(waypoints=[[p.real, p.imag] for p in points], closed=False, **course)
    task = posted(policy().task, "test", gap=1.0).on(route, "test")
    names = ["leader", *(f"follower{place + 1}" for place in range(followers))]
    posts = [Post(name=name, keep=keep) for name in names[1:]]
    return Team(robots=names, task=task, posts=posts, obstacles=obstacles)


def corridor(points, width, doors=()):
    """The map of one along `points`, whose legs run east or north. It begins 6 m west of them."""
    points = [points[0] - 6, *points[1:]]
    low = complex(min(p.real for p in points), min(p.imag for p in points)) - 2 - 2j
    high = complex(max(p.real for p in points), max(p.imag for p in points)) + 2 + 2j
    xs = np.arange(low.real, high.real, RESOLUTION) + RESOLUTION / 2
    ys = np.arange(low.imag, high.imag, RESOLUTION) + RESOLUTION / 2
    cells = xs + 1j * ys[:, None]
    distance = np.full(cells.shape, np.inf)
    posts = np.zeros(cells.shape, bool)
    for start, end in itertools.pairwise(points):
        length = abs(end - start)
        seen = (cells - start) * length / (end - start)
        beyond = np.maximum(-seen.real, seen.real - length)
        distance = np.minimum(distance, np.maximum(beyond, np.abs(seen.imag)))
        for door in ((door - start) * length / (end - start) for door in doors):
            if abs(door.imag) < 1e-6 and 0 < door.real < length:
                aside = np.abs(seen.imag)
                posts |= (np.abs(seen.real - door.real) < 0.05) & (aside > 0.35) & (aside < width)
    free = (distance < width / 2) & ~posts
    values = np.where(free, FREE, np.where(distance < width / 2 + 0.1, OCCUPIED, UNKNOWN))
    return OccupancyMap(values.astype(np.int8), RESOLUTION, (low.real, low.imag, 0.0))


class Convoy:
    def __init__(self, team, backend="kinematic", seed=0, walls=None):
        scene = dataclasses.replace(follow_scene(team, seed), map=walls, tapes=())
        self.task, self.seconds = team.task, 0.0
        self.world = make_simulator(backend, scene)
        self._convoy = convoy.Convoy(self.world, team)
        self.score = Scorecard(self._convoy.lineup)
        rng = np.random.default_rng(seed)
        self._leader = PathFollower(self.task.leader_robot, self.task.course, self.task.leader, rng)
        self.followers = [Follower(policy(), keep=post.keep, gap=1.0) for post in team.posts]
        self.odometry = np.zeros((len(team.robots), 3))
        self.scans, self.spoil = True, np.asarray

    def step(self):
        """Returns each follower's decision."""
        world, decisions = self.world, []
        for robot, follower in enumerate(self.followers, 1):
            follower.add_odometry(*self.odometry[robot], self.seconds)
            if self.scans:
                follower.add_scan(world.scan(robot).points(self.task.robot.lidar), self.seconds)
            decisions.append(follower.step(self.spoil(world.render(robot)), self.seconds))
        leading = self._leader.command(world.poses()[0], self.seconds) or STILL
        measured = np.array(self._convoy.step([leading, *(one.velocity for one in decisions)]))
        self.odometry = advance(self.odometry, measured, measured, self.task.period, 1)[0]
        self.seconds += self.task.period
        self.errors = self.score.add(world.poses(), self.seconds, bool(world.contacts()))
        for driving, clearance in zip(self.score.driving, world.clearances()[1:], strict=True):
            driving.add_clearance(clearance)
        return decisions

    def to_the_end(self):
        """Until all are in their places behind the leader at its last waypoint, or one is lost."""
        end = self.task.course.path.points[-1]
        while not self.score.lost.any():
            self.step()
            there = np.hypot(*(self.world.poses()[0, :2] - end)) < 0.05
            if there and np.abs(self.errors[:, 0]).max() < 0.15:
                break
            assert self.seconds < 300, "they never arrived"
        return self.score.result()

    def close(self):
        self.world.close()
