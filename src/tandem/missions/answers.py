"""Asking a task, which may be a user's. A wrong answer is told by its file and line."""

import inspect
import math
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tandem.errors import TandemError, suggest
from tandem.util.user_code import UserCode


def blamed(task: object) -> AbstractContextManager[None]:
    """Whatever a task's own code raises meanwhile becomes an error with its file and line."""
    return UserCode(Path(inspect.getfile(type(task))), type(task).__name__).blamed()


def fault(method: Callable[..., object], what: str) -> TandemError:
    code = method.__code__
    return TandemError(f"{code.co_filename}, line {code.co_firstlineno}: {code.co_name} {what}")


def class_fault(task: object, what: str) -> TandemError:
    """A fault that lies in none of the task's methods."""
    line = inspect.getsourcelines(type(task))[1]
    return TandemError(f"{inspect.getfile(type(task))}, line {line}: {what}")


def chances(
    method: Callable[..., Any], *given: object, observations: Collection[str] = ()
) -> dict[Any, float]:
    """A method's answer, which is one value or the chance of each, without those of 0."""
    answer = method(*given)
    if not isinstance(answer, Mapping):
        answer = {hashable(method, answer): 1.0}
    for name in answer if observations else ():
        if name not in observations:
            hint = suggest(str(name), observations)
            raise fault(method, f"gave the unknown observation {name!r}; {hint}")
    odds = list(answer.values())
    if not all(is_number(p) and p >= 0 for p in odds) or not math.isclose(
        sum(odds), 1, abs_tol=1e-5
    ):
        raise fault(method, f"gave the chances {odds[:10]}; they must be 0 or more, and sum to 1")
    total = sum(odds)
    return {value: p / total for value, p in answer.items() if p}


def hashable(method: Callable[..., object], value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        raise fault(method, f"gave {value!r}; use tuples and frozensets, which hash") from None
    return value


def is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and math.isfinite(value)
