import unittest

import pytest
from sensor_msgs.msg import LaserScan

import launch_support
from tandem.nodes.topics import LATCHED


@pytest.mark.launch_test
@launch_support.ready_to_test_action_timeout(launch_support.PATIENCE)
def generate_test_description():
    patient = {"sigterm_timeout": launch_support.PATIENCE}
    return launch_support.launched("follow", scenario="indoors", backend="kinematic", **patient)


class TestRunning(unittest.TestCase):
    def test_rviz_can_place_the_scans(self):
        from tf2_msgs.msg import TFMessage

        topics = {"/leader/scan": LaserScan, "/tf_static": TFMessage}
        with launch_support.listening(topics, {"/tf_static": LATCHED}) as (heard, until):
            until(lambda: all(heard.values()))
        mounts = {mount.child_frame_id: mount for mount in heard["/tf_static"][0].transforms}
        mount = mounts[heard["/leader/scan"][0].header.frame_id]
        assert mount.header.frame_id == "leader/base_link"
        assert mount.transform.rotation.z == pytest.approx(0.5**0.5)
