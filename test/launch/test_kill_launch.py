"""Each node of a hardware scenario is killed in turn, while the emulated robots drive."""

import os
import signal
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest

import launch_support
from emulators.lab import Pair
from support import wait_for
from tandem import settings
from tandem.safety.stop_file import keep_stop

VICTIMS = [
    "epuck_driver --ros-args -r __ns:=/leader",
    "epuck_driver --ros-args -r __ns:=/follower",
    *("supervisor", "follow_policy", "leader", "follow_markers", "transforms"),
]


@pytest.mark.launch_test
@launch_support.parametrize("victim", VICTIMS)
def generate_test_description(victim):
    stack = ExitStack()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.enter_context(pytest.MonkeyPatch.context()).setenv("XDG_STATE_HOME", str(folder))
    pair = Pair(stack, folder)
    settings.write_yaml(folder / "lab.yaml", pair.scenario)
    description = launch_support.launched("follow", scenario=folder / "lab.yaml")
    return description, {"stack": stack, "pair": pair}


class TestRunning(unittest.TestCase):
    def test_it_is_killed_while_the_leader_drives(self, proc_info, pair, victim):
        keep_stop(False)  # before any node is up
        wait_for(lambda: pair.leader.told_to_move)
        commands = {" ".join(p.process_details["cmd"]): p for p in proc_info.processes()}
        [process] = [p for command, p in commands.items() if f"/tandem/{victim} " in command]
        os.kill(process.process_details["pid"], signal.SIGKILL)
        proc_info.assertWaitForShutdown(process, timeout=launch_support.PATIENCE)


@launch_support.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_both_robots_were_told_to_stop(self, stack, pair):
        with stack:
            assert not (pair.leader.told_to_move or pair.follower.told_to_move)
