import subprocess

import pytest

from bag_support import read_bag, steps_of
from launch_support import PATIENCE

EVERY_STEP = {
    "follow": (
        ["/follower/camera/image_raw", "/follower/camera/stack", "/recorded/follower/cmd_vel"],
        20,
    ),
    "grid": (["/overhead/image_raw", "/overhead/poses", "/recorded/robotino1/cmd_vel"], 10),
}


@pytest.mark.parametrize("name", EVERY_STEP)
def test_a_launch_at_full_speed_is_viewed_and_recorded_without_a_missed_step(name, tmp_path):
    arguments = "seconds:=8", "speed:=0", "record:=run.mcap", "view:=0"
    command = "ros2", "launch", "tandem", f"{name}.launch.py", *arguments, "sigterm_timeout:=30"
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, check=True, cwd=tmp_path
    )
    assert "watch at http://127.0.0.1:" in done.stdout
    assert "process has died" not in done.stdout
    topics, (names, rate) = read_bag(tmp_path / "run.mcap"), EVERY_STEP[name]
    for topic in "/clock", *names:
        assert len(steps_of(topics[topic])) == 8 * rate, topic
    assert topics["/tf"]
