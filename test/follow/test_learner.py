import numpy as np
import pytest
import torch

from follow_support import simulated
from tandem.follow import evaluation
from tandem.follow.control import dqn
from tandem.follow.control.states import FollowState
from tandem.follow.follower import Follower
from tandem.follow.policy import Policy
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.task.definition import Task
from tandem.follow.training import training
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.q_learning.q_networks import ControlNetwork
from tandem.follow.training.recipes import RECIPES, Recipe
from tandem.follow.training.request import recipe_for_topics, recipe_from
from tandem.vision.frames import FrameStack


def test_the_paper_recipe_is_the_papers():
    recipe, _ = recipe_from({"recipe": "paper"}, "test")
    learner = Learner(recipe)
    shapes = [tuple(weights.shape) for weights in learner.online.parameters()][::2]
    assert shapes == [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 3136), (25, 512)]
    assert (recipe.batch, recipe.target_copy_steps, recipe.reward) == (128, 2000, "paper")
    assert recipe_for_topics({"recipe": "paper"}, "asynchronous", "test").batch == 256
    for learner.replay.rows, epsilon in (0, 0.4), (50_000, 0.205), (200_000, 0.01):
        assert learner.epsilon == pytest.approx(epsilon)


def test_replay_stores_frames_once_and_gives_back_the_stacks_that_were_seen():
    task, rng = Task(), np.random.default_rng(0)
    world = KinematicWorld(task, 4, rng, Practice(episode_steps=8))
    replay, stack = (
        Learner(Recipe(replay_steps=100, worlds=4, bfloat16=False)).replay,
        FrameStack(4, task.camera),
    )
    steps, before, seen, actions = set(), None, world.reset(), np.zeros(4, int)
    for _ in range(40):
        replay.add(actions, seen)
        now = [frames.tobytes() for frames in stack.push(seen.frames, seen.first)]
        steps |= set(zip(before, actions, now, ~seen.first, strict=True)) if before else set()
        before, actions = now, rng.integers(25, size=4)
        seen = world.step(task.actions[actions])

    def pixels(state):
        stacks = np.round(255 * state.frames).astype(np.uint8).transpose(0, 3, 1, 2)
        return [frames.tobytes() for frames in stacks]

    batch = replay.sample(200, rng)
    drawn = zip(
        pixels(batch.state), batch.action, pixels(batch.next_state), batch.linked, strict=True
    )
    assert set(drawn) <= steps
    assert replay.arrays["frames"].nbytes == 100 * 84 * 84


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_the_same_for_every_task(name):
    other = {"camera": "epuck2", "task": {"formation": {"gap": 0.4, "angle_deg": -60}}}
    usual, changed = (recipe_from({"recipe": name, **c}, "test")[0] for c in ({}, other))
    assert usual.model_dump(exclude={"task"}) == changed.model_dump(exclude={"task"})


def test_sight_is_trained_only_for_something_new():
    def updates(**task):
        return recipe_from({"task": task}, "test")[0].sight.updates

    assert updates(formation={"gap": 0.3}, camera={"fov_deg": 60}) == 0
    assert updates(camera={"mount_height": 0.05}) > 0


def test_quick_learns_from_nothing_to_follow_and_to_stop(tmp_path, in_a_folder):
    training.train(tmp_path, recipe_from({"recipe": "quick"}, "test")[0])
    policy = Policy.load(tmp_path)
    world = KinematicWorld(policy.task, 4, evaluation.scoring_rng(1))
    score = evaluation.run(
        policy.task, world, evaluation.from_pixels(policy, policy.task, 4), range(200)
    ).score()
    assert score["lost"] == 0
    assert score["gap_error_mm"] < 1
    assert score["bearing_error_deg"] < 0.5

    empty = simulated("kinematic", policy.task, seed=0)
    empty.place(0, np.array([-0.6, 0, 0]))
    empty.place(1, np.zeros(3))
    assert tuple(Follower(tmp_path).look(empty.render(1))) == (0, 0, FollowState.WAITING, None)


def test_the_runtime_takes_the_action_of_greatest_value():
    policy, rng = Policy.load("epuck2"), np.random.default_rng(0)
    task, network = policy.task, ControlNetwork(policy.task)
    network.load_state_dict({k: torch.tensor(policy.weights[k]) for k in network.state_dict()})
    readings = rng.normal((0, 0, 0.002, 1), (0.004, 0.03, 0.0002, 0), (50, 4, 4))
    commands = rng.uniform(-0.5, 0.5, (50, 4, 2))
    values = network(torch.from_numpy(dqn.inputs(task, readings, commands)), None).values
    shares = task.actions / task.actions.max(axis=0)
    peaks = map(dqn.Dqn(task, policy.weights).peak, readings, commands)
    taken = [task.actions[np.abs(shares - peak).sum(axis=1).argmin()] for peak in peaks]
    np.testing.assert_equal(taken, task.actions[values.argmax(dim=1)])


def test_fine_tuning_changes_control_and_keeps_sight(tmp_path, tiny, in_a_folder):
    recipe = tiny(start_from="front", learning_rate=1e-4)
    tuned, shipped = Policy.load(training.train(tmp_path, recipe)["policy"]), Policy.load("front")
    assert (
        0 < np.abs(tuned.weights["steer.1.weight"] - shipped.weights["steer.1.weight"]).max() < 0.02
    )
    np.testing.assert_equal(tuned.sight.weights, shipped.sight.weights)
