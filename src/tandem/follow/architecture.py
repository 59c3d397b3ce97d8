"""The shape of a Q-network, apart from PyTorch so that nodes can read it without importing that."""

from typing import Annotated

from pydantic import Field

from tandem.settings import Settings
from tandem.vision.camera import Camera

COMMANDS = 3
"""How many of its last commands a network with `perception` is told."""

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
    """See each frame's local contrast, rather than its grey levels."""
    perception: bool = False
    """Also estimate the errors and whether the leader is in view, and decide with those and the
    last commands at hand."""
    peaked: bool = False
    """With `perception`: values fall away from a best speed and turn rate, which are linear in the
    estimates and the last commands. That leaves far less to learn."""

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
