import math

import numpy as np
import pytest

from tandem.robots.motion import compose
from tandem.safety.agreement import Agreement


def first_fault(seen, velocity=(0.2, 0, 0), seconds=20, tolerance=0.1):
    """Drive, with the tracker showing `seen(pose, time)`. Returns a fault and its time, or None."""
    agreement, pose = Agreement(tolerance), np.zeros(3)
    for now in np.arange(0, seconds, 0.05):
        pose = compose(pose, 0.05 * np.array(velocity))
        agreement.add_odometry(pose, now)
        if fault := agreement.add_tracked(compose(np.array([1, 2, 3]), seen(pose, now)), now):
            return fault, now
    return None


@pytest.mark.parametrize("velocity", [(0.2, 0, 0), (0.05, 0.1, 0.3), (0, 0, 3.0), (0.02, 0, 0)])
def test_noise_strays_slip_and_delay_are_no_disagreement(velocity):
    rng, wander, history = np.random.default_rng(0), np.zeros(3), []

    def seen(pose, _):
        wander[:] = 0.95 * wander + rng.normal(0, (0.006, 0.006, 0.005))
        history.append(pose)
        return history[max(len(history) - 5, 0)] + wander + (0.2 * (rng.random() < 0.05), 0, 0)

    assert first_fault(seen, velocity, seconds=60) is None


def test_a_robot_whose_marker_stays_behind_is_caught():
    fault, when = first_fault(lambda pose, _: np.zeros(3))
    assert "its address and its marker belong together" in fault
    assert when < 1.6


@pytest.mark.parametrize("turn", [math.pi / 2, -math.pi / 2, 0.7])
def test_a_turned_marker_is_told_its_turn(turn):
    fault, _ = first_fault(lambda pose, _: np.add(pose, (0, 0, turn)))
    assert f"add {turn:.2f} to its `turn`" in fault


def test_a_robot_that_turns_unseen_is_caught():
    assert first_fault(lambda pose, _: np.zeros(3), velocity=(0, 0, 0.5))


def test_a_robot_at_rest_may_be_carried():
    assert first_fault(lambda _, now: np.array([now, 0, now]), velocity=(0, 0, 0)) is None
