import itertools
import unittest

import pytest
from geometry_msgs.msg import PoseStamped
from visualization_msgs.msg import MarkerArray

import launch_support
from tandem.follow.task.definition import Formation
from tandem.nodes.messages import pose_of, stamp_of

LINES = {
    "follow": ["leader", "follower"],
    "convoy": ["leader", "follower1", "follower2", "follower3", "follower4"],
}


@pytest.mark.launch_test
@launch_support.parametrize("name", list(LINES))
def generate_test_description(name):
    return launch_support.launched(name, backend="physics")


class TestRunning(unittest.TestCase):
    def test_every_follower_keeps_its_place(self, name):
        topics = {f"/{robot}/pose": PoseStamped for robot in LINES[name]}
        with launch_support.listening(topics) as (heard, until):
            until(lambda: min(map(len, heard.values())) > 100)
        tracks = [{stamp_of(m.header): pose_of(m.pose) for m in ms} for ms in heard.values()]
        stamps = sorted(set.intersection(*map(set, tracks)))
        # The leader goes to and fro, so it may end where it began.
        assert max(abs(tracks[0][stamps[0]] - tracks[0][t]).max() for t in stamps) > 0.01
        for ahead, behind in itertools.pairwise(tracks):
            assert not any(
                Formation().lost(Formation().errors(ahead[t], behind[t])) for t in stamps
            )

    def test_rviz_gets_frames_and_markers(self, name):
        from tf2_msgs.msg import TFMessage

        def frames():
            return {
                (t.header.frame_id, t.child_frame_id) for m in heard["/tf"] for t in m.transforms
            }

        last = LINES[name][-1]
        with launch_support.listening({"/tf": TFMessage, "/markers": MarkerArray}) as (
            heard,
            until,
        ):
            until(
                lambda: {("map", f"{last}/odom"), (f"{last}/odom", f"{last}/base_link")} <= frames()
            )
            until(lambda: any(m.ns == "tolerance" for a in heard["/markers"] for m in a.markers))


@launch_support.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_clean_exit(self, proc_info, proc_output):
        launch_support.assert_clean_exit(proc_info, proc_output)
