"""Telling the user which of setup.py's extras to install, when a library is missing."""

import importlib.metadata
import importlib.util
import json
import re
import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tandem.errors import TandemError


def install_command(extra: str) -> str:
    """For this Python, and from where Tandem came: its name alone finds nothing on PyPI."""
    clone = Path(__file__).resolve().parents[3]
    if (clone / "src/tandem").is_dir():
        return shlex.join([sys.executable, "-m", "pip", "install", "-e", f"{clone}[{extra}]"])
    wanted = f"PATH/TO/tandem[{extra}]"
    with suppress(importlib.metadata.PackageNotFoundError):
        if origin := importlib.metadata.distribution("tandem-robotics").read_text(
            "direct_url.json"
        ):
            source = json.loads(origin)
            scheme = "git+" if "vcs_info" in source else ""
            wanted = f"tandem-robotics[{extra}] @ {scheme}{source['url']}"
    return shlex.join([sys.executable, "-m", "pip", "install", wanted])


def missing(library: str | None, extra: str) -> TandemError:
    return TandemError(f"this needs '{library}', which is missing; run `{install_command(extra)}`")


@contextmanager
def explaining_missing_libraries() -> Iterator[None]:
    """Within the block, a library that Tandem fails to import is put down to an extra.

    That is `ros`, which includes `full`, where ROS is needed and missing too. The modules that need
    any other extra say so themselves.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        frames = traceback.walk_tb(error.__traceback__)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
        if not modules[-1].startswith("tandem."):
            raise
        needs_ros = any(module.startswith("tandem.nodes.") for module in modules)
        library = "rclpy" if needs_ros and not importlib.util.find_spec("rclpy") else error.name
        if not re.match(r"rclpy|\w+_(msgs|srvs|interfaces)", library or ""):
            raise missing(library, "full") from error
        raise TandemError(
            f"this needs ROS 2, and '{library}' is missing; run `{install_command('ros')}`, which "
            "gives all but TF and launch files, or source ROS 2 Jazzy"
        ) from error
