import cmath
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from follow_support import simulated
from real_frames import read_frames, score_stills
from tandem.follow.follower import Follower
from tandem.follow.networks import graph
from tandem.follow.networks.layers import GraphLayers
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.boxes import BoxGeometry, for_boxes_alone
from tandem.follow.perception.geometry import Geometry
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.colours import Part
from tandem.follow.pictures.generator import Lens, PictureGenerator
from tandem.follow.pictures.sprites import Viewpoint, draw_sprite
from tandem.follow.policy import Policy
from tandem.follow.standard import CAMERAS, task_for
from tandem.follow.task.definition import Formation
from tandem.follow.training.torch_layers import TorchLayers
from tandem.robots.appearance.solids import Paint, layer
from tandem.robots.robot_file import shipped
from tandem.vision.frames import grey


@pytest.mark.parametrize(("name", "size"), [("find", (61, 84)), ("check", (56, 80))])
def test_onnx_runtime_and_pytorch_run_the_same_network(name, size):
    torch.manual_seed(0)
    network, layers = getattr(SightShape(), name), TorchLayers(SightShape().shapes())
    images = torch.randn(2, *size, 2)
    outputs = network(GraphLayers(layers.arrays()), graph.given("x", images.shape))
    [ours] = graph.compiled(outputs)(images.numpy())
    assert np.abs(ours[0] - ours[1]).max() > 1e-4
    np.testing.assert_allclose(ours, network(layers, images).detach(), atol=1e-6)


@given(
    st.sampled_from(list(CAMERAS)), st.floats(0.09, 0.6), st.floats(-0.4, 0.4), st.floats(-60, 60)
)
def test_a_place_comes_back_from_its_spot(camera, gap, aside, angle):
    task = CAMERAS[camera].model_copy(update={"formation": Formation(angle_deg=angle)})
    geometry, place = Geometry(task), cmath.rect(gap, task.formation.angle + aside)
    assert geometry.place(geometry.spot(place)) == pytest.approx(place, abs=1e-6)


@given(st.tuples(*[st.floats(-0.5, 0.5)] * 3), st.floats(-0.6, 0.6), st.floats(0.05, 0.5))
def test_a_correction_is_undone(change, x, size):
    spot = np.array([x, 0.1, size])
    moved = views.corrected(spot, np.array(change))
    assert views.correction(spot, moved) == pytest.approx(change, abs=1e-9)


@pytest.mark.parametrize(("distance", "focal", "right"), [(0.12, 235, 0.2), (0.4, 101, -0.5)])
def test_a_pasted_sprite_has_its_rim_where_its_spot_says(distance, focal, right):
    look = CAMERAS["front"].look
    tin = [Part(layer(look.radius, 0, look.height, Paint(1)))]
    textures = np.zeros((1, 256, 256), np.uint8)
    sprite = draw_sprite(tin, look, Viewpoint(distance, 0.028), 200, textures, random.Random(0))
    spot, frame = np.array([right, 0, 1.1 * sprite.size]), np.zeros((200, 400))
    window, pixels = sprite.warped(spot, 0, focal, frame.shape, mirror=True)
    frame[window] = pixels[..., 3]
    sides = focal * np.tan(np.arctan(right) + np.array([-1, 1]) * np.arctan(spot[2])) + 199.5
    assert frame[99].sum() == pytest.approx(sides[1] - sides[0], rel=0.006)
    assert np.average(range(400), weights=frame[99]) == pytest.approx(sides.mean(), abs=0.2)


def test_a_picture_depends_only_on_its_number():
    backdrops, lens = Backdrops(8), Lens((60, 80), 100)
    one, other = (PictureGenerator(CAMERAS["front"], SightShape(), backdrops, 0) for _ in "ab")
    frames = [one.picture(number, lens).frame for number in range(20)]
    np.testing.assert_equal(other.picture(19, lens).frame, frames[19])
    assert len({frame.tobytes() for frame in frames}) == 20


def test_the_shipped_sight_on_real_frames(test_data):
    score = score_stills(Follower("epuck2"), read_frames(test_data / "pixels"))
    assert score["seen"] >= 0.95
    assert score["gap"] < 0.05
    assert score["bearing_deg"] < 0.6
    assert score["false"] <= 0.005


@pytest.mark.parametrize("name", ["front", "epuck2"])
def test_it_sees_three_times_the_gap_and_drives_there(name):
    follower = Follower(name)
    world = simulated("physics", follower.policy.task, seed=5)
    world.place(1, np.zeros(3))
    for gap, left in (0.15, 0), (0.3, -0.04), (0.45, 0.06):
        world.place(0, np.array([gap, left, 0.5]))
        speed, turn, _, leader = follower.look(world.render(1))
        assert leader.place == pytest.approx(complex(gap, left), abs=0.07 * gap)
        assert gap == 0.15 or (speed == pytest.approx(0.1) and turn * left > 0)
    world.close()


@pytest.mark.parametrize("name", ["turtlebot3", "turtlebot4", "robotino", "nao"])
def test_a_leader_is_found_in_grey_behind_a_bar_and_by_a_camera_that_points_down(name):
    policy = Policy.load(name)
    goal = policy.task.formation.goal
    for pitch in 0, 15:
        camera = policy.task.camera.model_copy(update={"pitch_deg": pitch})
        task = policy.task.model_copy(update={"camera": camera})
        world = simulated("physics", task, seed=5)
        world.place(0, np.array([goal.real, 0, 0.5]))
        image = world.render(1)
        world.close()
        barred = image.copy()
        barred[:, camera.width // 2 - 4 : camera.width // 2 + 4] = 90, 60, 40
        leaders = [policy.detector(task).detect(frame)[0] for frame in (image, grey(image), barred)]
        for leader in leaders:
            assert leader.confidence > 0.9
            assert leader.place == pytest.approx(goal, rel=0.07)
        assert leaders[2].occlusion > 2 * leaders[0].occlusion


@given(st.floats(0.3, 1.2), st.floats(-0.4, 0.4), st.floats(0, 20))
def test_a_place_comes_back_from_its_box(gap, bearing, pitch):
    task = task_for(robot=shipped("turtlebot3"))
    task = task.model_copy(update={"camera": task.camera.model_copy(update={"pitch_deg": pitch})})
    geometry, place = Geometry(task), cmath.rect(gap, bearing)
    x, y, width, height = geometry.box(geometry.spot(place))
    sides = (
        np.array([x, x + width, y, y + height])
        - np.repeat([task.camera.width, task.camera.height], 2) / 2
    )
    spot = BoxGeometry(task).spot(sides / task.camera.focal_length, cut=False)
    assert geometry.place(spot) == pytest.approx(place, rel=0.01)


def test_a_sight_taught_from_boxes_alone_learns_sizes_in_proportion_to_their_height():
    task = task_for(robot=shipped("turtlebot3"))
    geometry, shape = Geometry(task), for_boxes_alone(SightShape(), task)
    sizes = [geometry.spot(gap)[2] for gap in (0.4, 0.45, 1.2)]
    ratios = [shape.learned_size(size) / geometry.outline(size)[1] for size in sizes]
    assert ratios == pytest.approx([ratios[1]] * 3, rel=0.04)
    assert [shape.true_size(shape.learned_size(size)) for size in sizes] == pytest.approx(sizes)
