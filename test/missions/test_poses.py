import numpy as np
import pytest

from rehearsal import NOISY
from tandem.missions.poses.source import Pose
from tandem.missions.poses.tracked import TrackedPose
from tandem.robots.robot_file import shipped
from tandem.worlds.disturbance import Disturbance, Disturber


def test_the_disturbance_is_as_stated():
    disturber = Disturber(Disturbance(wander=0.04, dropped=0.2), 0)
    errors = np.array([disturber.disturb({"r": np.zeros(3)}, t / 10)["r"] for t in range(20_000)])
    assert errors.std(axis=0) == pytest.approx([0.04, 0.04, 0], rel=0.06)
    assert np.corrcoef(errors[10:, 0], errors[:-10, 0])[0, 1] == pytest.approx(1 / np.e, abs=0.06)
    assert np.mean([disturber.drops_frame() for _ in range(5000)]) == pytest.approx(0.2, abs=0.02)
    disturber = Disturber(Disturbance(outliers=0.05), 0)
    sizes = [np.hypot(*disturber.disturb({"r": np.zeros(3)}, t)["r"][:2]) for t in range(5000)]
    assert set(np.round(sizes, 6)) == {0, 0.2}
    assert np.count_nonzero(sizes) == pytest.approx(250, rel=0.2)


def test_a_poor_tracker_is_measured_and_averaged_out_with_honest_doubt():
    errors, wanders = [], []
    for seed in range(15):
        source, disturber = TrackedPose("r", shipped("robotino")), Disturber(NOISY, seed)
        for now in np.arange(0, 30, 0.1):
            x, y, yaw = disturber.disturb({"r": np.zeros(3)}, now)["r"]
            source.add_reading(Pose(complex(x, y), yaw), now)
        errors.append(abs(source.pose.point) / np.sqrt(2) / source.std)
        wanders.append(source.reading_std)
        assert source.std < 0.016
    assert np.mean(wanders) == pytest.approx(0.04, rel=0.3)
    assert np.sqrt(np.mean(np.square(errors))) < 1.3


def test_late_readings_and_poor_odometry_do_not_leave_it_behind():
    def truth(now):
        return 0.25j * max(now - 1, 0)

    source = TrackedPose("r", shipped("robotino"))
    for now in np.arange(0, 5, 0.05):
        source.add_odometry(Pose(7 + 1.1 * truth(now) / 1j, 0.0), now)
        source.add_reading(Pose(truth(now - 0.17), np.pi / 2), now - 0.17)
    assert abs(source.pose.point - truth(now)) < 0.005
