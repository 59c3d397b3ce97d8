"""Python that the user names as FILE.py:NAME, with errors that name its file and line."""

import functools
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from tandem.errors import TandemError, suggest


class UserCode(NamedTuple):
    """A name in a user's Python file, which runs with all of the user's rights."""

    file: Path
    name: str

    @classmethod
    def named(cls, text: str) -> Self | None:
        """None if `text` is not meant as one."""
        if not (match := re.fullmatch(r"(.+\.py)(?::(.*))?", text.strip(), re.IGNORECASE)):
            return None
        if not (name := (match[2] or "").strip()).isidentifier():
            raise TandemError(f"'{text}' names nothing in its file; give {match[1]}:NAME")
        return cls(Path(match[1]).expanduser(), name)

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    def load(self) -> Any:
        """What the name stands for. The file is run once, and can import its neighbours."""
        if not self.file.is_file():
            raise TandemError(f"there is no file {self.file}, for {self}; check the path")
        with self.blamed():
            module = _module(self.file.resolve(), self.file.stat().st_mtime_ns)
        if not hasattr(module, self.name):
            public = [name for name in vars(module) if not name.startswith("_")]
            raise TandemError(f"{self.file} has no '{self.name}'; {suggest(self.name, public)}")
        return getattr(module, self.name)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn what the user's code raises into an error that names its file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            own = str(self.file.resolve())
            syntax = isinstance(error, SyntaxError)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == own]
            if isinstance(error, SyntaxError) and error.filename == own:
                lines.append(error.lineno)
            if not (lines or syntax):
                raise
            kind = "" if isinstance(error, TandemError) else f"{type(error).__name__}: "
            where = f"{self.file}, line {lines[-1]}" if lines else self.file
            raise TandemError(f"{where}: {kind}{error}") from error


@functools.cache
def _module(file: Path, written: int) -> ModuleType:
    module = ModuleType(f"tandem_user_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    # Cached bytecode would hide an edit made within a second of the last run.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
