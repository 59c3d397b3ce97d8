"""Compiling the search's kernels before its clock starts, on two cores where there are two."""

import subprocess
import sys
from functools import cache

import numpy as np
from numba.core import event
from scipy.sparse import csr_array

from tandem.plan.bounds.tightening import UpperBound
from tandem.plan.graph.layers import Layers
from tandem.plan.graph.sweeps.sizes import SweepProblem
from tandem.plan.graph.sweeps.sweeper import Sweeper, SweepOptions
from tandem.plan.model import Model
from tandem.plan.policy_graph import teams_of
from tandem.plan.progress import Progress
from tandem.util.cores import cores

_CERTAIN = csr_array(np.ones((1, 1)))
_MODEL = Model(("s",), (("a",),), (("o",),), np.ones(1), _CERTAIN, _CERTAIN, np.zeros((1, 1)))
_OPTIONS = SweepOptions(1, 0.0, 0.0)


@cache
def compile_kernels(sweeps: bool, proof: bool) -> None:
    """The backward pass takes longest, so on a first run another process compiles the rest."""
    if sweeps:
        with _SecondCompiler() as second, event.install_listener("numba:compile", second):
            _stopped_sweeper().plan([np.zeros(1, np.int64)], _OPTIONS)
        _stopped_sweeper().start(_OPTIONS)
    if proof:
        UpperBound(_MODEL, 1, 1.0).compile(np.ones(1, np.bool_))


def compile_all_but_backward() -> None:
    layers = Layers.empty(_MODEL.tables, 1, 1)
    _stopped_sweeper().trace(0, layers, 1, 0.0)
    compile_kernels(sweeps=False, proof=True)
    _MODEL.play(teams_of(layers.graphs(_MODEL.tables)), 1, 1.0, 1, np.random.default_rng(0))


def _stopped_sweeper() -> Sweeper:
    progress = Progress(None, None)
    progress.halt("compiling")
    return Sweeper(SweepProblem.of(_MODEL, 1, 1.0), np.random.default_rng(0), progress)


class _SecondCompiler(event.Listener):
    """Starts the other process once a kernel turns out not to be on disk. If that process fails,
    this one compiles what is missing.
    """

    _process: subprocess.Popen | None = None

    def on_start(self, event: event.Event) -> None:
        if self._process is None and cores() > 1:
            code = (
                "import sys; sys.path[:] = sys.argv[1:]; "
                f"import {__name__} as own; own.compile_all_but_backward()"
            )
            command = [sys.executable, "-c", code, *map(str, sys.path)]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def on_end(self, event: event.Event) -> None:
        pass

    def __enter__(self) -> "_SecondCompiler":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if self._process:
            if failure:
                self._process.kill()
            self._process.wait()
