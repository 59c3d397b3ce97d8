"""The shape of a network from frames to values, apart from PyTorch so that nodes can read it."""

from typing import Annotated

from pydantic import Field

from tandem.settings import Settings
from tandem.vision.camera import Camera

_Channels = Annotated[int, Field(ge=1, le=512)]
_Pixels = Annotated[int, Field(ge=1, le=32)]
_Padding = Annotated[int, Field(ge=0, le=16)]


class Architecture(Settings):
    convolutions: tuple[tuple[_Channels, _Pixels, _Pixels, _Padding], ...] = Field(
        ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)), min_length=1, max_length=12
    )
    """Channels, kernel, stride and padding of each layer."""
    hidden: int = Field(512, ge=8, le=4096)
    contrast: bool = False
    perception: bool = False
    peaked: bool = False
    """These three are set only in files of format versions 1 and 2: see `networks/released.py`."""

    @property
    def released(self) -> bool:
        return self.contrast or self.perception or self.peaked

    @property
    def scale(self) -> tuple[float, float]:
        """The gain and the offset from grey levels to what the network is given."""
        return (1 / 32, -4.0) if self.contrast else (1 / 255, 0.0)

    def feature_map(self, camera: Camera) -> tuple[int, int]:
        """Rows and columns that are left after the convolutions."""
        rows, columns = camera.height, camera.width
        for _, kernel, stride, padding in self.convolutions:
            rows, columns = ((n + 2 * padding - kernel) // stride + 1 for n in (rows, columns))
            if min(rows, columns) < 1:
                raise ValueError(
                    f"the convolutions leave nothing of a {camera.width}x{camera.height} image; "
                    "use fewer layers or smaller strides"
                )
        return rows, columns
