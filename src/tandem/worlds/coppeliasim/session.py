"""One run in CoppeliaSim's open scene, which leaves that scene as it was found."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from tandem.errors import TandemError
from tandem.util.claim import Claim
from tandem.worlds.coppeliasim.client import CALL_TIMEOUT, Client

ROOT = "Tandem"
"""The name of each object that Tandem hangs its own from."""
STOPPING_SECONDS = 1.0
POLL_SECONDS = 0.02
_UNDO = "tandemUndo"
_SETTERS = {
    "setFloatParam",
    "setInt32Param",
    "setModelProperty",
    "setExplicitHandling",
    "setObjectPose",
}


class Session:
    """What it changes is noted in the scene too, so the next run can undo that after a kill."""

    def __init__(self, address: str, period: float) -> None:
        with ExitStack() as opening:
            self._client = opening.enter_context(closing(Client(address)))
            self.name = f"CoppeliaSim at {self._client.address}"
            opening.enter_context(closing(Claim(self.name, "a Tandem run", "end that first")))
            self._connection = opening.pop_all()
        self.sim = self._client.sim
        self._period = period
        self._undo: list[list[Any]] = []
        self._time = 0.0
        self._began = False

    @contextmanager
    def building(self) -> Iterator[None]:
        sim = self.sim
        try:
            if self._find_root() < 0 and sim.getSimulationState() != sim.simulation_stopped:
                raise TandemError(f"{self.name} is running a simulation; stop it first")
            self._began = True
            self._restore_scene()
            self.root = sim.createDummy(0.001)
            sim.setObjectAlias(self.root, ROOT)
            time_step = sim.floatparam_simulation_time_step
            self.change("setFloatParam", time_step, sim.getSimulationTimeStep(), self._period)
            yield
        except BaseException:
            self.close()
            raise

    def change(self, setter: str, subject: int, before: Any, after: Any) -> None:
        """Call `setter(subject, after)`, until the run ends."""
        self._undo.append([setter, subject, before])
        self.sim.writeCustomDataBlock(self.root, _UNDO, json.dumps(self._undo))
        getattr(self.sim, setter)(subject, after)

    def start(self) -> None:
        self.sim.setStepping(True)
        self.sim.startSimulation()

    @property
    def paused(self) -> bool:
        if (state := self.sim.getSimulationState()) == self.sim.simulation_stopped:
            raise TandemError(f"the simulation was stopped in {self.name}")
        return state == self.sim.simulation_paused

    def step(self) -> None:
        """`sim.step` also returns while the simulation is paused, with nothing done."""
        sim = self.sim
        deadline = time.monotonic() + CALL_TIMEOUT
        while True:
            sim.step()
            if (passed := sim.getSimulationTime() - self._time) > self._period / 2:
                break
            if self.paused and time.monotonic() > deadline:
                raise TandemError(
                    f"{self.name} has been paused for {CALL_TIMEOUT:g} s; resume it, and run again"
                )
            time.sleep(POLL_SECONDS)
        if passed > 1.5 * self._period:
            # It also runs on for a few steps while it is being stopped, and then `paused` raises.
            deadline = time.monotonic() + STOPPING_SECONDS
            while not self.paused and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            raise TandemError(
                f"{self.name} ran on by itself for {passed:.3g} s, as it does once a client has "
                "been suspended; run again"
            )
        self._time += passed

    def close(self) -> None:
        with self._connection, suppress(TandemError):
            if self._began and not self._client.lost:
                self._began = False
                self._restore_scene()

    def _find_root(self) -> int:
        return self.sim.getObject(f"/{ROOT}", {"noError": True})

    def _restore_scene(self) -> None:
        """Undo this run's objects and changes, or those of one that was killed."""
        sim = self.sim
        deadline = time.monotonic() + CALL_TIMEOUT
        sim.stopSimulation()
        while sim.getSimulationState() != sim.simulation_stopped:
            if time.monotonic() > deadline:
                raise TandemError(f"{self.name} does not stop")
            time.sleep(POLL_SECONDS)
        while (root := self._find_root()) >= 0:
            changes = json.loads(sim.readCustomDataBlock(root, _UNDO) or "[]")
            for setter, subject, before in reversed(changes):
                with suppress(TandemError):  # the user may have deleted it since
                    if setter in _SETTERS:
                        getattr(sim, setter)(subject, before)
            sim.removeObjects(sim.getObjectsInTree(root))
