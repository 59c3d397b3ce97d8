import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from tandem.errors import TandemError
from tandem.follow import evaluation, fit, policy_file, tensorfile, trial
from tandem.follow.policy import Policy
from tandem.follow.simulation.convoy import SimulatedRuns
from tandem.follow.standard import CAMERAS
from tandem.follow.task.definition import Task
from tandem.follow.training import training


@pytest.mark.parametrize("name", CAMERAS)
def test_shipped_policies_follow_in_rooms_they_never_saw(name):
    policy = Policy.load(name)
    assert policy.task.camera == CAMERAS[name].camera
    assert policy.header.command.startswith("tandem follow train")
    world = SimulatedRuns("physics", policy.task, 3, evaluation.scoring_rng(7), render=True)
    score = evaluation.run(
        policy.task, world, evaluation.from_pixels(policy, policy.task, 3), range(40)
    ).score()
    world.close()
    assert score["lost"] == 0
    assert score["gap_error_mm"] < 5
    assert score["bearing_error_deg"] < 2


def test_a_policy_survives_saving(tmp_path):
    policy, path = Policy.load("top"), tmp_path / "my policy é.safetensors"
    policy.save(path)
    assert policy_file.read_header(path) == policy_file.read_header("top")
    files = path, policy_file.locate("top")
    np.testing.assert_equal(*(tensorfile.read(file, policy_file.KIND)[1] for file in files))


def rewritten(path, change_header=lambda header: None, change_arrays=lambda arrays: None):
    header, arrays = tensorfile.read(policy_file.locate("front"), policy_file.KIND)
    header |= {"kind": policy_file.KIND, "version": tensorfile.VERSIONS[policy_file.KIND]}
    change_header(header)
    change_arrays(arrays)
    safetensors.numpy.save_file(arrays, path, {"tandem": json.dumps(header)})


FAULTS = {
    "truncated": lambda path: path.write_bytes(policy_file.locate("front").read_bytes()[:-10]),
    "truncated or": lambda path: path.write_bytes(b""),
    "another format": lambda path: path.write_bytes(pickle.dumps({"weights": 1})),
    "another program": lambda path: safetensors.numpy.save_file({"w": np.ones(2)}, path),
    "version 9": lambda path: rewritten(path, lambda header: header.update(version=9)),
    "size mismatch": lambda path: rewritten(path, lambda header: header["sight"].update(hidden=9)),
    "NaN": lambda path: rewritten(path, change_arrays=lambda a: a["steer.0.bias"].fill(np.nan)),
    "damaged": lambda path: rewritten(path, change_arrays=lambda a: a["actions"].fill(9)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faulty_files_are_refused_by_name_and_cause(tmp_path, cause):
    FAULTS[cause](tmp_path / "bad.safetensors")
    with pytest.raises(TandemError, match=rf"bad\.safetensors .*{cause}"):
        Policy.load(tmp_path / "bad.safetensors")


def test_a_misspelt_shipped_policy_gets_the_nearest():
    with pytest.raises(TandemError, match="did you mean 'front'"):
        Policy.load("frnt")


def test_a_policy_for_another_camera_is_refused_with_both_values_and_a_command():
    both = r"45\.0 degrees.*37\.6 degrees.*50 ms.*100 ms.*tandem follow train .*--camera epuck2"
    with pytest.raises(TandemError, match=both):
        fit.on_robots(Task(), "front", camera="epuck2")
    with pytest.raises(TandemError, match=r"front view.*top view"):
        fit.on_robots(Task(), "front", camera="top")


def test_real_robots_get_only_a_policy_that_can_tell_its_leader_is_gone(
    tmp_path, tiny, in_a_folder
):
    paper = training.train(tmp_path, tiny(recipe="paper", steps=16, warm_up_steps=12))["policy"]
    with pytest.raises(TandemError, match=r"cannot tell that its leader is gone.*follow train"):
        trial.check_fit_for_hardware(paper)
    assert trial.mistaken_share(Policy.load("epuck2")) <= 0.01


def test_real_robots_get_no_policy_that_knows_only_its_leaders_size(tmp_path, tiny, in_a_folder):
    (tmp_path / "cart.yaml").write_text(
        "drive: differential\nsize: {length: 0.3, width: 0.2, height: 0.2}\n"
        "max_speed: 0.3\nmax_turn_rate: 2"
    )
    training.train(tmp_path / "run", tiny(robot="cart.yaml", steps=128, sight={"updates": 0}))
    with pytest.raises(TandemError, match=r"only a plain shape.*cart.*--leader-photos"):
        trial.check_fit_for_hardware("run")


def test_a_policy_knows_where_it_works(tmp_path, tiny, in_a_folder):
    training.train(tmp_path / "run", tiny(recipe="quick", steps=128, sight={"updates": 1}))
    assert "choose kinematic" in fit.world_fault("run", "physics")
    assert fit.world_fault("run", "kinematic") is fit.world_fault("front", "physics") is None
