"""How the planner's inner loops are compiled, by Numba.

Compiling is most of the wait in a first run. Two things in it are slow, and are left out wherever
they are not needed: the wrapper that lets Python call a function, and counting references to
arrays, without which a function cannot make new ones.
"""

import gc
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable)

int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Numba compiles a subroutine again for each type of argument, so indices are passed as this."""

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """For Python to call. It is compiled on first use, kept on disk, and lets other threads run."""
    # Numba notices an edit only in a kernel's own file, not in those of its subroutines.
    # Its cache goes by this name, so the name carries a checksum of them all.
    function.__qualname__ += f"_{_checksum():08x}"
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "pipeline_class": _QuickCompiler}
    return cast(Function, numba.njit(function, cache=True, nogil=True, **options))


def subroutine(function: Function) -> Function:
    """For kernels to call. Called from Python, as by a test or a debugger, it is plain Python.

    It is optimised again inside each function above it, so keep the calls shallow.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def allocating_subroutine(function: Function) -> Function:
    """One that makes arrays for its own use."""
    return register_jitable(_nrt=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A part of one kernel, whose text takes the place of the call, so that it adds no depth."""
    return cast(Function, numba.njit(function, inline="always"))


class _QuickCompiler(Compiler):
    """At LLVM's level 1, which runs these short loops as fast, and with no garbage collection."""

    def compile_extra(self, func: Callable) -> object:
        config: Any = numba.config  # only one thread compiles at a time, so no other sees this
        level = config.OPT
        collecting = gc.isenabled()
        config.OPT = type(level)(min(level, 1))
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            config.OPT = level
            if collecting:
                gc.enable()


@cache
def _checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return zlib.crc32(b"".join(text for text in sources if b"plan.compiled import" in text))
