"""Reading within a size limit, and writing without ever losing a file.

Every command keeps one rule. An output never replaces an input, nor any file but an earlier output
of its own kind (`check_outputs`). A write that fails leaves the old file (`replacing`).
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from tandem.errors import TandemError

_ENDS = 4096
"""Bytes at each end of a file, in which its kind shows."""


class Kind(NamedTuple):
    """What a command writes, and how to tell a file that it wrote before."""

    name: str
    """As in "it is not a report from Tandem"."""
    recognises: Callable[[Path], bool]

    @classmethod
    def showing(cls, name: str, pattern: bytes) -> "Kind":
        """The kind whose files match a regular expression near their start or their end."""
        return cls(name, lambda path: bool(re.search(pattern, _ends(path), re.DOTALL)))


MARK = "Drawn by Tandem"
"""In the metadata of pictures, videos and PDFs, which nothing else tells from a user's own."""
PICTURE = Kind.showing("a picture or a video from Tandem", rb"\A(?!%PDF).*" + MARK.encode())
PRINTOUT = Kind.showing("a printout from Tandem", rb"\A%PDF.*" + MARK.encode())
REPORT = Kind.showing(
    "a report from Tandem", rb'\A<!doctype html><html lang="en"><meta charset="utf-8"><title>'
)
_BY_SUFFIX = {".html": REPORT, ".pdf": PRINTOUT}
_SIGNATURES = {
    rb"\Z|\0{64}": "empty",
    rb"version https://git-lfs": "a Git LFS pointer (`git lfs pull` fetches the real file)",
    rb"#ROSBAG": "a ROS 1 bag (convert it with `rosbags-convert --src FILE --dst FOLDER`)",
    rb"\x89MCAP": "an MCAP bag, whose name should end in .mcap",
    rb"SQLite format 3": "an SQLite database",
    rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|7z\xbc|\x28\xb5\x2f\xfd|.{257}ustar": (
        "an archive (unpack it first)"
    ),
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"....ftyp|RIFF....AVI|\x1aE\xdf\xa3|YUV4MPEG2": "a video",
    rb"%PDF": "a PDF",
    rb"MATLAB \d": "a MATLAB .mat file",
    rb"\x93NUMPY": "a single NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded because it could run code",
    rb"(?i:\s*<(!doctype html|html))": "a web page, perhaps from a download that failed",
    rb"[^\0-\x08\x0e-\x1f]+\Z": "text",
}


def read_bytes(path: Path, limit: int) -> bytes:
    """The contents of a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise TandemError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit:
        raise TandemError(f"{path} is over the limit of {limit / 1e6:g} MB for such a file")
    return data


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind] | Path | None], inputs: Iterable[Path | None] = ()
) -> None:
    """Refuse, before any long work, outputs that would lose a file or cannot be written.

    Each is a path and its kind. A bare path is a report, a printout or else a picture, by suffix.
    """
    taken = {os.path.realpath(path) for path in inputs if path}
    for output in outputs:
        path, kind = output if isinstance(output, tuple) else (output, None)
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise TandemError(f"writing {path} would overwrite a file in use; give another name")
        taken.add(os.path.realpath(path))
        with _naming(path):
            _check_output(path, kind or _BY_SUFFIX.get(path.suffix.lower(), PICTURE))


def _check_output(path: Path, kind: Kind) -> None:
    folder = next(parent for parent in (path.absolute() / "x").parents[1:] if parent.exists())
    special = path.exists() and not path.is_file()
    if special or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise TandemError(f"cannot write {path}; name a file in a folder that you may write to")
    if not (path.exists() and path.stat().st_size):
        return
    if not kind.recognises(path):
        raise TandemError(
            f"writing {path} would overwrite a file that is not {kind.name}; "
            "give another name, or remove that file"
        )
    if not path.stat().st_mode & 0o222:
        raise TandemError(f"writing {path} would overwrite a read-only file; give another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` in one step.

    After a kill, a power cut or a full disk, `path` holds either its old or its new contents.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        with _naming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            _sync(draft)
            draft.replace(path)
            _sync(path.parent)
    finally:
        with suppress(OSError):
            draft.unlink()


def moment() -> str:
    """The time to the millisecond, for the name of a file that each run adds."""
    return datetime.now().strftime("%Y%m%d-%H%M%S-%f")[:-3]


def write_bytes(path: Path, data: bytes) -> None:
    """Replace `path` with `data` in one step."""
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TandemError(f"cannot write {path}: {error.strerror or error}") from error


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_ENDS)
        file.seek(max(path.stat().st_size - _ENDS, len(start)))
        return start + file.read()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def identify(path: Path) -> str:
    """What a file that cannot be read really is, by its first bytes, to follow "it is"."""
    with path.open("rb") as file:
        start = file.read(512)
    known = (name for pattern, name in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    return next(known, "in an unknown format")
