"""The choice of engine. Each is imported only if it is chosen."""

from tandem.errors import TandemError, suggest
from tandem.util.address import USUAL_COPPELIASIM
from tandem.worlds.scene import Scene
from tandem.worlds.simulator import Simulator

SIMULATORS = ("physics", "kinematic", "coppeliasim")


def make_simulator(backend: str, scene: Scene, address: str = USUAL_COPPELIASIM) -> Simulator:
    """`address` is CoppeliaSim's."""
    if scene.robots[0].type.is_person:
        from tandem.worlds.walkers.world import WalkerWorld

        return WalkerWorld(scene, lambda robots: make_simulator(backend, robots, address))
    if backend == "kinematic":
        from tandem.worlds.kinematic.engine import KinematicEngine

        return KinematicEngine(scene)
    if backend == "physics":
        from tandem.worlds.mujoco.engine import MujocoEngine

        return MujocoEngine(scene)
    if backend == "coppeliasim":
        from tandem.worlds.coppeliasim.engine import CoppeliaEngine

        return CoppeliaEngine(scene, address)
    raise TandemError(f"there is no simulator '{backend}'; {suggest(backend, SIMULATORS)}")
