import pytest

from tandem.follow.training import training
from tandem.follow.training.request import recipe_from


@pytest.fixture(scope="session")
def tiny():
    """Makes a recipe that takes a second or two, and wraps round its replay."""

    def make(**changes):
        small = {"steps": 640, "worlds": 8, "replay_steps": 256, "warm_up_steps": 64, "batch": 8}
        timing = {"target_copy_steps": 96, "steps_per_update": 16}
        return recipe_from({**small, **timing, **changes}, "test")[0]

    return make


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    """Training's report takes longer than a tiny run does, so it is left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "write_report", lambda folder: None)
