"""Telling a bag from other inputs, without loading the libraries that read one."""

import re
from pathlib import Path

_STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ROS1_SUFFIXES = (".bag", ".bag.active")


def storage_files(path: Path) -> list[Path]:
    """Those of a bag, in the order in which `ros2 bag` numbers them.

    `ros2 bag play` leaves an unpacked copy beside a compressed file. That copy is not listed.
    """
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if path.is_file() and path.name.lower().endswith(_STORAGE_SUFFIXES) else []
    files = [
        file
        for file in path.iterdir()
        if file.name.lower().endswith(_STORAGE_SUFFIXES)
        and not file.name.startswith(".")  # such as those that macOS adds to a memory stick
        and not Path(f"{file}.zstd").exists()
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def is_bag(path: Path) -> bool:
    """ROS 1's counts too, so that reading it says how to convert it."""
    return path.name.endswith(_ROS1_SUFFIXES) or bool(storage_files(path))
