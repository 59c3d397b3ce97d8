"""MuJoCo, and its off-screen renderer, with a plain message where EGL is missing."""

import os
from typing import Any

import numpy as np

from tandem.errors import TandemError

_NO_EGL = (
    "MuJoCo draws with EGL, which did not start ({}); install it with "
    "`sudo apt install libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0`"
)

os.environ.setdefault("MUJOCO_GL", "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads only slow images this small
try:
    import mujoco
except (AttributeError, ImportError, OSError) as error:
    raise TandemError(_NO_EGL.format(error)) from error


class Offscreen:
    """Renders a model's cameras. EGL ties it to the thread that made it."""

    def __init__(self, model: Any, width: int, height: int, sky: bool = True) -> None:
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        try:
            self._renderer = mujoco.Renderer(model, height, width, max_geom=1000)
        except (AttributeError, ImportError, OSError, RuntimeError, mujoco.FatalError) as error:
            raise TandemError(_NO_EGL.format(error)) from error
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = sky

    def render(self, data: Any, camera: str) -> np.ndarray:
        self._renderer.update_scene(data, camera)
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()
