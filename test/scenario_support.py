"""Scenarios, listed or run in this process."""

import json
import os
import threading
from unittest.mock import patch

from typer.testing import CliRunner

from tandem.cli.main import app
from tandem.nodes.process import runner
from tandem.scenarios import graph
from tandem.scenarios.loading import load_scenario, resolve


def nodes_of(name, changes=None, speed=0.0):
    resolved = resolve(load_scenario(str(name), changes or {}))
    graph.drivers_for(resolved, 0.0)  # as a run does, before it solves anything
    return graph.nodes_for(resolved.prepared(), speed)


def run_nodes(specs):
    """The result, as `--json` prints it."""
    return runner.run_graph(specs, threading.Event()).model_dump(mode="json", exclude_unset=True)


def command(*words, status=0):
    """What `tandem ... --json` prints. In this process, it is spared seconds of imports."""
    with patch.dict(os.environ):
        done = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)
