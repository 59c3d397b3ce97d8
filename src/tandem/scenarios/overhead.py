"""A scenario's `tracker` section, and the nodes that it needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field

from tandem.errors import TandemError
from tandem.scenarios.schema import Ignored, Scenario
from tandem.scenarios.spec import NodeSpec
from tandem.settings import Settings
from tandem.vision.arena import Arena, read_arena
from tandem.vision.calibration import read_calibration
from tandem.worlds.disturbance import Disturbance


class CameraParameters(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str
    """A camera's number or device, a video file or an image file."""
    calibration: str | None = None
    """The calibration file. A camera is asked for images of its size."""
    fps: float | None = Field(None, gt=0, le=240)
    """The rate to ask a camera for."""
    grey: bool = True
    """Publish mono8, which is all that the tracker uses, and not rgb8."""


class TrackerParameters(Settings):
    arena: str | Arena
    """An arena file, or its contents."""
    calibration: str | None = None
    """A calibration file, in place of /overhead/camera_info."""
    rectified: bool = False
    """Images have been undistorted already. A topic remapped to image_rect says so too."""
    compressed: bool = False
    """Images come on /overhead/image_raw/compressed."""
    disturbance: Disturbance = Disturbance()
    """Errors to add, for trying a mission against a worse tracker."""
    seed: int = Field(0, ge=0)
    """Chooses those errors."""
    lockstep: bool = False
    """A simulator waits for every answer."""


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

    def ignored(self, scenario: Scenario) -> Iterator[Ignored]:
        if scenario.has_simulator:
            for key in (key for key in Overhead.model_fields if key != "disturbance"):
                yield Ignored(f"tracker.{key}", "in a simulator, which has its own camera", True)
        elif self.source:
            why = "with tracker.source, only on another node's images"
            yield Ignored("tracker.compressed", why)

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
        real_camera = not scenario.has_simulator
        tracker = TrackerParameters(
            arena=arena,
            disturbance=self.disturbance,
            seed=scenario.seed,
            lockstep=scenario.has_simulator and scenario.lockstep,
            calibration=self.calibration if real_camera else None,
            rectified=self.rectified and real_camera,
            compressed=self.compressed and real_camera and not self.source,
        )
        specs = [NodeSpec.of("tracker", tracker)]
        if real_camera and self.source:
            camera = CameraParameters(source=self.source, calibration=self.calibration)
            specs.append(NodeSpec.of("overhead_camera", camera))
        return specs
