import json
import pickle
import re

import numpy as np
import pytest
import safetensors.numpy

from tandem.errors import TandemError
from tandem.follow import evaluation, fit, policy_file, tensorfile
from tandem.follow.policy import Pilot, Policy
from tandem.follow.task import CAMERAS, Task
from tandem.vision.frames import FrameStack, grey
from tandem.worlds.convoy import SimulatedRuns
from tandem.worlds.simulator import make_simulator


@pytest.mark.parametrize("name", CAMERAS)
def test_shipped_policies_follow_in_rooms_they_never_saw(name):
    policy = Policy.load(name)
    assert policy.task == CAMERAS[name]
    assert policy.command.startswith("tandem follow train")
    world = SimulatedRuns("physics", policy.task, 3, evaluation.scoring_rng(7), render=True)
    score = evaluation.run(policy.task, world, evaluation.from_pixels(policy, 3), range(60)).score()
    world.close()
    assert score["lost"] == 0
    assert score["gap_error_mm"] < 5
    assert score["bearing_error_deg"] < 2


@pytest.mark.parametrize("name", CAMERAS)
def test_it_stops_without_a_leader_and_never_pushes_into_one(name):
    policy = Policy.load(name)
    world = make_simulator("physics", policy.task, 2, [3])
    pilot, stack = Pilot(policy), FrameStack(1, policy.task.camera)
    world.place(1, np.zeros(3))

    def drive(leader_x, first=False):
        world.place(0, np.array([leader_x, 0, 0]))
        frame, starts = grey(world.render(1))[None], [first] + [False] * 4
        return np.array([pilot(stack.push(frame, f), f)[0] for f in np.array(starts)[:, None]])

    assert drive(0.19, first=True)[-1, 0] > 0
    assert not drive(-0.6)[2:].any()
    assert not pilot.sees_leader[0]
    assert drive(0.19)[-1, 0] > 0
    assert drive(0.085)[1:, 0].max() <= 0
    world.close()


def test_a_policy_survives_saving(tmp_path):
    policy, path = Policy.load("top"), tmp_path / "my policy é.safetensors"
    policy.save(path)
    assert policy_file.read_header(path) == policy_file.read_header("top")
    files = path, policy_file.locate("top")
    np.testing.assert_equal(*(tensorfile.read(file, policy_file.KIND)[1] for file in files))


def rewritten(path, change_header=lambda header: None, change_arrays=lambda arrays: None):
    header, arrays = tensorfile.read(policy_file.locate("front"), policy_file.KIND)
    header |= {"kind": policy_file.KIND, "version": 1}
    change_header(header)
    change_arrays(arrays)
    safetensors.numpy.save_file(arrays, path, {"tandem": json.dumps(header)})


FAULTS = {
    "truncated": lambda path: path.write_bytes(policy_file.locate("front").read_bytes()[:-10]),
    "truncated or": lambda path: path.write_bytes(b""),
    "another format": lambda path: path.write_bytes(pickle.dumps({"weights": 1})),
    "another program": lambda path: safetensors.numpy.save_file({"w": np.ones(2)}, path),
    "version 9": lambda path: rewritten(path, lambda header: header.update(version=9)),
    "size mismatch": lambda path: rewritten(
        path, lambda header: header["network"].update(hidden=9)
    ),
    "NaN": lambda path: rewritten(path, change_arrays=lambda a: a["values.bias"].fill(np.nan)),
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
        fit.with_camera(Task(), "epuck2", "front")
    with pytest.raises(TandemError, match=r"front view.*top view"):
        fit.with_camera(Task(), "top", "front")


@pytest.mark.parametrize(
    ("intervals", "fault"),
    [
        ([0.05, 0.1, 0.05, 0.15, 0.1], None),  # most frames dropped
        ([0.03, 0.07, 0.035, 0.065], None),  # stamped on arrival
        ([0.1], "every 100 ms but the policy's step is 50 ms.*--frame-rate 10"),
        ([1 / 30], "--frame-rate 30"),
        ([0], "stamps do not advance"),
    ],
)
def test_only_another_frame_rate_is_a_fault(intervals, fault):
    check = fit.PeriodCheck(Task())
    verdicts = [check.add(seconds) for seconds in intervals * 20]
    if fault:
        assert re.search(fault, verdicts[-1])
    else:
        assert not any(verdicts)
