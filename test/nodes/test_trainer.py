import json

import numpy as np
import pytest

from scenario_support import nodes_of, run_nodes
from tandem.follow.policy import Policy
from tandem.follow.training import training
from tandem.nodes.follow.inputs.pairing import Pairing


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "write_report", lambda folder: None)

    def run(backend="kinematic", seconds=0, mode="lockstep", **settings):
        section = {"out": str(tmp_path), "mode": mode, "settings": settings}
        changes = {"backend": backend, "seconds": seconds, "training": section}
        specs = nodes_of("train", changes)
        return run_nodes(specs)

    return run


def test_the_error_falls_over_topics_alone(train, tmp_path):
    assert train(steps=1000, epsilon_steps=500)["success"]
    errors = [p["bearing_error_deg"] for p in json.loads((tmp_path / "history.json").read_text())]
    assert np.mean(errors[-20:]) < 0.5 * np.mean(errors[:20])


@pytest.mark.parametrize(
    ("backend", "mode"),
    [
        ("physics", "lockstep"),
        pytest.param("kinematic", "asynchronous", marks=pytest.mark.realtime),
    ],
)
def test_a_run_that_is_cut_short_resumes(train, tmp_path, backend, mode):
    settings = {"steps": 150, "warm_up_steps": 16, "batch": 8}
    cut_short = train(backend, 4, mode, **settings)
    assert (cut_short["success"], cut_short["policy"]) == (False, None)
    assert train(backend, 0, mode, **settings)["resumed_from_step"] == cut_short["steps"] > 0
    assert Policy.load(tmp_path).weights["reflex.0.weight"].any()
    assert train(backend, 0, mode, **settings)["resumed_from_step"] == 150


def test_frames_wait_for_poses_at_their_stamp():
    pairing = Pairing()
    pairing.add_frame("frame", 10)
    for robot, stamp, pose in (0, 10, (1, 0, 0)), (1, 0, (0, 0, 3.0)):
        pairing.add_pose(robot, np.array(pose, float), stamp)
    assert pairing.take() is None
    pairing.add_pose(1, np.array([4, 0, 3.4 - 2 * np.pi]), 40)
    frame, poses, stamp = pairing.take()
    assert (frame, stamp) == ("frame", 10)
    assert poses == pytest.approx(np.array([[1, 0, 0], [1, 0, 3.1]]))
    assert pairing.take() is None
