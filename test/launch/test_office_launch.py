import launch_support
from building_rig import saved_map

SCENARIO = """
task: search
robot: turtlebot4
backend: kinematic
map: floor.yaml
places: {hall: [0.7, 2.2], lab: [3.4, 1.5]}
robots: [{name: a, start: [0.7, 0.9]}, {name: b, start: [1.8, 1.5]}]
options: {target: lab, detection: 1, false_alarm: 0}
"""


def test_a_search_of_a_saved_map_ends_by_itself(tmp_path):
    saved_map(tmp_path, [(0.2, 0.2, 4.8, 2.8)], (5, 3))
    (tmp_path / "lab.yaml").write_text(f"{SCENARIO}out: {tmp_path}\n")
    log = launch_support.ros2_launch("office", f"scenario:={tmp_path / 'lab.yaml'}")
    assert "the target is found" in log
    assert "contacts=0 wall_contacts=0" in log
