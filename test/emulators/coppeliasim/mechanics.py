"""The scene's physics and pictures, by MuJoCo."""

import math

import numpy as np

from emulators.coppeliasim.things import (
    CUBOID,
    CYLINDER,
    JOINT,
    LAYER,
    MASK,
    RESPONDABLE,
    REVOLUTE,
    SENSOR,
    SHAPE,
    SPHEROID,
    STATIC,
    matrix_of,
    pose_of,
)
from tandem.util.egl import mujoco

GEOMS = mujoco.mjtGeom


def framed(matrix):
    x, y, z, i, j, k, w = pose_of(matrix)
    return {"pos": (x, y, z), "quat": (w, i, j, k)}


def primitive(thing):
    half = np.divide(thing.size, 2)
    return {
        CUBOID: {"type": GEOMS.mjGEOM_BOX, "size": half},
        SPHEROID: {"type": GEOMS.mjGEOM_SPHERE, "size": half},
        CYLINDER: {"type": GEOMS.mjGEOM_CYLINDER, "size": (half[0], half[2], 0)},
    }[thing.kind]


class Dynamics:
    """A shape that is not static moves: on the joint that is its parent, or else freely."""

    TIME_STEP = 0.0025

    def __init__(self, things):
        self._things, spec = things, mujoco.MjSpec()
        spec.option.timestep, spec.option.integrator = (
            self.TIME_STEP,
            mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
        )
        self._free, self._joints, bodies = [], {}, {}
        for handle in things.tree(-1):
            thing = things[handle]
            if thing.type != SHAPE or (thing.numbers[STATIC] and not thing.numbers[RESPONDABLE]):
                continue
            joint = things.get(thing.parent) if not thing.numbers[STATIC] else None
            joint = joint if joint and joint.type == JOINT else None
            carrier = joint.parent if joint and joint.parent in bodies else -1
            own = np.linalg.inv(things.world(carrier)) @ things.world(handle)
            body = bodies[handle] = bodies.get(carrier, spec.worldbody).add_body(**framed(own))
            if joint:
                self._add_joint(spec, body, thing, joint)
            elif not thing.numbers[STATIC]:
                self._free.append(handle)
                body.add_freejoint(name=str(handle))
            mask = thing.numbers[MASK] * thing.numbers[RESPONDABLE]
            # Bullet multiplies two frictions, so one of zero decides.
            grip = (
                {"friction": (thing.friction, 0, 0)}
                if thing.friction
                else {"condim": 1, "priority": 1}
            )
            body.add_geom(
                name=str(handle),
                mass=thing.mass,
                contype=mask,
                conaffinity=mask,
                **primitive(thing),
                **grip,
            )
        self._model = spec.compile()
        self._data, self.contacts = mujoco.MjData(self._model), []

    def _add_joint(self, spec, body, thing, joint):
        name, own = str(thing.parent), np.linalg.inv(thing.matrix)
        kind = (
            mujoco.mjtJoint.mjJNT_HINGE if joint.kind == REVOLUTE else mujoco.mjtJoint.mjJNT_SLIDE
        )
        inertia = thing.mass * (thing.size[0] / 2) ** (2 * (joint.kind == REVOLUTE))
        body.add_joint(name=name, type=kind, pos=own[:3, 3], axis=own[:3, 2], armature=inertia)
        self._joints[name] = joint, joint.position
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_velocity(kv=inertia / self.TIME_STEP)
        motor.forcelimited, motor.forcerange = True, (-joint.force, joint.force)

    def step(self, seconds):
        model, data, things = self._model, self._data, self._things
        for name, (joint, _) in self._joints.items():
            # A motor that is told to stand holds as a brake does, up to its force.
            dof, braked = model.joint(name).dofadr[0], joint.velocity == 0
            model.dof_frictionloss[dof], model.dof_solimp[dof] = (
                joint.force * braked,
                (0.9999, 0.9999, 0.001, 0.5, 2),
            )
            model.actuator(name).forcerange = (
                np.array([-1, 1]) * joint.force * (1e-9 if braked else 1)
            )
            data.actuator(name).ctrl = joint.velocity
        mujoco.mj_step(model, data, round(seconds / self.TIME_STEP))
        for name, (joint, start) in self._joints.items():
            joint.position = start + float(data.joint(name).qpos[0])
        for handle in self._free:
            x, y, z, w, i, j, k = data.joint(str(handle)).qpos
            parent = np.linalg.inv(things.below(things[handle].parent))
            things[handle].matrix = parent @ matrix_of([x, y, z, i, j, k, w])
        self.contacts = [[int(model.geom(g).name) for g in pair] for pair in data.contact.geom]


class Picture:
    def __init__(self, things):
        self._things, spec, self._renderers = things, mujoco.MjSpec(), {}
        spec.compiler.balanceinertia = True
        spec.default.geom.contype = spec.default.geom.conaffinity = 0
        spec.stat.extent, spec.visual.headlight.ambient = 1.0, [0.45] * 3
        spec.visual.headlight.diffuse, spec.visual.headlight.specular = [0.2] * 3, [0] * 3
        spec.visual.global_.offwidth = spec.visual.global_.offheight = 2560
        quality = spec.visual.quality
        quality.numquads, quality.numstacks, quality.shadowsize, quality.offsamples = 1, 2, 0, 0
        directional = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        spec.worldbody.add_light(type=directional, dir=(0.4, 0.3, -1), diffuse=[0.4] * 3)
        self._shown = [
            h
            for h, thing in things.items()
            if thing.type in (SHAPE, SENSOR) and thing.numbers[LAYER]
        ]
        for handle in self._shown:
            self._add(spec, spec.worldbody.add_body(mocap=True), str(handle), things[handle])
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)

    def _add(self, spec, body, name, thing):
        if thing.type == SENSOR:
            height, width, _ = thing.pixels.shape
            down = 2 * math.atan(math.tan(thing.size[2] / 2) * height / max(width, height))
            # It looks along +z with +x to the left, and MuJoCo's along -z with +x to the right.
            body.add_camera(name=name, quat=(0, 0, 1, 0), fovy=math.degrees(down))
        elif thing.pixels is not None:
            texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
            texture.height, texture.width, _ = thing.pixels.shape
            texture.data = thing.pixels.tobytes()
            spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
            body.add_geom(
                type=GEOMS.mjGEOM_BOX, size=(*np.divide(thing.size, 2), 1e-5), material=name
            )
        elif thing.kind == "mesh":
            mesh = spec.add_mesh(name=name, uservert=thing.size, userface=thing.faces)
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            body.add_geom(type=GEOMS.mjGEOM_MESH, meshname=name, rgba=(*thing.colour, 1))
        else:
            body.add_geom(rgba=(*thing.colour, 1), **primitive(thing))

    def take(self, handle):
        model, data, sensor = self._model, self._data, self._things[handle]
        for index, matrix in enumerate(map(self._things.world, self._shown)):
            data.mocap_pos[index] = matrix[:3, 3]
            mujoco.mju_mat2Quat(data.mocap_quat[index], matrix[:3, :3].ravel())
        model.vis.map.znear, model.vis.map.zfar = sensor.size[:2]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        if (shape := sensor.pixels.shape[:2]) not in self._renderers:
            self._renderers[shape] = mujoco.Renderer(model, *shape)
        self._renderers[shape].update_scene(data, str(handle))
        return self._renderers[shape].render()

    def close(self):
        for renderer in self._renderers.values():
            renderer.close()
