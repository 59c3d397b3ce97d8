import tempfile
import unittest
from pathlib import Path

import pytest
from visualization_msgs.msg import MarkerArray

import launch_support

OUT = tempfile.TemporaryDirectory()


# The launch file solves the problem before it starts a node, which the first time means compiling.
@pytest.mark.launch_test
@launch_support.ready_to_test_action_timeout(launch_support.PATIENCE)
def generate_test_description():
    (scenario := Path(OUT.name) / "push.yaml").write_text(f"task: push\nout: {OUT.name}\n")
    # On a busy computer, Python can take longer to exit than the 5 s that launch allows.
    patient = {"sigterm_timeout": launch_support.PATIENCE}
    return launch_support.launched("grid", scenario=scenario, robot="nao", speed=3, **patient)


class TestRunning(unittest.TestCase):
    def test_rviz_is_fed_until_the_mission_ends(self, proc_output):
        from tf2_msgs.msg import TFMessage

        topics = {"/tf": TFMessage, "/markers": MarkerArray}
        with launch_support.listening(topics) as (heard, until):
            until(lambda: any(m.ns == "actions" for a in heard["/markers"] for m in a.markers))
            until(
                lambda: (
                    {"nao2/odom", "nao2/base_link"}
                    <= {t.child_frame_id for m in heard["/tf"] for t in m.transforms}
                )
            )
        proc_output.assertWaitFor("by the true state", timeout=launch_support.PATIENCE)


@launch_support.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_the_mission_succeeded(self, proc_output):
        assert any(b"wall_contacts=0 reached=True" in event.text for event in proc_output)
        assert list(Path(OUT.name).glob("push-*.html"))

    def test_clean_exit(self, proc_info, proc_output):
        launch_support.assert_clean_exit(proc_info, proc_output)
