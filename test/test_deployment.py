"""The files with which Tandem is checked, contained and viewed."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import BIN
from tandem import settings
from tandem.nodes.executables import NODES

ROOT = Path(__file__).parents[1]
SOMEONE = 1234


def test_without_git_the_linter_leaves_colcons_output_alone(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for folder in "build", "install", "log", "src":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "generated.py").touch()
    words = [BIN / "ruff", "check", "--no-cache", "--show-files", "."]
    files = subprocess.check_output(words, cwd=tmp_path, text=True).split()
    assert [Path(file).parent.name for file in files if file.endswith(".py")] == ["src"]


def test_services_that_share_the_hosts_memory_run_as_the_owner_of_a_mounted_folder():
    services = settings.read_yaml(ROOT / "docker/compose.yaml")["services"]
    sharing = [service for service in services.values() if service.get("ipc") == "host"]
    assert len(sharing) == 2
    for service in sharing:
        assert service["environment"]["RUN_AS_OWNER_OF"] == "/lab"
        assert any(":/lab" in volume for volume in service["volumes"])


def test_the_hardware_container_finds_robots_as_the_shell_does():
    hardware = settings.read_yaml(ROOT / "docker/compose.yaml")["services"]["hardware"]
    inherited = {name for name, value in hardware["environment"].items() if value is None}
    assert {"ROS_DOMAIN_ID", "ROS_DISCOVERY_SERVER", "RMW_IMPLEMENTATION"} <= inherited
    for profile in "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE":
        assert profile in inherited
        assert any(volume.count(profile) == 2 for volume in hardware["volumes"])


def test_launch_files_import_only_what_the_systems_python_has():
    for file in ROOT.glob("launch/*.py"):
        imported = re.findall(r"^\s*(?:from|import) (\w+)", file.read_text(), re.MULTILINE)
        assert set(imported) <= {"launch", "launch_ros", *sys.stdlib_module_names}, file.name


def test_every_node_is_an_executable(monkeypatch):
    monkeypatch.setattr("setuptools.setup", lambda **_: None)
    assert runpy.run_path(ROOT / "setup.py")["NODES"] == list(NODES)


@pytest.mark.skipif(os.getuid() != 0, reason="a container starts as root")
def test_a_container_becomes_the_labs_owner(tmp_path):
    for folder in "lab", "tandem":
        (tmp_path / folder).mkdir()
    os.chown(tmp_path / "lab", SOMEONE, SOMEONE)
    given = {"RUN_AS_OWNER_OF": str(tmp_path / "lab"), "XDG_STATE_HOME": str(tmp_path)}
    words = [ROOT / "docker/as-owner.sh", "sh", "-c", "id -u; id -G; stat -c %u $HOME; rmdir $HOME"]
    said = subprocess.check_output(words, env=os.environ | given | {"TMPDIR": "/tmp"}, text=True)
    user, groups, home = said.splitlines()
    assert int(user) == int(home) == (tmp_path / "tandem").stat().st_uid == SOMEONE
    assert {"20", "44"} <= set(groups.split())


def test_rviz_takes_the_overhead_cameras_megapixels_reliably():
    displays = settings.read_yaml(ROOT / "config/grid.rviz")["visualization manager"]["Displays"]
    [image] = [one["Topic"] for one in displays if one["Class"].endswith("/Image")]
    assert image["Reliability Policy"] == "Reliable"


def test_no_two_test_files_share_a_name():
    """With ROS 2 installed, launch_testing's plug-in imports each by its name alone."""
    names = [path.name for path in Path(__file__).parent.rglob("test_*.py")]
    assert sorted(names) == sorted(set(names))
