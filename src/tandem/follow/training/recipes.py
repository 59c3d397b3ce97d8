"""Every setting of a training run, and the named recipes. The defaults here are the paper's."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tandem import settings
from tandem.follow.networks.paper import Architecture
from tandem.follow.networks.sight import SightShape
from tandem.follow.simulation.world import Practice
from tandem.follow.task.definition import Task

DEFAULT_RECIPE = "robust"
VERSION = 5
"""Of run settings."""


class SoapSettings(settings.Settings):
    momentum: float = Field(0.9, ge=0, lt=1)
    squares: float = Field(0.99, ge=0, lt=1)
    """The share that each update keeps of the mean squared gradient, as `momentum` of the mean."""
    refresh_every: int = Field(25, ge=3)
    """Updates between one basis and the next."""
    longest_side: int = Field(300, ge=1, le=4096)
    """A longer axis of a layer's weights is not rotated, since that costs too much."""


class SightTraining(settings.Settings):
    start: Literal["trained", "nothing"] = "trained"
    """`trained` is the sight of `start_from`, or else the shipped one for such a camera."""
    shape: SightShape = SightShape()
    """Of a sight that starts from nothing."""
    updates: int | None = Field(None, ge=0, le=10**7)
    """If not given, it is filled in: none, unless there is something new to learn."""
    batch: int = Field(32, ge=4, le=1024)
    """Pictures in each update."""
    scenes: Literal["random", "plain"] = "random"
    """`plain` is the kinematic world's one scene."""
    any_lens: bool = False
    """Vary a front camera's lens as well."""
    suspects: float = Field(1.25, gt=0, le=4)
    """For each picture, how many of the finder's mistakes are mined for hard negatives."""
    caution: float = Field(0.0, ge=-5, le=5)
    """Taken off the checker's log odds at the end, to see fewer false leaders and miss more."""
    learning_rate: float = Field(3e-4, gt=0, le=1)
    soap: SoapSettings = SoapSettings(
        momentum=0.85, squares=0.97, refresh_every=30, longest_side=600
    )


class Recipe(settings.Settings):
    """A step is one frame in one world, however many worlds run side by side."""

    version: Literal[1, 2, 3, 4, 5] = 5
    """Of the format in which the run began."""
    recipe: str = "paper"
    """The named recipe that these settings started from."""
    seed: int = Field(0, ge=0, lt=2**32)
    task: Task = Task()
    sight: SightTraining | None = None
    """With it, the settings from `steps` on are those of control's DQN."""
    network: Architecture | None = Architecture()
    """Without `sight`, the one network from frames to values."""
    practice: Practice = Practice()
    photos: str | None = None
    """A folder of photographs to put on random floors and walls."""
    leader_photos: str | None = None
    """A folder of frames from the follower's camera, with YOLO boxes round the leader."""
    leader_class: int | None = Field(None, ge=0)
    """The leader's class in those. If they have only one, it is filled in."""
    leader_calibration: str | None = None
    """The calibration of those frames, unless they are the task's camera's."""
    photos_fingerprint: str | None = None
    """Filled in from both folders, so that a run cannot resume with other photographs."""
    start_from: str | None = None
    """A policy to fine-tune."""
    source: Literal["kinematic", "lockstep", "asynchronous"] = "kinematic"
    """Filled in: where the frames come from. The last two are the trainer node's modes."""

    steps: int = Field(100_000, ge=1, le=10**9)
    worlds: int = Field(1, ge=1, le=1024)
    replay_steps: int = Field(100_000, ge=100, le=10**8)
    warm_up_steps: int = Field(1000, ge=0)
    """Steps before the first update."""
    steps_per_update: int = Field(4, ge=1)
    batch: int = Field(128, ge=1, le=8192)
    target_copy_steps: int = Field(2000, ge=1)
    epsilon_start: float = Field(0.4, ge=0, le=1)
    epsilon_end: float = Field(0.01, ge=0, le=1)
    epsilon_steps: int = Field(100_000, ge=1)
    discount: float = Field(0.8, ge=0, lt=1)
    reward: Literal["paper", "progress"] = "paper"
    """`progress` is the step's gain in the paper's reward, with no end when the leader is lost."""
    optimiser: Literal["adam", "soap"] = "adam"
    soap: SoapSettings = SoapSettings()
    learning_rate: float = Field(2.5e-4, gt=0, le=1)
    anneal: bool = False
    """Raise the learning rate over `ramp_updates`, and end by lowering it to zero."""
    ramp_updates: int = Field(30, ge=1)
    anneal_share: float = Field(0.7, gt=0, le=1)
    """The share of the run over which it is lowered."""
    overlap: bool = False
    """Update while the world takes its next step. Actions then come from the target network."""
    bfloat16: bool = True
    """Train the wide layers in bfloat16, on processors that have it."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if PyTorch finds one."""
    checkpoint_seconds: float = Field(30.0, ge=0, le=3600)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.sight is None) == (self.network is None):
            raise ValueError("give either network, as recipe 'paper' does, or sight, as the others")
        if self.network:
            self.network.feature_map(self.task.camera)
        direct = self.network or self.source != "kinematic"
        if direct and (self.task.robot.delay or self.task.practice is not self.task):
            raise ValueError(
                "neither 'paper' nor the trainer node can learn for a robot with a delay, or at "
                "over 60 degrees; use `tandem follow train --recipe robust`"
            )
        if self.network and self.practice.randomise and self.task.leader_robot.look != "epuck":
            raise ValueError("practice.randomise draws only e-pucks here; use recipe 'robust'")
        if self.network and self.network.released and self.version > 2:
            raise ValueError("network.released is only for runs of formats 1 and 2; use sight")
        if self.replay_steps < 16 * self.worlds:
            raise ValueError(f"replay_steps is {self.replay_steps}; use {16 * self.worlds} or more")
        random = self.random_scenes
        if (self.photos and not random) or (self.leader_photos and not (random and self.sight)):
            raise ValueError(
                f"'{self.recipe}' has no random scenes for photos; use recipe 'robust'"
            )
        if self.sight and self.sight.updates == 0:
            wanted = self.photos or self.leader_photos or self.sight.start == "nothing"
            if wanted and self.source == "kinematic":
                raise ValueError("sight.updates is 0, so sight would learn nothing; leave it out")
            if wanted:
                raise ValueError(
                    "the trainer node teaches only control; teach sight with "
                    "`tandem follow train`, and start from that policy"
                )
        if not self.leader_photos and (self.leader_class is not None or self.leader_calibration):
            raise ValueError("leader_class and leader_calibration need leader_photos; give those")
        perceives = self.network and "perception" in self.network.released
        if self.practice.episode_steps and self.network and not perceives:
            raise ValueError("practice.episode_steps hides the leader, which needs sight")
        return self

    @property
    def random_scenes(self) -> bool:
        return self.sight.scenes == "random" if self.sight else self.practice.randomise


def parse_recipe(stored: Mapping[str, Any], source: object) -> Recipe:
    """From all the settings of a run, which may be of an older format."""
    if stored.get("version") in (1, 2, 3):
        from tandem.migrations.follow_files import upgraded_settings

        stored = upgraded_settings(stored)
    return settings.parse(Recipe, stored, source)


_ROBUST: dict[str, Any] = {
    "task": {"action_levels": 11},
    "network": None,
    "sight": {},
    "practice": {"episode_steps": 60, "randomise": True, "prompt_share": 0.25},
    "steps": 160_000,
    "worlds": 128,
    "replay_steps": 160_000,
    "warm_up_steps": 2048,
    "steps_per_update": 128,
    "batch": 384,
    "target_copy_steps": 2560,
    "epsilon_start": 0.8,
    "epsilon_end": 0.25,
    "epsilon_steps": 60_000,
    "discount": 0.6,
    "reward": "progress",
    "optimiser": "soap",
    "soap": {"momentum": 0.8, "squares": 0.95},
    "learning_rate": 5e-3,
    "anneal": True,
    "checkpoint_seconds": 10,
}
_QUICK = {
    "sight": {
        "start": "nothing",
        "scenes": "plain",
        "shape": {
            "finder": [(12, 6, 4, 1), (24, 4, 2, 1), (24, 3, 1, 2), (24, 3, 1, 3)],
            "checker": [(8, 4, 4, 1), (16, 2, 2, 1)],
            "hidden": 32,
        },
        "updates": 200,
        "batch": 16,
        "learning_rate": 0.01,
        "soap": {"momentum": 0.7, "squares": 0.9, "refresh_every": 13, "longest_side": 300},
    },
    "practice": {"randomise": False, "prompt_share": 0},
    "steps": 40_000,
    "epsilon_steps": 20_000,
    "learning_rate": 8e-3,
}
_THOROUGH = {
    "sight": {
        "start": "nothing",
        "any_lens": True,
        "updates": 16_000,
        "batch": 64,
        "learning_rate": 1.2e-3,
    },
    "steps": 1_000_000,
    "checkpoint_seconds": 60,
}
RECIPES: dict[str, dict[str, Any]] = {
    "robust": _ROBUST,
    "quick": settings.merge(_ROBUST, _QUICK),
    "thorough": settings.merge(_ROBUST, _THOROUGH),
    "paper": {},
}

OVER_TOPICS: dict[str, Any] = {
    "sight": {"start": "trained", "updates": 0},
    "steps": 6000,
    "replay_steps": 20_000,
    "warm_up_steps": 128,
    "steps_per_update": 4,
    "batch": 128,
    "target_copy_steps": 80,
    "epsilon_steps": 2000,
    "learning_rate": 2e-3,
}
"""What the trainer node changes in a recipe with sight, as its samples are expensive."""
