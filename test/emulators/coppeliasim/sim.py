"""The functions of `sim`."""

import copy
import itertools
import os
import re

import numpy as np

from emulators.coppeliasim import things
from emulators.coppeliasim.mechanics import Dynamics, Picture
from emulators.coppeliasim.things import DUMMY, JOINT, SENSOR, SHAPE, Thing, Things

STOPPED, PAUSED, RUNNING, STOPPING = 0, 8, 17, 22
CONSTANTS = {
    **{"handle_world": -1, "handle_all": -2, "handle_scene": -12, "handleflag_model": 0x800000},
    **{"simulation_stopped": STOPPED, "simulation_paused": PAUSED},
    **{"object_shape_type": SHAPE, "object_joint_type": JOINT, "object_visionsensor_type": SENSOR},
    **{"primitiveshape_cuboid": 3, "primitiveshape_spheroid": 4, "primitiveshape_cylinder": 5},
    **{"joint_revolute_subtype": 10, "joint_prismatic_subtype": 11, "jointmode_dynamic": 5},
    **{"jointintparam_dynctrlmode": 2039, "jointdynctrl_velocity": 4},
    **{"modelproperty_not_model": 0xF000, "modelproperty_scripts_inactive": 0x200},
    **{"floatparam_simulation_time_step": 1, "intparam_dynamic_engine": 8, "physics_bullet": 0},
    **{"floatparam_physicstimestep": 5},
    **{"shapeintparam_static": 3003, "shapeintparam_respondable": 3004},
    **{"shapeintparam_respondable_mask": 3019, "bullet_body_oldfriction": 6002},
    **{"objintparam_visibility_layer": 10, "colorcomponent_ambient_diffuse": 0},
    **{"visionintparam_perspective_operation": 1018, "visionfloatparam_perspective_angle": 1004},
}


class Sim:
    def __init__(self):
        self._things, self._handles = Things(), itertools.count(20)
        self._state, self._time, self._period, self._engine = STOPPED, 0.0, 0.05, 0
        self._physics_step = 0.05
        self._picture = self._dynamics = None
        self._rendered, self._context_lost, self._at_start = [], False, {}

    def getSimulationState(self):
        state, self._state = self._state, STOPPED if self._state == STOPPING else self._state
        return state

    def getSimulationTime(self):
        return self._time

    def getSimulationTimeStep(self):
        return self._period

    def getFloatParam(self, parameter):
        return {1: self._period, 5: self._physics_step}[parameter]

    def setFloatParam(self, parameter, value):
        assert self._state == STOPPED, "the simulation is not stopped"
        setattr(self, {1: "_period", 5: "_physics_step"}[parameter], value)

    def getInt32Param(self, parameter):
        return self._engine

    def setInt32Param(self, parameter, value):
        assert parameter == 8 and self._state == STOPPED, "the simulation is not stopped"
        self._engine = value

    def startSimulation(self):
        if self._state == STOPPED:
            self._time, self._at_start = 0.0, copy.deepcopy(self._things)
        self._state = RUNNING

    def pauseSimulation(self):
        self._state = PAUSED

    def stopSimulation(self):
        self._time += 3 * self._period * (self._state != STOPPED)  # it takes a few steps to stop
        for handle in self._at_start.keys() & self._things.keys():
            for key in "matrix", "position", "velocity":
                setattr(self._things[handle], key, getattr(self._at_start[handle], key))
        self._state, self._dynamics, self._at_start = self._state and STOPPING, None, {}

    def getObject(self, path, options=None):
        options, (name, index) = (
            options or {},
            re.fullmatch(r"\.?/(\w*)(?:\[(\d+)\])?", path).groups(),
        )
        within = self._things.tree(options.get("proxy", -1))
        found = [h for h in within if self._things[h].alias == name][int(index or 0) :]
        assert found or options.get("noError"), "object does not exist"
        return found[0] if found else -1

    def getObjectsInTree(self, root, kind=-2, options=0):
        found = (
            self._things.children(max(root, -1))
            if options & 2
            else self._things.tree(max(root, -1))
        )
        return [handle for handle in found if kind in (-2, self._things[handle].type)]

    def getObjectType(self, handle):
        return self._things[handle].type

    def removeObjects(self, handles):
        # The GL context that sensors share goes with the one that rendered first.
        self._context_lost |= len(self._rendered) > 1 and self._rendered[0] in handles
        for handle in handles:
            del self._things[handle]

    def getObjectAlias(self, handle):
        return self._things[handle].alias

    def setObjectAlias(self, handle, alias):
        self._things[handle].alias = alias

    def getModelProperty(self, handle):
        return self._things[handle].model

    def setModelProperty(self, handle, flags):
        self._things[handle].model = flags

    def readCustomDataBlock(self, handle, tag):
        return self._things[handle].data.get(tag)

    def writeCustomDataBlock(self, handle, tag, text):
        self._things[handle].data[tag] = text.encode()

    def getObjectInt32Param(self, handle, parameter):
        return self._things[handle].numbers[parameter]

    def setObjectInt32Param(self, handle, parameter, value):
        assert parameter in CONSTANTS.values()
        self._things[handle].numbers[parameter] = value

    def setObjectParent(self, handle, parent, keep_in_place):
        if keep_in_place:
            own = np.linalg.inv(self._things.below(parent)) @ self._things.world(handle)
            self._things[handle].matrix = own
        self._things[handle].parent = parent

    def getObjectPose(self, handle, relative_to=-1):
        return things.pose_of(
            np.linalg.inv(self._things.world(relative_to)) @ self._things.world(handle)
        )

    def setObjectPose(self, handle, pose, relative_to=-1):
        wanted, thing = (
            self._things.world(relative_to) @ things.matrix_of(pose),
            self._things[handle],
        )
        thing.matrix = np.linalg.inv(self._things.below(thing.parent)) @ wanted

    def resetDynamicObject(self, handle):
        assert handle - CONSTANTS["handleflag_model"] in self._things
        self._dynamics = None

    def createDummy(self, size):
        return self._add(Thing(DUMMY))

    def createPrimitiveShape(self, kind, size, options):
        return self._add(Thing(SHAPE, kind, size))

    def createShape(self, options, shading_angle, vertices, indices):
        assert len(vertices) % 3 == len(indices) % 3 == 0 and 3 * max(indices) < len(vertices)
        return self._add(Thing(SHAPE, "mesh", vertices, faces=indices))

    def getShapeBB(self, handle):
        return self._things[handle].size, [0, 0, 0, 0, 0, 0, 1]

    def setShapeColor(self, handle, name, component, colour):
        self._things[handle].colour = colour

    def setShapeMass(self, handle, mass):
        self._things[handle].mass = mass

    def setEngineFloatParam(self, parameter, handle, value):
        assert parameter == 6002
        self._things[handle].friction = value

    def getContactInfo(self, dynamic_pass, handle, index):
        pairs = self._dynamics.contacts if self._dynamics else []
        return (pairs[index] if index < len(pairs) else [], [], [], [])

    def createJoint(self, kind, mode, options):
        return self._add(Thing(JOINT, kind))

    def setJointInterval(self, handle, cyclic, interval):
        assert cyclic == (self._things[handle].kind == things.REVOLUTE)

    def setJointTargetForce(self, handle, force):
        self._things[handle].force = force

    def setJointTargetVelocity(self, handle, velocity):
        self._things[handle].velocity = velocity

    def getJointPosition(self, handle):
        joint = self._things[handle]
        return float(
            np.angle(np.exp(1j * joint.position))
            if joint.kind == things.REVOLUTE
            else joint.position
        )

    def setJointPosition(self, handle, position):
        self._things[handle].position = position

    def createTexture(self, file, options, size, scaling, shift, fixed, resolution):
        assert not file and max(resolution) <= 4096
        pixels = np.full((*resolution[::-1], 3), 255, np.uint8)
        handle = self._add(Thing(SHAPE, "decal" if options & 2 else "plane", size, pixels=pixels))
        return handle, handle + 1_000_000, resolution

    def writeTexture(self, texture, options, data):
        plane = self._things[texture - 1_000_000]
        if plane.kind == "plane":  # a texture with no file is clear, so a decal of it stays white
            plane.pixels = np.frombuffer(data, np.uint8).reshape(plane.pixels.shape)[::-1]

    def createVisionSensor(self, options, integers, floats):
        assert (len(integers), len(floats)) == (4, 11)
        pixels = np.zeros((integers[1], integers[0], 3), np.uint8)
        sensor = Thing(SENSOR, "sensor", floats, pixels=pixels, explicit=options & 1)
        sensor.numbers[things.PERSPECTIVE] = options >> 1 & 1
        return self._add(sensor)

    def getExplicitHandling(self, handle):
        return self._things[handle].explicit

    def setExplicitHandling(self, handle, flags):
        self._things[handle].explicit = flags

    def getVisionSensorRes(self, handle):
        return list(self._things[handle].pixels.shape[1::-1])

    def getObjectFloatParam(self, handle, parameter):
        assert parameter == 1004
        return self._things[handle].size[2]

    def handleVisionSensor(self, handle):
        sensor = self._things[handle]
        assert sensor.explicit, "object not tagged for explicit handling"
        if self._context_lost:
            os.abort()
        self._rendered += [handle] * (handle not in self._rendered[:2])
        if sensor.pixels.size > 3:
            self._picture = self._picture or Picture(self._things)
            sensor.pixels = self._picture.take(handle)

    def getVisionSensorImg(self, handle):
        return self._things[handle].pixels[::-1].tobytes(), self.getVisionSensorRes(handle)

    def _advance(self):
        if self._state == RUNNING:
            self._dynamics = self._dynamics or Dynamics(self._things)
            self._dynamics.step(self._period)
            self._time += self._period

    def _add(self, thing):
        self._things[handle := next(self._handles)] = thing
        self._picture = self._picture and self._picture.close()
        self._dynamics = None
        return handle
