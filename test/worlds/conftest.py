from contextlib import closing

import pytest

from tandem.worlds.engines import SIMULATORS, make_simulator


@pytest.fixture(params=SIMULATORS)
def engine(request, stack):
    def start(scene):
        address = [request.getfixturevalue("coppeliasim")] if request.param == "coppeliasim" else []
        return stack.enter_context(closing(make_simulator(request.param, scene, *address)))

    start.name = request.param
    return start
