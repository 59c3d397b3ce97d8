"""Decompression within limits, since a file of a kilobyte can unpack to gigabytes."""

import io
from pathlib import Path

import lz4.frame
import zstandard

from tandem.errors import TandemError

MAX_BYTES = 200_000_000
"""Of one message, and of one chunk of an MCAP file."""
MAX_FILE_RATIO = 1000
"""A file that is compressed whole may unpack to MAX_BYTES more than so many times its size."""
UNPACKING_ERRORS = zstandard.ZstdError, RuntimeError, EOFError
"""What damaged data raises. The last two are those of lz4."""
_BLOCK_BYTES = 1_000_000


class TooLargeError(TandemError):
    def __init__(self, what: str, limit: float = MAX_BYTES) -> None:
        super().__init__(f"{what} is over the limit of {limit / 1e6:,.0f} MB when unpacked")


def unpack(data: bytes, compression: str, what: str) -> bytes:
    """`compression` is zstd or lz4. Sizes that the data states are not trusted."""
    if compression not in ("zstd", "lz4"):
        raise TandemError(f"{what} has the compression '{compression}'; use zstd or lz4")
    opener = zstandard.open if compression == "zstd" else lz4.frame.open
    unpacked = io.BytesIO()
    with opener(io.BytesIO(data), "rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            unpacked.write(block)
            if unpacked.tell() > MAX_BYTES:
                raise TooLargeError(what)
    return unpacked.getvalue()


def unpack_file(path: Path, copy: Path) -> None:
    """Unpack a Zstandard file, as far as it is whole."""
    limit = MAX_BYTES + MAX_FILE_RATIO * path.stat().st_size
    with zstandard.open(path, "rb") as source, copy.open("wb") as target:
        while block := source.read(_BLOCK_BYTES):
            target.write(block)
            if target.tell() > limit:
                raise TooLargeError(path.name, limit)
