"""A scenario's `tracker` section, and the nodes that it needs."""

from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict

from tandem.errors import TandemError
from tandem.scenarios.schema import Scenario
from tandem.scenarios.spec import NodeSpec
from tandem.settings import Settings
from tandem.vision.arena import Arena, read_arena
from tandem.vision.calibration import read_calibration
from tandem.worlds.disturbance import Disturbance


class Overhead(Settings):
    """A simulator brings its own camera and markers, and heeds only `disturbance`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    arena: str | None = None
    """The arena file. Without one, the markers must lie as they do in the simulator."""
    calibration: str | None = None
    """A calibration file, in place of /overhead/camera_info."""
    source: str | None = None
    """A USB camera's number or device, or a video file. Without it, another node has the camera."""
    compressed: bool = False
    """Images come on /overhead/image_raw/compressed."""
    rectified: bool = False
    """Images have been undistorted already."""
    disturbance: Disturbance = Disturbance()

    def located(self, folder: Path) -> Self:
        files = {"arena": self.arena, "calibration": self.calibration}
        if self.source and not self.source.isdecimal():
            files["source"] = self.source
        found = {key: str(folder / Path(name).expanduser()) for key, name in files.items() if name}
        return self.model_copy(update=found)

    def checked_arena(self, usual: Arena, scenario: Scenario) -> Arena:
        """`usual` is the simulator's. A file must have a marker for each name in it."""
        if scenario.has_simulator:
            return usual
        arena = read_arena(Path(self.arena)) if self.arena else usual
        listed = [marker.name for marker in arena.robots]
        if missing := [marker.name for marker in usual.robots if marker.name not in listed]:
            raise TandemError(
                f"{self.arena}: there is no marker for '{missing[0]}', only for "
                f"{', '.join(listed) or 'anchors'}; use the scenario's names under robots"
            )
        if self.calibration:
            read_calibration(Path(self.calibration))
        elif self.source:
            raise TandemError(
                "tracker.source needs tracker.calibration; `tandem calibrate` makes that file"
            )
        return arena

    def nodes(self, arena: Arena, scenario: Scenario) -> list[NodeSpec]:
        given: dict[str, Any] = {
            "arena": arena,
            "disturbance": self.disturbance,
            "seed": scenario.seed,
            "lockstep": scenario.has_simulator and scenario.lockstep,
        }
        if scenario.has_simulator:
            return [NodeSpec("tracker", "", given)]
        given |= {"calibration": self.calibration, "rectified": self.rectified}
        if not self.source:
            return [NodeSpec("tracker", "", given | {"compressed": self.compressed})]
        camera = {"source": self.source, "calibration": self.calibration}
        return [NodeSpec("tracker", "", given), NodeSpec("overhead_camera", "", camera)]
