"""Leaving out the robots that a MuJoCo camera cannot see changes no pixel."""

from contextlib import closing

import numpy as np
import pytest

from tandem.follow.standard import task_for
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.worlds.engines import make_simulator


@pytest.mark.parametrize("camera", ["front", "top"])
def test_images_of_a_scattered_crowd_are_the_same(camera, monkeypatch):
    team = Team(robots=tuple("abcdefgh"), task=task_for(camera))
    rng = np.random.default_rng(0)
    with closing(make_simulator("physics", follow_scene(team, seed=0))) as world:
        assert world._model.light_castshadow.any()
        for robot in range(8):
            world.place(robot, rng.uniform(-1, 1, 3) * (0.3, 0.3, np.pi))
        images = [world.render(robot) for robot in range(1, 8)]
        assert not world._in_view("robot7", images[0].shape[1::-1]).all()
        monkeypatch.setattr(world, "_in_view", lambda *_: True)
        assert np.array_equal(images, [world.render(robot) for robot in range(1, 8)])
