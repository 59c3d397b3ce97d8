import pytest

from bag_support import read_bag, steps_of
from launch_support import ros2_launch

EVERY_STEP = {
    "follow": (
        ["/follower/camera/image_raw", "/follower/camera/stack", "/recorded/follower/cmd_vel"],
        20,
    ),
    "grid": (["/overhead/image_raw", "/overhead/poses", "/recorded/robotino1/cmd_vel"], 10),
}


@pytest.mark.parametrize("name", EVERY_STEP)
def test_a_launch_at_full_speed_is_viewed_and_recorded_without_a_missed_step(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    log = ros2_launch(name, "seconds:=8", "speed:=0", "record:=run.mcap", "view:=0")
    assert "watch at http://127.0.0.1:" in log
    topics, (names, rate) = read_bag(tmp_path / "run.mcap"), EVERY_STEP[name]
    for topic in "/clock", *names:
        assert len(steps_of(topics[topic])) == 8 * rate, topic
    assert topics["/tf"]
