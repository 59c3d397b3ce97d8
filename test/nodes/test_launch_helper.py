"""What scenario.launch.py is told. These need no `launch`."""

import json
import os
import subprocess
import sys

import pytest

from scenario_support import nodes_of
from tandem.util.claim import Claim

HELPER = [sys.executable, "-c", "from tandem.nodes.process.launch_helper import main; main()"]
EPUCKS = [{"name": name, "address": f"tcp://127.0.0.1:{n}"} for n, name in enumerate("ab", 1000)]
EPUCKS[1]["camera_topic"] = "webcam/image"  # the built-in camera would need a calibration file


def helper(stack, environment=(), **arguments):
    process = subprocess.Popen(
        [*HELPER, json.dumps({"scenario": "follow", "view": ""} | arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | dict(environment),
    )
    return stack.enter_context(process), json.loads(process.stdout.readline())


def test_a_launched_simulation_is_isolated_and_has_its_domain_until_the_end(stack):
    reaching = {"ROS_DISCOVERY_SERVER": "127.0.0.1:11811", "ROS_STATIC_PEERS": "127.0.0.1"}
    process, answer = helper(stack, reaching, backend="kinematic", seconds="3")
    assert set(reaching) <= set(answer["unset"])
    [simulator] = [node for node in answer["nodes"] if node["executable"] == "simulator"]
    assert simulator["parameters"]["seconds"] == 3
    assert "the launch of follow" in helper(stack)[1]["error"]
    process.communicate()
    assert process.returncode == 0
    Claim(f"ROS domain {os.environ['ROS_DOMAIN_ID']}", "a test", "").close()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"backend": "kinematic"}, []),
        ({"scenario": "lab-follow", "robots": EPUCKS}, []),
        ({"scenario": "lab-turtlebot"}, ["leader", "follower"]),
        ({"backend": "external"}, ["leader", "follower"]),
    ],
)
def test_robots_with_their_own_bring_up_keep_their_own_tf(arguments, expected):
    specs = nodes_of(arguments.pop("scenario", "follow"), arguments)
    [transforms] = [spec for spec in specs if spec.executable == "transforms"]
    assert transforms.parameters["own_tf"] == expected
