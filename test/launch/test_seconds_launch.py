from launch_support import ros2_launch


def test_with_no_simulator_a_launch_still_ends_after_its_seconds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "follow_policy" in ros2_launch("follow", "backend:=external", "seconds:=8")
