import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tandem.scenarios.domain import isolate, private_domain

# Real drivers may be running on this computer, and no test may reach them or leave it.
isolate()
os.environ["ROS_DOMAIN_ID"] = str(private_domain())
# On a busy computer, threads that spin while they wait for each other slow everything tenfold.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
# Tests start hundreds of processes, and each would compile Tandem's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests on the wall clock go first, or one worker would end with both alone."""
    items.sort(key=lambda item: item.path.name != "test_turtlebot_guide.py")


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    """No test hears the user's `tandem stop` or another test's, or leaves one behind."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def test_data():
    """The folder of outside test data: public benchmark files and photographs."""
    if not (folder := os.environ.get("TANDEM_TEST_DATA")):
        pytest.skip("TANDEM_TEST_DATA does not name a folder of outside test data")
    return Path(folder)


@pytest.fixture
def stack():
    """For whatever must be closed after the test. Ask for it before what must be closed first."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def coppeliasim():
    """The address of an emulator, or of the real one that TANDEM_TEST_COPPELIASIM names."""
    from emulators.coppeliasim import coppeliasim

    if address := os.environ.get("TANDEM_TEST_COPPELIASIM"):
        yield address
        return
    with coppeliasim() as process:
        yield process.address
