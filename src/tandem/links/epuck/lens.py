"""What part of the camera's sensor each link shows, and so what a calibration means for it."""

from tandem.errors import TandemError
from tandem.links.link import Window
from tandem.vision.calibration import Calibration

SENSOR = (640, 480)


WIFI = Window(160, 120, 4)
SERIAL = {1: Window(64, 48, 8), 2: Window(64, 48, 4)}
"""By the e-puck's version. Both are asked for zoom 8, which an e-puck2 turns into 4."""


def lens_for(window: Window, calibration: Calibration, sideways: bool) -> Calibration:
    """A calibration at the serial size was made over serial, and any other of the whole sensor.

    `sideways` says that images and calibration are turned by a quarter.
    """

    def upright(width: int, height: int) -> tuple[int, int]:
        return (height, width) if sideways else (width, height)

    (width, height), serial = upright(*window[:2]), upright(*SERIAL[2][:2])
    if not calibration.size_known:
        small = calibration.image_width < 1.5 * serial[0]
        calibration = calibration.resized(*serial if small else upright(*WIFI[:2]))
    if (calibration.image_width, calibration.image_height) == serial:
        if window == WIFI:
            raise TandemError(
                f"it is for {serial[0]}x{serial[1]} images, which come over serial and show only "
                "the middle of the view; calibrate over Wi-Fi, which serves both links"
            )
        return calibration
    across, down = (side // window.zoom for side in upright(*SENSOR))
    whole = calibration.resized(across, down)
    return whole.cropped((across - width) // 2, (down - height) // 2, width, height)
