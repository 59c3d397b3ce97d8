"""Robots do a team task in a building, on a Nav2 map."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

ARGUMENTS = [
    ("scenario", "office", "office, or a scenario file with a Nav2 map."),
    ("policy", "", "A file from `tandem plan building`. Empty plans first."),
]


def generate_launch_description():
    scenario = PythonLaunchDescriptionSource(str(Path(__file__).with_name("scenario.launch.py")))
    declared = [DeclareLaunchArgument(n, default_value=v, description=d) for n, v, d in ARGUMENTS]
    return LaunchDescription([*declared, IncludeLaunchDescription(scenario)])
