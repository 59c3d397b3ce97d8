"""Reading within a size limit, and writing without ever leaving half a file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tandem.errors import TandemError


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


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any long work, to write over an input or where nothing can be written."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise TandemError(f"writing {path} would overwrite a file in use; give another name")
        taken.add(os.path.realpath(path))
        folder = next(parent for parent in (path.absolute() / "x").parents[1:] if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise TandemError(f"cannot write {path}; name a file in a folder that you may write to")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` in one step.

    After a kill, a power cut or a full disk, `path` holds either its old or its new contents.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise TandemError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    """Replace `path` with `data` in one step."""
    with replacing(path) as draft:
        draft.write_bytes(data)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
