"""A real camera's lens, from a CameraInfo message or a calibration file."""

from pathlib import Path
from types import ModuleType
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.util import files
from tandem.vision.calibration_layouts import CalibrationFields, read_layout
from tandem.vision.camera import Camera

COEFFICIENT_COUNTS = {
    "plumb_bob": (0, 4, 5, 8, 12, 14),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
}
MAX_OFF_CENTRE_WITH_SIZE = 0.2
MAX_SHAPE_CHANGE = 0.01
MAX_SIDE = 16384
MAX_OFF_CENTRE = 0.08
"""Of an image's side. A calibration that states no size is for images whose middle is this near."""


class Calibration(settings.Settings):
    """Intrinsics of the raw image, in OpenCV's convention."""

    image_width: int = Field(gt=0, le=MAX_SIDE)
    image_height: int = Field(gt=0, le=MAX_SIDE)
    camera_matrix: tuple[float, ...] = Field(min_length=9, max_length=9)
    distortion_model: Literal["plumb_bob", "rational_polynomial", "equidistant"] = "plumb_bob"
    distortion_coefficients: tuple[float, ...] = ()
    projection_matrix: tuple[float, ...] = ()
    """3 by 4, row by row. It describes the rectified image."""
    size_known: bool = True
    """If not, the size is a guess from the principal point, until `resized` learns it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        fx, _, cx, _, fy, cy, *last_row = self.camera_matrix
        if fx <= 0 or fy <= 0:
            raise ValueError(f"focal lengths {fx:g} and {fy:g} mean uncalibrated; calibrate it")
        if last_row != [0, 0, 1]:
            raise ValueError(f"camera_matrix ends in {last_row}, not 0, 0, 1; give it row by row")
        if self._off_centre(*self.size) > MAX_OFF_CENTRE_WITH_SIZE:
            raise ValueError(
                f"the principal point ({cx:.0f}, {cy:.0f}) is far from the middle of a "
                f"{self.image_width}x{self.image_height} image; give the size it was calibrated at"
            )
        count = len(self.distortion_coefficients)
        counts = COEFFICIENT_COUNTS[self.distortion_model]
        if count not in counts:
            raise ValueError(f"{self.distortion_model} takes {counts} coefficients, not {count}")
        if len(self.projection_matrix) not in (0, 12):
            raise ValueError(f"projection_matrix has {len(self.projection_matrix)} numbers, not 12")
        return self

    @classmethod
    def of(cls, camera: Camera) -> Self:
        """The calibration of an ideal camera."""
        return cls.pinhole(camera.width, camera.height, camera.focal_length)

    @classmethod
    def pinhole(cls, width: int, height: int, focal: float) -> Self:
        cx, cy = (width - 1) / 2, (height - 1) / 2
        return cls(
            image_width=width,
            image_height=height,
            camera_matrix=(focal, 0, cx, 0, focal, cy, 0, 0, 1),
            distortion_coefficients=(0,) * 5,
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.image_width, self.image_height

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.camera_matrix, (3, 3))

    @property
    def projection(self) -> np.ndarray:
        """(3, 4). The camera matrix stands in where the rectified image has none of its own."""
        if any(self.projection_matrix):
            return np.reshape(self.projection_matrix, (3, 4)).astype(float)
        return np.column_stack([self.matrix, np.zeros(3)])

    def resized(self, width: int, height: int) -> Self:
        """The same lens, for the same picture scaled to another size."""
        if not self.size_known:
            if self._off_centre(width, height) > MAX_OFF_CENTRE:
                raise TandemError(
                    f"the image is {width}x{height} but its calibration, which states no size, "
                    f"suits about {self.image_width}x{self.image_height}; add the image_width and "
                    "image_height that it was made at"
                )
            return self._remapped(width, height, (1, 1), (0, 0))
        across, down = width / self.image_width, height / self.image_height
        if abs(across / down - 1) > MAX_SHAPE_CHANGE:
            turned = (height, width) == self.size
            raise TandemError(
                f"the image is {width}x{height} but its calibration is for "
                f"{self.image_width}x{self.image_height}, another shape; calibrate at this size"
                + (", from images that no program has turned" if turned else "")
            )
        return self._remapped(width, height, (across, down), (0, 0))

    def cropped(self, left: int, top: int, width: int, height: int) -> Self:
        """The same lens, for a window of the picture."""
        if not (0 < width <= self.image_width - left and 0 < height <= self.image_height - top):
            raise TandemError(
                f"a region of {width}x{height} at ({left}, {top}) is not within the calibration's "
                f"{self.image_width}x{self.image_height}; give it in the full image's pixels"
            )
        return self._remapped(width, height, (1, 1), (left, top))

    def binned(self, across: int, down: int) -> Self:
        """The same lens, where so many columns and rows are merged into each pixel."""
        width, height = self.image_width // across, self.image_height // down
        if not (width and height):
            raise TandemError(f"a binning of {across}x{down} leaves no pixel; give 1, 2 or so")
        return self._remapped(width, height, (1 / across, 1 / down), (0, 0))

    def turned(self, quarter_turns: int) -> Self:
        """The same lens, for its picture turned anticlockwise."""
        if not quarter_turns:
            return self
        fx, _, cx, _, fy, cy, *_ = self.camera_matrix
        coefficients = list(self.distortion_coefficients)
        if coefficients and self.distortion_model != "equidistant":
            coefficients[2], coefficients[3] = -coefficients[3], coefficients[2]
            if thin_prism := coefficients[8:12]:
                s1, s2, s3, s4 = thin_prism
                coefficients[8:12] = s3, s4, -s1, -s2
        changes = {
            "image_width": self.image_height,
            "image_height": self.image_width,
            "camera_matrix": (fy, 0, cy, 0, fx, self.image_width - 1 - cx, 0, 0, 1),
            "distortion_coefficients": tuple(coefficients),
            "projection_matrix": (),
        }
        return self.model_copy(update=changes).turned(quarter_turns - 1)

    def _remapped(
        self, width: int, height: int, scale: tuple[float, float], corner: tuple[float, float]
    ) -> Self:
        """For an image that begins at the pixel `corner` of this one, and is `scale` as fine."""
        change = np.diag([*scale, 1.0])
        change[:2, 2] = np.multiply(scale, np.subtract(0.5, corner)) - 0.5
        projection = change @ np.reshape(self.projection_matrix, (3, -1))
        return self.model_copy(
            update={
                "image_width": width,
                "image_height": height,
                "camera_matrix": tuple((change @ self.matrix).ravel().tolist()),
                "projection_matrix": tuple(projection.ravel().tolist()),
                "size_known": True,
            }
        )

    def _off_centre(self, width: int, height: int) -> float:
        return float(np.abs(self.matrix[:2, 2] / (width, height) - 0.5).max())

    def rectified(self) -> Self:
        """The pinhole that describes this camera's images once they have been undistorted."""
        return self.model_copy(
            update={
                "camera_matrix": tuple(self.projection[:, :3].ravel().tolist()),
                "distortion_model": "plumb_bob",
                "distortion_coefficients": (0.0,) * 5,
            }
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels (..., 2) on which points (..., 3) of the optical frame land."""
        distorted = self._distort((points[..., :2] / points[..., 2:]).reshape(-1, 2))[0]
        pixels = distorted @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return pixels.reshape(*points.shape[:-1], 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The rays (..., 3), with z = 1, through pixels (..., 2). NaN where the lens has none."""
        from_centre = pixels.reshape(-1, 2) - self.matrix[:2, 2]
        _, inverse = cv2.invert(self.matrix[:2, :2])  # NumPy's would set every core spinning
        distorted = from_centre @ inverse.T
        # Newton's method, because OpenCV's own iteration stops pixels short on a strong barrel.
        normalised = distorted.copy()
        with np.errstate(all="ignore"):
            for _ in range(30):
                projected, jacobian = self._distort(normalised)
                error = distorted - projected
                if not (np.abs(error) > 1e-9).any():
                    break
                (a, b), (c, d) = jacobian.transpose(1, 2, 0)
                step = [d * error[:, 0] - b * error[:, 1], a * error[:, 1] - c * error[:, 0]]
                # Past the radius at which the polynomial folds back, a solution means nothing.
                unfolded = (a * d > b * c) & (a + d > 0)
                normalised += np.where(unfolded, step / (a * d - b * c), np.nan).T
        normalised[~(np.abs(error) < 1e-6).all(axis=1)] = np.nan
        rays = np.column_stack([normalised, np.ones(len(normalised))])
        return rays.reshape(*pixels.shape[:-1], 3)

    def _distort(self, normalised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distort points (n, 2) of the plane z = 1. Also gives the derivatives (n, 2, 2)."""
        if not len(normalised):
            return normalised, np.empty((0, 2, 2))
        points = np.column_stack([normalised, np.ones(len(normalised))])[:, None]
        zero = np.zeros(3)
        distorted, jacobian = self._opencv.projectPoints(
            points, zero, zero, np.eye(3), self._coefficients
        )
        column = 3 if self._opencv is cv2 else 11  # the first column of those by translation
        return distorted.reshape(-1, 2), jacobian[:, column : column + 2].reshape(-1, 2, 2)

    def pixel_map(self, ideal: "Calibration") -> np.ndarray:
        """For each pixel of the pinhole `ideal`, the raw pixel (x, y) that has the same ray."""
        maps = self._opencv.initUndistortRectifyMap(
            self.matrix, self._coefficients, np.eye(3), ideal.matrix, ideal.size, cv2.CV_32FC1
        )
        return np.dstack(maps)

    def fov_deg(self) -> tuple[float, float]:
        """The angles between the image's opposite edges: across, and down."""
        cx, cy = self.matrix[:2, 2]
        right, bottom = self.image_width - 0.5, self.image_height - 0.5
        edges = np.array([[[-0.5, cy], [right, cy], [cx, -0.5], [cx, bottom]]])
        rays = self._opencv.undistortPoints(edges, self.matrix, self._coefficients).reshape(4, 2)
        angles = np.degrees(np.arctan(rays))
        return float(angles[1, 0] - angles[0, 0]), float(angles[3, 1] - angles[2, 1])

    @property
    def _opencv(self) -> ModuleType:
        return cv2.fisheye if self.distortion_model == "equidistant" else cv2

    @property
    def _coefficients(self) -> np.ndarray:
        return np.array(self.distortion_coefficients or (0.0,) * 5)


def read_calibration(path: Path) -> Calibration:
    """Read a calibration file of ROS, OpenCV, Kalibr, MATLAB or `numpy.savez`."""
    return calibration_from(read_layout(path), path)


def _holds_one_camera(path: Path) -> bool:
    try:
        return bool(read_layout(path))
    except TandemError:
        return False


CALIBRATION_FILE = files.Kind("one camera's calibration", _holds_one_camera)


def calibration_from(given: CalibrationFields, source: object) -> Calibration:
    """The lens of the images that arrive: as calibrated, then cut and binned by the driver."""
    model = given.distortion_model
    if not model and given.fisheye_model is None and len(given.distortion_coefficients) == 4:
        raise TandemError(
            f"{source}: four distortion coefficients can mean two lenses; add the line "
            "'distortion_model: equidistant' for a fisheye, or else 'distortion_model: plumb_bob'"
        )
    fields = given.model_dump(include=set(Calibration.model_fields), exclude_none=True)
    fields["distortion_model"] = model or ("equidistant" if given.fisheye_model else "plumb_bob")
    fields["distortion_coefficients"] = _as_model_counts(
        given.distortion_coefficients, fields["distortion_model"]
    )
    size = given.size
    if not (size or given.image_width or given.image_height):
        centre = np.nan_to_num([*given.camera_matrix, *[0] * 6])[[2, 5]]
        size = np.clip(2 * centre + 1, 1, MAX_SIDE).round().tolist()
        fields["size_known"] = False
    if size:
        fields["image_width"], fields["image_height"] = size
    lens = settings.parse(Calibration, fields, source)
    roi = given.roi
    try:
        if roi.x_offset or roi.y_offset or roi.width or roi.height:
            width = roi.width or lens.image_width - roi.x_offset
            height = roi.height or lens.image_height - roi.y_offset
            lens = lens.cropped(roi.x_offset, roi.y_offset, width, height)
        if max(given.binning_x, given.binning_y) > 1:
            lens = lens.binned(given.binning_x or 1, given.binning_y or 1)
    except TandemError as error:
        raise TandemError(f"{source}: {error}") from error
    return lens


def _as_model_counts(coefficients: list[float], model: str) -> list[float]:
    """Some drivers send five or eight coefficients, whatever the model."""
    if model == "equidistant" and not any(coefficients[4:]):
        return coefficients[:4]
    if model == "rational_polynomial" and len(coefficients) == 5:
        return [*coefficients, 0.0, 0.0, 0.0]
    return coefficients


def write_calibration(path: Path, calibration: Calibration, camera_name: str = "camera") -> None:
    """Write the file that ROS camera drivers load through `camera_info_url`."""

    def matrix(values: ArrayLike, rows: int) -> dict[str, object]:
        data = np.ravel(values).astype(float).tolist()
        return {"rows": rows, "cols": len(data) // rows, "data": data}

    settings.write_yaml(
        path,
        {
            "image_width": calibration.image_width,
            "image_height": calibration.image_height,
            "camera_name": camera_name,
            "camera_matrix": matrix(calibration.camera_matrix, 3),
            "distortion_model": calibration.distortion_model,
            "distortion_coefficients": matrix(calibration.distortion_coefficients or [0] * 5, 1),
            "rectification_matrix": matrix(np.eye(3), 3),
            "projection_matrix": matrix(calibration.projection, 3),
        },
    )
