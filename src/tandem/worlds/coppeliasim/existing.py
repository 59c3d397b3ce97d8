"""Taking over a robot and a vision sensor that are already in the user's scene."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.errors import TandemError
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera
from tandem.worlds.coppeliasim.bodies import Wheeled
from tandem.worlds.coppeliasim.objects import SENSOR_AXES, Objects
from tandem.worlds.coppeliasim.session import ROOT, Session
from tandem.worlds.scene import Existing

# How far a sensor may be from the policy's camera.
MOUNT_TOLERANCE = 0.05
"""In the robot's radii."""
HEIGHT_TOLERANCE = 0.3
"""As a share of the camera's height."""
AIM_TOLERANCE = math.radians(3)
_TOP_LEVEL_ONLY = 2


def take_robot(session: Session, objects: Objects, names: Existing) -> Wheeled:
    """Its own scripts, which would drive it too, are off until the run ends."""
    sim = session.sim
    root = _find(session, "body", names.body)
    left = _find(session, "left", names.left, root, sim.object_joint_type)
    right = _find(session, "right", names.right, root, sim.object_joint_type)
    if sim.getObject(f"./{ROOT}", {"proxy": root, "noError": True}) >= 0:
        raise TandemError(
            f"body {names.body} is named twice; tell twins apart as /NAME[0] and /NAME[1]"
        )
    flags = sim.getModelProperty(root)
    pose = sim.getObjectPose(root)
    silenced = flags & ~sim.modelproperty_not_model | sim.modelproperty_scripts_inactive
    session.change("setModelProperty", root, flags, silenced)
    session.change("setObjectPose", root, pose, pose)
    try:
        return Wheeled(objects, root, left, right)
    except TandemError as error:
        raise TandemError(f"{names.body} in {session.name}: {error}") from error


def take_sensor(
    session: Session, body: Wheeled, name: str, wanted: Camera, radius: float
) -> tuple[int, Calibration]:
    """It must sit as the `wanted` camera does. Its lens is its own."""
    sim = session.sim
    sensor = _find(session, "camera", name, body.root, sim.object_visionsensor_type)
    pose = sim.getObjectPose(sensor, body.frame)
    axes = Rotation.from_quat(pose[3:]).as_matrix() @ SENSOR_AXES
    askew = Rotation.from_matrix(wanted.axes.T @ axes).magnitude()
    orthographic = not sim.getObjectInt32Param(sensor, sim.visionintparam_perspective_operation)
    tolerances = [MOUNT_TOLERANCE * radius] * 2 + [HEIGHT_TOLERANCE * wanted.mount_height]
    if (
        orthographic
        or askew > AIM_TOLERANCE
        or (np.abs(pose[:3] - wanted.position) > tolerances).any()
    ):
        ahead, left, up = pose[:3]
        raise TandemError(
            f"the sensor {name} in {session.name} is {'not a perspective one, ' * orthographic}"
            f"{ahead:.3f} m ahead, {left:.3f} m left and {up:.3f} m up, and "
            f"{math.degrees(askew):.0f} degrees askew from the policy's camera ({wanted}); move "
            "it, train for it, or leave `camera` out and Tandem adds one"
        )
    session.change("setExplicitHandling", sensor, sim.getExplicitHandling(sensor), 1)
    width, height = sim.getVisionSensorRes(sensor)
    angle = sim.getObjectFloatParam(sensor, sim.visionfloatparam_perspective_angle)
    focal = max(width, height) / 2 / math.tan(angle / 2)
    return sensor, Calibration.pinhole(width, height, focal)


def _find(session: Session, key: str, name: str, within: int = -1, kind: int | None = None) -> int:
    """A name that does not begin with a slash is looked for `within` another object."""
    sim = session.sim
    anywhere = name.startswith("/") or within < 0
    path = f"/{name.lstrip('/')}" if anywhere else f"./{name.removeprefix('./')}"
    found = sim.getObject(path, {"noError": True} | ({} if anywhere else {"proxy": within}))
    if found < 0 or kind not in (None, sim.getObjectType(found)):
        tree = sim.handle_scene if within < 0 else within
        options = _TOP_LEVEL_ONLY * (within < 0)
        listed = sim.getObjectsInTree(tree, sim.handle_all if kind is None else kind, options)
        names = ", ".join(map(sim.getObjectAlias, listed[:20])) or "there is none of that kind"
        raise TandemError(
            f"{key} is '{name}', which {session.name} does not have; use one of: {names}"
        )
    return found
