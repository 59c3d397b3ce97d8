"""Simulated people: how they walk, and that cameras, scans and the judge all get them."""

import numpy as np
import pytest

from tandem.follow.task.scene import follow_scene
from tandem.robots.motion import STILL, Velocity
from tandem.scenarios.loading import load_scenario, resolve
from tandem.worlds.engines import make_simulator
from tandem.worlds.walkers.judge import Judge


@pytest.fixture
def world():
    team = resolve(load_scenario("person", {})).team
    return make_simulator("physics", follow_scene(team))


def test_passers_by_get_about_and_walk_into_no_wall_and_no_robot(world):
    start = np.array([person.position for person in world.people])
    furthest = np.zeros(len(start))
    for _ in range(120):
        world.step([STILL, STILL])
        places = np.array([person.position for person in world.people])
        furthest = np.maximum(furthest, np.abs(places - start))
        assert world.scene.map.clearance(np.column_stack([places.real, places.imag])).min() > 0.15
        assert not world.contacts()
    assert furthest[1:].min() > 2


def test_the_leader_stands_at_first_and_waits_for_a_robot_that_falls_behind(world):
    start = world.poses()[0, 0]
    walked = []
    for _ in range(100):
        world.step([Velocity(1.0), STILL])
        walked.append(world.poses()[0, 0] - start)
    assert walked[25] == 0
    assert 1.8 < walked[-1] < 2.2


def test_the_camera_and_the_scan_show_the_leader_unless_a_wall_hides_them(world):
    def shown():
        ahead = [point[0] for point in world.scan(1).points(None) if abs(point[1]) < 0.2]
        shirt = (world.render(1) == world.people[0].looks.shirt).all(axis=2)
        return shirt.sum() > 100, any(1.9 < x < 2.5 for x in ahead)

    assert shown() == (True, True)
    world.place(0, np.array([8.0, 5.3, 0]))
    world.place(1, np.array([8.0, 7.5, -np.pi / 2]))
    assert shown() == (False, False)


def test_driving_into_a_passer_by_is_a_contact_and_taking_one_is_wrong(world):
    stranger = world.people[1].position
    world.place(1, np.array([stranger.real - 0.4, stranger.imag, 0]))
    assert (0, 1) in world.contacts()
    judge = Judge(world)
    judge.add_frame(1)
    judge.add_sighting(1, 0.5 + 0j)
    assert (judge.right, judge.wrong) == (0, 1)
