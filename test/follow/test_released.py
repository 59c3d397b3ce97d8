"""`released/N` was written by the release of format version N, with `OPTIONS`, up to step 36.
`3/sight` and `4/sight` stopped in the middle of sight's training, and `3/policy.safetensors` is
a whole `quick`. `tuned` began from a shipped policy of that release, since replaced.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from follow_support import follow, simulated
from tandem.errors import TandemError
from tandem.follow import tensorfile
from tandem.follow.control import end_to_end
from tandem.follow.follower import Follower
from tandem.follow.policy import Policy
from tandem.follow.training import checkpoint
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.q_learning.q_networks import FrameNetwork
from tandem.follow.training.request import recipe_from
from tandem.follow.training.run_folder import RunFolder
from tandem.follow.training.sight.checkpoint import SightCheckpoint
from tandem.follow.training.sight.learner import SightLearner
from tandem.migrations import follow_files
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import RobotType
from tandem.settings import read_yaml

pytestmark = pytest.mark.usefixtures("in_a_folder")
RELEASED = Path(__file__).parent / "released"
NETWORK_RUNS = ["1/quick", "1/paper", "2/quick", "2/tuned", "3/paper"]
RUNS = [*NETWORK_RUNS, "3/robust", "4/robust"]
OPTIONS = [
    "steps=96",
    "worlds=4",
    "warm_up_steps=8",
    "steps_per_update=4",
    "batch=4",
    "task.camera={width: 48, height: 48}",
]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_checkpoint_is_restored_whole(tmp_path, name):
    folder = RunFolder(shutil.copytree(RELEASED / name, tmp_path / name))
    learner = Learner(folder.stored())
    checkpoints = checkpoint.Checkpoints(folder.checkpoint, learner)
    checkpoints.save(*checkpoints.restore())
    before, after = (
        tensorfile.read(root / name / "checkpoint" / "state.safetensors", checkpoint.KIND)[1]
        for root in (RELEASED, tmp_path)
    )
    kept = [key for key in before if not key.startswith("optimiser/")]
    np.testing.assert_equal([after[key] for key in kept], [before[key] for key in kept])
    assert_same_optimiser(before, learner)


def test_a_released_checkpoint_of_sight_is_restored_whole():
    folder = RunFolder(RELEASED / "4/sight")
    recipe = folder.stored()
    learner = SightLearner(recipe.sight, recipe.sight.shape, {}, torch.device("cpu"), torch.float32)
    SightCheckpoint(folder.checkpoint, recipe, learner).restore()
    before = tensorfile.read(folder.checkpoint / "sight.safetensors", checkpoint.KIND)[1]
    for name, weights in learner.networks.arrays().items():
        np.testing.assert_equal(weights, before[f"sight/{name}"])
    assert_same_optimiser(before, learner)


def assert_same_optimiser(arrays, learner):
    """SOAP's averages are in other bases now, so they are compared by what a rotation keeps."""
    assert arrays["optimiser/0/step"] > 0
    for index, weights in enumerate(learner.learned):
        old = checkpoint.section(arrays, f"optimiser/{index}")
        new = learner.optimiser.state[weights]
        if "momentum" not in old:
            np.testing.assert_equal({key: value.numpy() for key, value in new.items()}, old)
            continue
        momentum = new["exp_avg"].reshape(old["momentum"].shape).numpy()
        if "rows_basis" in old:
            momentum = old["rows_basis"].T @ momentum
        if "columns_basis" in old:
            momentum = momentum @ old["columns_basis"]
            for covariance in new["GG"]:
                assert covariance.trace() == pytest.approx(old["columns_covariance"].trace(), 1e-3)
        assert momentum == pytest.approx(old["momentum"], abs=1e-5)
        assert new["exp_avg_sq"].sum() == pytest.approx(old["squares"].sum(), 1e-3)


@pytest.mark.parametrize("name", [*RUNS, "3/sight", "4/sight"])
def test_a_released_run_resumes_although_its_recipe_has_changed(tmp_path, name):
    """By the options that began it, or by its settings file: that is the same run."""
    folder = RunFolder(shutil.copytree(RELEASED / name, tmp_path / "run"))
    stored = folder.stored()
    assert recipe_from(read_yaml(folder.settings), "file", stored)[0] == stored
    words = ["--recipe", stored.recipe.title(), *(f"--set={option}" for option in OPTIONS)]
    result = follow("train", "--out", folder.path, *words)
    assert (result["resumed_from_step"], result["steps"]) == (0 if "sight" in name else 36, 96)
    assert Follower(folder.path).look(np.zeros((48, 48), np.uint8)).state.blind


def test_released_settings_make_the_same_kind_of_run_again():
    result = follow("train", "--out", "run", "--settings", RELEASED / "2/quick/settings.yaml")
    assert "peaked" in Policy.load(result["policy"]).header.network.released


def test_a_released_policy_gives_the_values_that_its_release_gave():
    policy = Policy.load(RELEASED / "2" / "policy.safetensors")
    network = FrameNetwork(policy.header.network, policy.task)
    network.load(policy.weights)
    frames = np.random.default_rng(0).integers(256, size=(4, 48, 48), dtype=np.uint8)
    given = network.given(network.stored(frames), np.arange(4)[None], None, bfloat16=False)
    values, perceived = network(torch.from_numpy(given), torch.ones(1, 4, 2) / 2)
    assert [*values[0, :3].tolist(), perceived[0, -1].item()] == pytest.approx(
        [-0.2940, -0.2051, -0.2864, 0.2831], abs=1e-3
    )


@pytest.mark.parametrize("name", NETWORK_RUNS)
def test_without_pytorch_a_released_network_takes_the_action_of_greatest_value(name):
    torch.manual_seed(0)
    recipe, rng = RunFolder(RELEASED / name).stored(), np.random.default_rng(0)
    network, taken = FrameNetwork(recipe.network, recipe.task), set()
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.1 if weights.ndim > 1 else 0.01)
    light = end_to_end.Network(recipe.network, recipe.task, network.arrays())
    for _ in range(30):
        frames = rng.integers(256, size=(4, 6, 6), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
        sent = rng.uniform(-1, 1, (4, 2)).astype(np.float32)
        given = network.given(network.stored(frames), np.arange(4)[None], None, bfloat16=False)
        values, perceived = network(torch.from_numpy(given), torch.from_numpy(sent[None]))
        action, leader = light(frames, sent)
        assert action == values.argmax()
        taken.add(action)
        if light.has_detector:
            formation = recipe.task.formation
            gap = formation.gap + perceived[0, 0].item() / 6 * formation.max_gap_error
            assert leader.gap == pytest.approx(gap, abs=1e-5)
    assert len(taken) > 1


def test_a_released_quick_policy_sees_its_leader_and_knows_its_world():
    follower = Follower(RELEASED / "3")
    world = simulated("kinematic", follower.policy.task)
    world.place(0, np.array([0.17, 0.01, 0]))
    assert follower.look(world.render(1)).leader.place == pytest.approx(0.17 + 0.01j, abs=0.004)
    assert follower.policy.header.only_world == "kinematic"


def test_a_released_robot_gains_the_newer_keys_of_its_type():
    stored = shipped("turtlebot4").model_dump(mode="json", exclude=follow_files.NEW_ROBOT_KEYS)
    task = follow_files.upgraded_settings({"task": {"robot": stored}})["task"]
    assert RobotType(**task["robot"]) == shipped("turtlebot4")


def test_what_is_gone_says_what_to_do():
    with pytest.raises(TandemError, match=r"version: 1 no longer.*leave it out"):
        follow("train", "--out", "run", "--set", "version=1")
    with pytest.raises(TandemError, match="can be run but not fine-tuned; start from"):
        follow("train", "--out", "run", "--set", f"start_from={RELEASED}/2/policy.safetensors")
