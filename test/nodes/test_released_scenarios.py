"""`released/` holds files as each later release shipped or wrote them, where they had changed.

Those of the first release are in `test/missions/released/`.
"""

import shutil
from pathlib import Path

import pytest

from tandem import settings
from tandem.bags.reader import Bag
from tandem.robots.appearance.models import SHIPPED
from tandem.robots.robot_file import read_robot
from tandem.scenarios.loading import load_scenario
from tandem.view.description import stored_description
from tandem.view.replay import timeline_of
from tandem.vision.arena import read_arena

RELEASED = Path(__file__).parent / "released"


def each(pattern):
    files = sorted(RELEASED.glob(pattern))
    assert files
    return pytest.mark.parametrize("file", files, ids=[str(f.relative_to(RELEASED)) for f in files])


def holds(opened, stored):
    if isinstance(stored, dict):
        return all(holds(opened[key], value) for key, value in stored.items() if value is not None)
    if isinstance(stored, list) and isinstance(opened, dict):  # a waypoint, as [x, y]
        return list(opened.values())[: len(stored)] == stored
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    # A path is taken from its file's folder, and a camera's number as text.
    return opened in (stored, str(stored)) or str(opened).endswith(f"/{stored}")


@each("*/scenarios/*.yaml")
def test_a_scenario_opens_whole(file, caplog):
    scenario = load_scenario(str(file), {})
    stored = settings.read_yaml(file)
    assert holds(scenario.model_dump(mode="json"), stored)
    assert not caplog.text


@each("*/robots/*.yaml")
def test_a_robot_file_opens_whole(file, tmp_path):
    stored = settings.read_yaml(file)
    if "model" in stored:
        shutil.copy(SHIPPED / stored["model"], tmp_path)
    stored.pop("like", None)
    assert holds(read_robot(shutil.copy(file, tmp_path)).model_dump(mode="json"), stored)


@each("*/arena.yaml")
def test_an_arena_opens_whole(file):
    assert holds(read_arena(file).model_dump(mode="json"), settings.read_yaml(file))


def test_a_recording_opens_with_its_description():
    """From `tandem run follow --backend kinematic --seconds 0.3`."""
    with Bag(path := RELEASED / "b967ae1/follow.mcap") as bag:
        [post] = stored_description(bag.metadata, path).posts
        assert (post.name, post.follows, post.goal) == ("follower", "leader", (0.15, 0))
        timeline = timeline_of(bag)
        assert timeline.latest(post.images, timeline.end).width == post.camera.width
        assert timeline.latest("/follower/cmd_vel", timeline.end)
