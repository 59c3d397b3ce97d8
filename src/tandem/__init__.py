"""Learned teamwork for small robots.

The names in `__all__` are the Python API. Each is imported when it is first used, so that
`import tandem` is quick, and needs neither ROS nor PyTorch. Importing the package also registers
the Gymnasium environment `tandem/Follow-v0`.
"""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from tandem.follow.follower import Follower
    from tandem.follow.training.api import train
    from tandem.nodes.process.scenario import run
    from tandem.plan.evaluation import evaluate
    from tandem.plan.load import load_problem
    from tandem.plan.policy import Controller
    from tandem.plan.solving import solve

__all__ = ["Controller", "Follower", "evaluate", "load_problem", "run", "solve", "train"]

_MODULES = {
    "Controller": "tandem.plan.policy",
    "Follower": "tandem.follow.follower",
    "evaluate": "tandem.plan.evaluation",
    "load_problem": "tandem.plan.load",
    "run": "tandem.nodes.process.scenario",
    "solve": "tandem.plan.solving",
    "train": "tandem.follow.training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tandem' has no attribute '{name}'")
    from tandem.util.extras import explaining_missing_libraries

    with explaining_missing_libraries():
        return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__


# Importing Gymnasium here would be most of the time that `tandem --help` takes.
@wrapt.when_imported("gymnasium")
def _register(gymnasium: Any) -> None:
    gymnasium.register(
        "tandem/Follow-v0",
        "tandem.follow.env:FollowEnv",
        vector_entry_point="tandem.follow.env:FollowVectorEnv",
        max_episode_steps=1000,
    )
