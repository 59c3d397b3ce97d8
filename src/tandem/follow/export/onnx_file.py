"""The file: what goes in and comes out, and the user's own camera in front of the follower."""

from importlib import metadata

import numpy as np
import onnx
from onnx import TensorProto, helper

from tandem.follow.export import pilot
from tandem.follow.export.parts import Memory, shrink
from tandem.follow.export.views import sampled
from tandem.follow.fit import rectifier_for
from tandem.follow.inference.graph import Tensor, given, model_of, op
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.util import files
from tandem.vision.calibration import Calibration

PRODUCER = "tandem follow export"
KIND = files.Kind.showing("a policy that Tandem exported", rb"\A.{4}" + PRODUCER.encode())
VERSION = 1
"""Of its inputs and outputs."""


def exported(policy: Policy, lens: Calibration | None = None) -> onnx.ModelProto:
    """It takes images of the camera that `lens` describes, or else of the policy's own."""
    task = policy.task
    lens = lens or Calibration.of(task.camera)
    frame, memory = given("frame", (lens.image_height, lens.image_width), np.uint8), Memory()
    outputs = pilot.step(policy, _rectified(task, lens, frame.astype(np.float32)), memory)
    model = model_of(outputs | {"next_memory": memory.next})
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = memory.size
    shapes = {"command": [3], "next_memory": [memory.size]}
    for output in model.graph.output:
        kind = TensorProto.BOOL if output.name == "seen" else TensorProto.FLOAT
        output.type.CopyFrom(helper.make_tensor_type_proto(kind, shapes.get(output.name, [])))
    model.producer_name, model.producer_version = PRODUCER, metadata.version("tandem-robotics")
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
    fine = sampled(
        image, (lens.image_height, lens.image_width), op("Identity", rectifier.map[None])
    )
    mean = shrink(rectifier.map.shape[:2], len(rectifier.map) // task.camera.height)
    return np.rint(mean(np.rint(fine)))
