"""Safetensors files with a versioned JSON header: the container for policies and checkpoints."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tandem.errors import TandemError
from tandem.util import files

VERSIONS = {"follow policy": 4, "checkpoint": 5, "replay segment": 4}
"""The format that each kind of file is written in."""


def write(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    text = json.dumps({"kind": kind, "version": VERSIONS[kind], **header})
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    files.write_bytes(path, safetensors.numpy.save(contiguous, {"tandem": text}))


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as file:
        header = json.loads((file.metadata() or {}).get("tandem", "{}"))
    found = header.pop("kind", None) if isinstance(header, dict) else None
    if found != kind:
        what = f"a Tandem {found}" if found else "another program's file"
        raise TandemError(f"{path} is {what}, not a {kind}; `tandem follow train` writes one")
    if (version := header.pop("version", None)) not in range(1, VERSIONS[kind] + 1):
        raise TandemError(
            f"{path} has format version {version} and this Tandem reads up to {VERSIONS[kind]}; "
            "upgrade Tandem"
        )
    if version < 4:
        from tandem.migrations.follow_files import upgraded_header

        return upgraded_header(kind, header, path)
    return header


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = read_header(path, kind)
    with _opened(path, kind) as file:
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except OSError as error:
        raise TandemError(f"cannot read {path}: {error}") from error
    except (safetensors.SafetensorError, ValueError, TypeError) as error:
        raise TandemError(
            f"{path} is not a whole {kind}: it is truncated or of another format ({error}); "
            "copy it again, or make one with `tandem follow train`"
        ) from error
