"""`tandem follow`, run in this process."""

import json

import numpy as np
from typer.testing import CliRunner

from tandem.cli.main import app
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.worlds.engines import make_simulator


def follow(*words):
    done = CliRunner().invoke(app, ["follow", *map(str, words), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def simulated(backend, task, robots=2, seed=0):
    """Robots in a simulator, all at the origin."""
    team = Team(robots=[f"r{number}" for number in range(robots)], task=task)
    world = make_simulator(backend, follow_scene(team, seed))
    for robot in range(robots):
        world.place(robot, np.zeros(3))
    return world
