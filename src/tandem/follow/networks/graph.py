"""Writing an ONNX graph as NumPy arithmetic, and running it with ONNX Runtime.

PyTorch's exporter would do the same, but a stored policy has to run on robots that have no
PyTorch, and to start quickly (`benchmarks/learner.py exporter`).
"""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8
"""Those of ONNX Runtime 1.13, so that an exported file runs on old ones too."""

Tensor = Any
"""A `Value`, a NumPy array, a number or PyTorch's tensor, which have no annotation in common."""

_OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.floor: "Floor",
    np.rint: "Round",
    np.exp: "Exp",
    np.log: "Log",
    np.arctan: "Atan",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
}
_serials = itertools.count()


class Value(NDArrayOperatorsMixin):
    """An array that a graph will compute. It takes NumPy's operators and a few of its functions,
    and has the methods of PyTorch's tensors that the networks use.

    Numbers and arrays that meet one become float32 constants.
    """

    def __init__(self, operator: str, inputs: Sequence["Value"] = (), **attributes: Any) -> None:
        self.operator = operator
        self.inputs = inputs
        self.attributes = attributes
        self.serial = next(_serials)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Tensor:
        known = method == "__call__" and ufunc in _OPERATORS
        if not (known and all(isinstance(x, Value | np.ndarray) or np.isscalar(x) for x in inputs)):
            return NotImplemented
        return op(_OPERATORS[ufunc], *inputs)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Tensor:
        return _FUNCTIONS[function](*inputs, **options)

    def __bool__(self) -> bool:
        raise TypeError("a graph has no branches; use np.where")

    def __getitem__(self, key: Any) -> Tensor:
        """By numbers, slices, None and one ellipsis; or along the first axis by a `Value`."""
        if isinstance(key, Value):
            return op("Gather", self, key)
        parts = list(key if isinstance(key, tuple) else [key])
        value = self
        split = parts.index(...) if ... in parts else len(parts)
        for step, side in (1, parts[:split]), (-1, parts[:split:-1]):
            axis = min(step, 0)
            for part in side:
                if isinstance(part, int):
                    value = op("Gather", value, whole(part), axis=axis)
                    continue
                if part is None:
                    value = op("Unsqueeze", value, whole([axis]))
                elif part != slice(None):
                    stride = part.step or 1
                    first, last = (0, 2**62) if stride > 0 else (-1, -(2**62))
                    start = first if part.start is None else part.start
                    stop = last if part.stop is None else part.stop
                    value = op("Slice", value, *(whole([n]) for n in (start, stop, axis, stride)))
                axis += step
        return value

    def astype(self, dtype: Any) -> Tensor:
        return op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, low: Any, high: Any) -> Tensor:
        return op("Min", op("Max", self, low), high)

    def reshape(self, *shape: int) -> Tensor:
        return op("Reshape", self, whole(shape))

    def permute(self, *axes: int) -> Tensor:
        return op("Transpose", self, perm=axes)

    def flatten(self, axis: Literal[1]) -> Tensor:
        return op("Flatten", self, axis=axis)

    def float(self) -> Tensor:
        return self.astype(np.float32)

    def detach(self) -> Tensor:
        return self

    def relu_(self) -> Tensor:
        return op("Relu", self)

    def tanh(self) -> Tensor:
        return op("Tanh", self)

    def sum(self, axis: int | tuple[int, ...], keepdims: bool = False) -> Tensor:
        return op("ReduceSum", self, whole(np.atleast_1d(axis)), keepdims=int(keepdims))

    def max(self, axis: int | tuple[int, ...]) -> Tensor:
        return op("ReduceMax", self, axes=np.atleast_1d(axis).tolist(), keepdims=0)

    def any(self, axis: int) -> Tensor:
        return self.float().max(axis) > 0

    def argmax(self, axis: int) -> Tensor:
        return op("ArgMax", self, axis=axis, keepdims=0)

    @property
    def indices(self) -> Tensor:
        """Those of the values that TopK has chosen."""
        return Value(_INDICES, [self])


_INDICES = "the second output of TopK"
_FUNCTIONS: dict[Any, Any] = {
    np.where: lambda *parts: op("Where", *parts),
    np.concatenate: lambda parts, axis=0: op("Concat", *parts, axis=axis),
    np.stack: lambda parts, axis=0: op(
        "Concat", *(op("Unsqueeze", part, whole([axis])) for part in parts), axis=axis
    ),
}


def op(operator: str, *inputs: Tensor, **attributes: Any) -> Tensor:
    """One of ONNX's operators, by its name."""
    values = [x if isinstance(x, Value) else _constant(np.asarray(x, np.float32)) for x in inputs]
    return Value(operator, values, **attributes)


def whole(numbers: Any) -> Tensor:
    """A constant of integers."""
    return _constant(np.asarray(numbers, np.int64))


def _constant(array: np.ndarray) -> Value:
    return Value("Constant", value=numpy_helper.from_array(array))


def given(name: str, shape: Sequence[int | None] | None, dtype: Any = np.float32) -> Tensor:
    """An input. A size that is None may be any."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return Value("", description=helper.make_tensor_value_info(name, kind, shape))


def model_of(outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
    """The graph that computes `outputs`. Its inputs are in the order in which they were made."""
    needed: dict[int, Value] = {}
    waiting = list(outputs.values())
    while waiting:
        if (value := waiting.pop()).serial not in needed:
            needed[value.serial] = value
            waiting += value.inputs
    names: dict[int, str] = {}
    constants: dict[bytes, str] = {}
    inputs, nodes = [], []
    for number, serial in enumerate(sorted(needed)):
        value = needed[serial]
        names[serial] = f"v{number}"
        taken = [names[one.serial] for one in value.inputs]
        if value.operator == "Constant":  # each is kept once
            contents = value.attributes["value"].SerializeToString()
            names[serial] = constants.setdefault(contents, names[serial])
            if names[serial] != f"v{number}":
                continue
        if not value.operator:
            inputs.append(value.attributes["description"])
            names[serial] = inputs[-1].name
        elif value.operator == _INDICES:
            names[serial] = f"{taken[0]}i"
        else:
            made = [names[serial], *[f"{names[serial]}i"] * (value.operator == "TopK")]
            nodes.append(helper.make_node(value.operator, taken, made, **value.attributes))
    nodes += [helper.make_node("Identity", [names[v.serial]], [n]) for n, v in outputs.items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_model(
        helper.make_graph(nodes, "tandem", inputs, results),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )


def session_for(model: onnx.ModelProto) -> Any:
    """It runs on the caller's thread."""
    # Otherwise ONNX Runtime reports to its maker, over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def compiled(*outputs: Tensor) -> Callable[..., list[np.ndarray]]:
    """A function from the graph's inputs to `outputs`."""
    results = {f"output{index}": output for index, output in enumerate(outputs)}
    model = model_of(results)
    session = session_for(model)
    names = [one.name for one in model.graph.input]
    return lambda *inputs: session.run(list(results), dict(zip(names, inputs, strict=True)))
