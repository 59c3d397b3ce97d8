"""The ways in which ROS, OpenCV, Kalibr, MATLAB and NumPy store a calibration, in one form."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree

import numpy as np
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, field_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.util import files
from tandem.util.files import identify

MAX_FILE_BYTES = 500_000
MAX_ARRAY_BYTES = 2000
"""Larger arrays in an .npz file are no part of a lens."""
_MODELS = {
    **dict.fromkeys(["radtan", "radial-tangential", "brown_conrady", "none"], "plumb_bob"),
    **dict.fromkeys(["equi", "fisheye", "kannala_brandt", "kannala brandt4"], "equidistant"),
}
"""Other tools' names for ROS's distortion models."""


def _numbers(matrix: object) -> object:
    """A matrix's entries, whether it comes as `rows`, `cols` and `data` or as plain lists."""
    if isinstance(matrix, dict):
        matrix = {str(key).lower(): value for key, value in matrix.items()}.get("data", matrix)
    if isinstance(matrix, list) and all(isinstance(row, list) for row in matrix):
        return [entry for row in matrix for entry in row]
    return matrix.split() if isinstance(matrix, str) else matrix


def _named(names: str, default: Any = ...) -> Any:
    """A field under any of these keys, each with or without its underscores."""
    keys = [key for name in names.split() for key in (name, name.replace("_", ""))]
    return Field(default, validation_alias=AliasChoices(*keys))


_Matrix = Annotated[list[float], BeforeValidator(_numbers)]
_Size = Annotated[tuple[int, int], BeforeValidator(_numbers)]


class Region(BaseModel):
    """In the calibration's pixels. A width or height of zero reaches to the image's edge."""

    x_offset: int = Field(0, ge=0)
    y_offset: int = Field(0, ge=0)
    width: int = Field(0, ge=0)
    height: int = Field(0, ge=0)


class CalibrationFields(BaseModel):
    """What a file or a CameraInfo says. Each key as ROS writes it, then as others spell it."""

    image_width: int | None = _named("image_width width", None)
    image_height: int | None = _named("image_height height", None)
    size: _Size | None = _named("resolution image_size camera_resolution dim", None)
    camera_matrix: _Matrix = _named("camera_matrix k mtx intrinsic_matrix")
    distortion_model: str | None = None
    fisheye_model: bool | None = None
    distortion_coefficients: _Matrix = _named(
        "distortion_coefficients distortion_coeffs dist_coeffs dist_coeff distortion dist d"
    )
    projection_matrix: _Matrix = _named("projection_matrix projection p", [])
    binning_x: int = Field(0, ge=0)
    binning_y: int = Field(0, ge=0)
    roi: Region = Region()

    @field_validator("distortion_model")
    @classmethod
    def _ros_name(cls, model: str | None) -> str | None:
        return model and _MODELS.get(model.strip().lower(), model)


def read_layout(source: Path) -> CalibrationFields:
    """What a calibration file says, in whichever layout its contents show."""
    data = files.read_bytes(source, MAX_FILE_BYTES)
    if zipfile.is_zipfile(io.BytesIO(data)):
        keys = _numpy_archive(data, source)
    elif (found := identify(source)) not in ("text", "in an unknown format"):
        raise TandemError(
            f"{source} is no calibration that Tandem reads: it is {found}; give ROS's YAML, "
            "OpenCV's YAML or XML, `numpy.savez(FILE, mtx=..., dist=...)` or MATLAB's "
            "`jsonencode(cameraParams)`"
        )
    elif b"<opencv_storage>" in data:
        keys = _opencv_xml(data, source)
    elif re.search(rb"\[image\]\s+width\s", data, re.IGNORECASE):
        keys = _ros_ini(data, source)
    else:
        # OpenCV's header and tag are not valid YAML, and `ros2 topic echo` ends with a rule.
        plain = re.sub(rb"%YAML:1\.\d|!!opencv-matrix|\n---\s*\Z", b"", data)
        keys = settings.parse_yaml(plain, source)
        if cameras := [key for key in keys if re.fullmatch(r"cam\d+", key)]:
            _check_one(cameras, source)
            keys = _kalibr(keys[cameras[0]], f"{source}: {cameras[0]}")
        elif "radialdistortion" in keys or "mappingcoefficients" in keys:
            keys = _matlab(keys, source)
    return settings.parse(CalibrationFields, keys, source)


def _check_one(cameras: list[str], source: object) -> None:
    if len(cameras) > 1:
        raise TandemError(
            f"{source} holds {len(cameras)} cameras ({', '.join(cameras[:8])}); "
            "give a copy that has only the one in use"
        )


def _numpy_archive(data: bytes, source: object) -> dict[str, Any]:
    """Arrays of objects, as OpenCV's `rvecs` can be, are pickles and are left out."""
    keys = {}
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            for member in archive.zip.infolist():
                if member.filename.endswith(".npy") and member.file_size < MAX_ARRAY_BYTES:
                    name = member.filename.removesuffix(".npy")
                    with suppress(ValueError, MemoryError):
                        keys[name.lower()] = archive[name].squeeze().tolist()
    except (zipfile.BadZipFile, zlib.error, OSError, ValueError) as error:
        raise TandemError(f"{source} is a damaged .npz file: {error}") from error
    if not keys or "arr_0" in keys:
        raise TandemError(
            f"{source} has no named arrays; use `numpy.savez(FILE, mtx=..., dist=...)`"
        )
    return keys


class _MatlabCamera(BaseModel, extra="allow"):
    matrix: _Matrix = _named("k intrinsicmatrix")
    radial: list[float] = _named("radialdistortion")
    tangential: tuple[float, float] = _named("tangentialdistortion", (0.0, 0.0))
    rows_and_columns: list[int] = _named("imagesize", [])


def _matlab(keys: dict[str, Any], source: object) -> dict[str, Any]:
    """A cameraParameters or cameraIntrinsics, through `jsonencode`. It counts pixels from 1."""
    if "mappingcoefficients" in keys:
        raise TandemError(
            f"{source} has MATLAB's fisheye model, which ROS lacks; use `tandem calibrate`"
        )
    camera = settings.parse(_MatlabCamera, keys, f"{source}, from MATLAB")
    if len(camera.matrix) != 9 or len(camera.radial) not in (2, 3, 6):
        raise TandemError(f"{source}: MATLAB's K needs 9 numbers, and RadialDistortion 2, 3 or 6")
    matrix = np.reshape(camera.matrix, (3, 3))
    if matrix[2, :2].any():  # IntrinsicMatrix, before R2022b
        matrix = matrix.T
    matrix[:2, 2] -= 1
    k1, k2, *higher = camera.radial
    return {
        "camera_matrix": matrix.tolist(),
        "distortion_coefficients": [k1, k2, *camera.tangential, *(higher or [0.0])],
        "image_size": camera.rows_and_columns[::-1] or None,
    }


def _opencv_xml(data: bytes, source: object) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise TandemError(f"{source}: not valid XML: {error}") from error
    return {
        node.tag.lower(): node.findtext("data", "").split() or (node.text or "").strip()
        for node in root
    }


def _ros_ini(data: bytes, source: object) -> dict[str, Any]:
    """The ost.txt of camera_calibration: a heading, then its numbers, with no equals sign."""
    text = re.sub(r"#[^\r\n]*", "", data.decode(errors="replace")).lower()
    sections = re.findall(r"\[([^\[\]\n]*)\]\s+camera matrix", text)
    _check_one(sections, source)
    headings = "width|height|camera matrix|distortion|rectification|projection"
    _, *parts = re.split(rf"\b({headings})\b|\[", text[text.find("[image]") :])
    keys = {
        heading.replace(" ", "_"): " ".join(numbers.split())
        for heading, numbers in zip(parts[::2], parts[1::2], strict=True)
        if heading
    }
    # The layout names no model. Its writer gives a fisheye four coefficients, and others more.
    return keys | {"fisheye_model": len(keys.get("distortion", "").split()) == 4}


class _KalibrCamera(BaseModel, extra="allow"):
    camera_model: str = "pinhole"
    intrinsics: list[float]


def _kalibr(keys: object, source: object) -> dict[str, Any]:
    if isinstance(keys, dict):
        keys = {str(key).lower(): value for key, value in keys.items()}
    camera = settings.parse(_KalibrCamera, keys, source)
    if camera.camera_model.lower() != "pinhole" or len(camera.intrinsics) != 4:
        raise TandemError(
            f"{source}: camera_model is '{camera.camera_model}', with {len(camera.intrinsics)} "
            "intrinsics; calibrate as pinhole-radtan or pinhole-equi, which have four"
        )
    fx, fy, cx, cy = camera.intrinsics
    return camera.model_dump() | {"camera_matrix": [fx, 0, cx, 0, fy, cy, 0, 0, 1]}
