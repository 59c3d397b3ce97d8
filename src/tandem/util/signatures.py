"""What a file that cannot be read really is, by its first bytes, for an error message."""

import re
from pathlib import Path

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


def identify(path: Path) -> str:
    """What follows "it is"."""
    with path.open("rb") as file:
        start = file.read(512)
    known = (name for pattern, name in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    return next(known, "in an unknown format")
