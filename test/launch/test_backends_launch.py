import math
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry

import launch_support
from emulators.coppeliasim import coppeliasim
from emulators.lab import Pair
from tandem import settings
from tandem.safety.stop_file import keep_stop


@pytest.mark.launch_test
@launch_support.ready_to_test_action_timeout(launch_support.PATIENCE)
@launch_support.parametrize("backend", ["hardware", "coppeliasim"])
def generate_test_description(backend):
    stack = ExitStack()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.enter_context(pytest.MonkeyPatch.context()).setenv("XDG_STATE_HOME", str(folder))
    pair = Pair(stack, folder)
    scenario = pair.scenario | {"coppeliasim": stack.enter_context(coppeliasim()).address}
    settings.write_yaml(folder / "lab.yaml", scenario)
    given = {"scenario": folder / "lab.yaml", "sigterm_timeout": launch_support.PATIENCE}
    description = launch_support.launched("follow", backend=backend, **given)
    return description, {"stack": stack, "pair": pair}


class TestRunning(unittest.TestCase):
    def test_one_scenario_runs_on_both(self, backend, pair):
        def said(node, words):
            statuses = [status for array in heard["/diagnostics"] for status in array.status]
            return any(status.name == node and words in status.message for status in statuses)

        def driven():
            at = heard["/follower/odom"][-1].pose.pose.position
            return math.hypot(at.x, at.y)

        topics = {"/follower/odom": Odometry, "/diagnostics": DiagnosticArray}
        with launch_support.listening(topics) as (heard, until):
            if backend == "hardware":
                until(lambda: said("/supervisor", "the team is held"))
                until(lambda: said("/follower/follow_policy", "held"))
                assert not any(any(v) for _, v in pair.leader.told + pair.follower.told)
                keep_stop(False)
            until(lambda: heard["/follower/odom"] and driven() > 0.03)


@launch_support.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_clean_exit(self, proc_info, proc_output, stack, pair):
        with stack:
            assert not (pair.leader.told_to_move or pair.follower.told_to_move)
            launch_support.assert_clean_exit(proc_info, proc_output)
