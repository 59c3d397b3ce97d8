"""The file: what goes in and comes out, and the user's own camera in front of sight."""

from importlib import metadata

import numpy as np
import onnx
from onnx import TensorProto, helper

from tandem.errors import TandemError
from tandem.follow.export.sight import leader_in
from tandem.follow.export.views import Filter, sampled
from tandem.follow.fit import rectifier_for, training_command
from tandem.follow.networks.graph import Tensor, given, model_of, op
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.util import files
from tandem.vision.calibration import Calibration

PRODUCER = "tandem follow export"
KIND = files.Kind.showing("a policy that Tandem exported", rb"\A.{4}" + PRODUCER.encode())
VERSION = 2
"""Of its inputs and outputs."""


def exported(policy: Policy, lens: Calibration | None = None) -> onnx.ModelProto:
    """It takes images of the camera that `lens` describes, or else of the policy's own."""
    task = policy.task
    if not (sight := policy.sight):
        raise TandemError(
            f"{policy.path} is one network from frames to commands, as `paper` makes, and has no "
            f"sight to export; run it with tandem.Follower, or use `{training_command(task)}`"
        )
    lens = lens or Calibration.of(task.camera)
    if sight.shape.input.colour:
        image = given("frame", (*lens.size[::-1], 3), np.uint8).float().permute(2, 0, 1)
    else:
        image = given("frame", lens.size[::-1], np.uint8).float()[None]
    frame = _rectified(task, lens, image)
    model = model_of(leader_in(frame, sight, task, policy.header.distance_scale))
    for output in model.graph.output:
        kind = TensorProto.BOOL if output.name == "seen" else TensorProto.FLOAT
        output.type.CopyFrom(helper.make_tensor_type_proto(kind, []))
    model.producer_name = PRODUCER
    model.producer_version = metadata.version("tandem-robotics")
    model.model_version = VERSION
    about = {
        "period": task.period,
        "gap": task.formation.gap,
        "angle_deg": task.formation.angle_deg,
        "robot": task.robot.name,
        "leader": task.leader_robot.name,
        "camera": task.camera,
        "trained_by": policy.header.command,
    }
    helper.set_model_props(model, {key: str(value) for key, value in about.items()})
    return model


def _rectified(task: Task, lens: Calibration, image: Tensor) -> Tensor:
    rectifier = rectifier_for(task, lens)
    if rectifier.already_ideal:
        return image
    places = op("Identity", rectifier.map[None])
    fine = np.rint(sampled(image, (lens.image_height, lens.image_width), places))
    rows, columns, _ = rectifier.map.shape
    return np.rint(Filter.shrinking((rows, columns), rows // task.camera.height)(fine))
