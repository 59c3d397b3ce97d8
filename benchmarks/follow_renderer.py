"""The kinematic world's mesh renderer beside MuJoCo's, on the same meshes and one core.

Sight trains on sprites, each of a robot with its parts moved and repainted. So MuJoCo has to
compile a model for each, and draw it twice: once for its brightness, and once for its outline.
"""

import random
import time

import numpy as np

from harness import row, table
from tandem.follow.pictures.leaders import draw_model
from tandem.robots.appearance.looks import look_of
from tandem.robots.robot_file import shipped
from tandem.util.egl import mujoco
from tandem.vision.camera import looking
from tandem.worlds.kinematic import rays
from tandem.worlds.kinematic.textures import texture_bank

SIDE, DISTANCE, HALF_VIEW, SPRITES = 192, 1.0, 0.4, 20
"""Pixels; metres; the tangent of half the field of view; and how many are timed."""


def with_rays(meshes, height, textures):
    light = np.zeros(1, rays.LIGHT)[0]
    light["direction"], light["ambient"], light["diffuse"] = (0.6, 0, 0.8), 0.6, 0.3
    eye = rays.Eye(np.array([-DISTANCE, 0, height]), looking(0, 0), HALF_VIEW, (SIDE, SIDE))
    return rays.draw(meshes, eye, light, textures)[..., 1] > 0


def model_of(meshes, height):
    spec = mujoco.MjSpec()
    spec.visual.quality.shadowsize = spec.visual.quality.offsamples = 0
    spec.visual.global_.offwidth = spec.visual.global_.offheight = SIDE
    fov = 2 * np.degrees(np.arctan(HALF_VIEW))
    spec.worldbody.add_camera(pos=(-DISTANCE, 0, height), xyaxes=(0, -1, 0, 0, 0, 1), fovy=fov)
    for index, mesh in enumerate(meshes):
        name = f"mesh{index}"
        vertices, faces = mesh.vertices.ravel(), mesh.faces.ravel()
        shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        spec.add_mesh(name=name, uservert=vertices, userface=faces, inertia=shell)
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=name,
            contype=0,
            conaffinity=0,
            rgba=(*[mesh.paint.shade] * 3, 1),
        )
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def with_mujoco(renderer, data):
    renderer.disable_segmentation_rendering()
    renderer.update_scene(data, 0)
    renderer.render()
    renderer.enable_segmentation_rendering()
    renderer.update_scene(data, 0)
    return renderer.render()[..., 0] >= 0


def with_new_model(meshes, height):
    model, data = model_of(meshes, height)
    with mujoco.Renderer(model, SIDE, SIDE) as renderer:
        return with_mujoco(renderer, data)


def timed(draw, sprites):
    """Milliseconds of this process's own for each, and the last outline."""
    draw(sprites[0])
    began = time.process_time()
    outlines = [draw(meshes) for meshes in sprites]
    return 1000 * (time.process_time() - began) / len(sprites), outlines[-1]


def compare(name):
    look, rng, textures = look_of(shipped(name)), random.Random(0), texture_bank(1)[:, 0].copy()
    height = look.height / 2
    sprites = [draw_model(look.robot, False, rng) for _ in range(SPRITES)]
    sprites = [[part.shape for part in parts] for parts in sprites]
    ours, our_outline = timed(lambda meshes: with_rays(meshes, height, textures), sprites)
    theirs, their_outline = timed(lambda meshes: with_new_model(meshes, height), sprites)
    model, data = model_of(sprites[0], height)
    with mujoco.Renderer(model, SIDE, SIDE) as renderer:
        unchanged, _ = timed(lambda _: with_mujoco(renderer, data), sprites)
    overlap = (our_outline & their_outline).sum() / (our_outline | their_outline).sum()
    row(name, ours, theirs, unchanged, f"{overlap:.1%}")


if __name__ == "__main__":
    table("Robot", "Tandem (ms)", "MuJoCo (ms)", "MuJoCo, one model for all (ms)", "Same outline")
    for robot in "turtlebot3", "turtlebot4", "nao":
        compare(robot)
