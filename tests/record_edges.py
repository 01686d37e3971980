"""Writes data/edges/: tiny models at the edges of their ops, with what the framework makes of them.

In each archive, `CASE/model` is a file's bytes and `CASE/inN` are its inputs. `CASE/outN` are the
results, or else the framework raised, and `CASE/error` is a part of hlolift's message. A graph's
`CASE/feeds` and `CASE/fetches` name its tensors. Needs tensorflow and ai-edge-litert.
"""

import os

# Its own kernels are the ones that TensorFlow has on every processor.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy import inf, nan
from record_tflite import F32, I32, Graph, Type
from tensorflow.python.ops import gen_training_ops

FOLDER = Path(__file__).parent / "data" / "edges"
RANDOM = np.random.default_rng(0)
raw, v1 = tf.raw_ops, tf.compat.v1


def floats(*values: object) -> np.ndarray:
    return np.array(values, np.float32)


def ints(*values: object) -> np.ndarray:
    return np.array(values, np.int32)


def scalar(value: float) -> np.ndarray:
    return np.array(value, np.float32)


def index(value: int) -> np.ndarray:
    return np.array(value, np.int32)


def counting(*shape: int) -> np.ndarray:
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


@dataclass
class Archive:
    tensors: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def add(
        self,
        name: str,
        run: Callable[[], Sequence[Any]],
        inputs: Sequence[np.ndarray],
        error: str,
        **texts: bytes,
    ) -> None:
        self.counts[name] = self.counts.get(name, 0) + 1
        name = f"{name}_{self.counts[name]}"
        try:
            results, raised = run(), None
        except (tf.errors.OpError, RuntimeError) as caught:
            results, raised = [], caught
        assert (raised is not None) == bool(error), (name, raised or results)
        for kind, tensors in ("in", inputs), ("out", [] if error else results):
            self.tensors |= {f"{name}/{kind}{i}": np.asarray(x) for i, x in enumerate(tensors)}
        texts |= {"error": error.encode()} if error else {}
        self.tensors |= {f"{name}/{key}": np.frombuffer(x, np.uint8) for key, x in texts.items()}


GRAPHS, LITE = Archive(), Archive()


def graph(name: str, body: Callable[..., Any], *inputs: np.ndarray, error: str = "") -> None:
    """A function that is traced with its sizes left open."""
    specs = [tf.TensorSpec([None] * x.ndim, x.dtype) for x in inputs]
    traced = tf.function(body, autograph=False).get_concrete_function(*specs)
    feeds, fetches = (" ".join(x.name for x in xs) for xs in (traced.inputs, traced.outputs))
    GRAPHS.add(
        name,
        lambda: tf.nest.flatten(traced(*map(tf.constant, inputs))),
        inputs,
        error,
        model=traced.graph.as_graph_def().SerializeToString(),
        feeds=feeds.encode(),
        fetches=fetches.encode(),
    )


def op(name: str, error: str = "", /, **arguments: object) -> None:
    """One op. Arrays are inputs, and the other arguments are constants or attributes."""
    arrays = {key: x for key, x in arguments.items() if isinstance(x, np.ndarray)}

    def body(*inputs: tf.Tensor) -> object:
        return getattr(raw, name)(**arguments | dict(zip(arrays, inputs, strict=True)))

    graph(name, body, *arrays.values(), error=error)


def dataflow(name: str, body: Callable[..., Any], *inputs: np.ndarray, error: str = "") -> None:
    """A graph with the control flow of TensorFlow 1."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as built, v1.Session() as session:
        feeds = [v1.placeholder(x.dtype, [None] * x.ndim) for x in inputs]
        fetch = body(*feeds)
        GRAPHS.add(
            name,
            lambda: [session.run(fetch, dict(zip(feeds, inputs, strict=True)))],
            inputs,
            error,
            model=built.as_graph_def().SerializeToString(),
            feeds=" ".join(x.name for x in feeds).encode(),
            fetches=fetch.name.encode(),
        )
    v1.enable_control_flow_v2()


def lite_model(name: str, model: bytes, inputs: Sequence[np.ndarray], error: str) -> None:
    def run() -> Sequence[np.ndarray]:
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        for detail, x in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]

    LITE.add(name, run, inputs, error, model=model)


def lite(
    name: str,
    operands: Sequence[Any],
    results: Type | Sequence[Type] = F32,
    options: str = "",
    error: str = "",
    **fields: object,
) -> None:
    """One op. An array is an input, as is a pair of one and its type. A list is a constant."""
    g, inputs, numbers = Graph(), [], []
    for operand in operands:
        if isinstance(operand, list | int):
            numbers.append(g.constant(operand, F32 if np.array(operand).dtype == float else I32))
            continue
        x, ty = operand if isinstance(operand, tuple) else (operand, Type(operand.dtype.name))
        inputs.append(x)
        numbers.append(g.input(x.shape, ty))
    g.op(name, numbers, results, options, **fields)
    lite_model(name, g.packed(), inputs, error)


def converted(name: str, body: Callable[..., Any], *inputs: np.ndarray, error: str = "") -> None:
    """A function of one input and one result, through the converter."""
    traced = tf.function(body).get_concrete_function(*map(tf.constant, inputs))
    model = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module()).convert()
    lite_model(name, bytes(model), inputs, error)


def values() -> None:
    for name in "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad":
        op(name, y=floats(0, inf, nan, 2, 0), dy=floats(0, 0, 0, 3, 1))
    op("Cast", x=np.array([1j, 1, 0], np.complex64), DstT=tf.bool)
    graph("Sign", lambda x: 1 / tf.sign(x), floats(-0.0, 0, -3, nan))
    for k in 1, 2, 5:
        zeros = floats(-0.0, 0, -1, -0.0, 0)
        graph("TopK", lambda x, k=k: [1 / (top := tf.math.top_k(x, k))[0], top[1]], zeros)
    for name in "LowerBound", "UpperBound":
        op(name, sorted_inputs=floats([0, 1, 2]), values=floats([nan, -0.0, 2]))
    op("Bucketize", input=floats(nan, -0.0, 7), boundaries=[0.0, 5.0])
    for start, limit, step in (0, 2**60 + 1, 2**59), (2**62, -(2**62) - 1, -(2**61)), (3, 3, -1):
        graph("Range", partial(tf.range, start, limit, step, tf.int64))
    for name in "InplaceUpdate", "InplaceAdd", "InplaceSub":
        op(name, x=counting(3), i=ints(-1, 4), v=floats(10, 20))
    pixels = floats([[-1, -0.5, -0.2], [-1, 0.5, 0.2], [0, -1, -2], [3, 3, 3]])
    op("AdjustHue", images=pixels, delta=-0.3)
    op("AdjustSaturation", images=pixels, scale=0.5)
    op("ResizeBilinear", images=floats(1, inf, 2).reshape(1, 1, 3, 1), size=[1, 3])
    special = floats(-1, 0, -0.0, inf, -inf, -2.5, nan, 1)
    for name in "Digamma", "Lgamma", "Erfinv", "Ndtri", "BesselI0e", "BesselI1e", "Softplus":
        op(name, **{"features" if name == "Softplus" else "x": special})
    op("Polygamma", a=floats(0, 0, 1, 1.5, -1, 2, 1), x=floats(1, 0, 0, 1, 1, -1, -0.5))
    op("Zeta", x=floats(1, 0.5, 2, 2.5, 3, 2, 2), q=floats(1, 1, 0, -1.5, -1, -1.5, inf))
    for name in "Igamma", "Igammac", "IgammaGradA":
        op(name, a=floats(0, 1, -1, 1, 0, -1), x=floats(1, 0, 1, -1, 0, 0))
    op("Igamma", a=floats(inf, 1), x=floats(1, inf))
    op("RandomGammaGrad", alpha=floats(0, 1, -1), sample=floats(0, 0, 0))
    op("SeluGrad", gradients=floats(1, 1, 1), outputs=floats(nan, 0, -1))
    ties = (counting(255) - np.float32(0.5)) / np.float32(255)
    op("FakeQuantWithMinMaxVars", inputs=ties, min=scalar(0), max=scalar(1))
    op("FakeQuantWithMinMaxArgs", inputs=ties, min=0.0, max=1.0)
    op(
        "Betainc",
        a=floats(0, 1, 1, 1, 1, 0),
        b=floats(1, 0, 1, 1, 1, 0),
        x=floats(0.5, 0.5, 2, 0, 1, 0.5),
    )
    for name in "FloorMod", "FloorDiv", "Xdivy", "Xlogy", "DivNoNan", "MulNoNan":
        op(name, x=floats(1, -1, inf, 0, nan, 5), y=floats(inf, inf, 0, nan, 0, -5))


def pooling() -> None:
    row = floats(nan, 1, 2, 1, nan, 2, 1, 2, nan, -inf, -inf, -inf, 4, 4, 4).reshape(1, 1, -1, 1)
    window: dict[str, Any] = {"ksize": [1, 1, 3, 1], "strides": [1, 1, 3, 1], "padding": "VALID"}
    op("MaxPoolWithArgmax", input=row, **window)
    op(
        "MaxPoolGrad",
        orig_input=row,
        orig_output=counting(1, 1, 5, 1),
        grad=counting(1, 1, 5, 1),
        **window,
    )

    def gradient(pool: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = pool(x)
        weights = tf.reshape(tf.range(tf.size(y), dtype=tf.float32) + 1, tf.shape(y))
        return tape.gradient(y, x, weights)

    cube = RANDOM.integers(0, 3, (2, 4, 5, 6, 2)).astype(np.float32)
    for sizes, strides, padding in (2, 2, "VALID"), ([3, 2, 3], [1, 3, 2], "SAME"), (3, 2, "VALID"):
        pool = partial(tf.nn.max_pool3d, ksize=sizes, strides=strides, padding=padding)
        graph("MaxPool3DGrad", partial(gradient, pool), cube)
    graph("MaxPool3DGrad", partial(gradient, pool), cube * np.float32(7e-6))
    for has_batch in False, True:
        window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
        pool = partial(tf.nn.max_pool_with_argmax, include_batch_in_index=has_batch, **window)
        graph("MaxPoolGradWithArgmax", partial(gradient, lambda x, f=pool: f(x)[0]), cube[:, 0])


def matrices() -> None:
    for element, power in ("float32", 30), ("float64", 200), ("complex64", 30):
        scales = 10.0 ** np.array([power, power, -power, -power])
        op("MatrixDeterminant", input=np.diag(scales * [1, -2, 3, 4])[::-1].astype(element))
    op("MatrixDeterminant", input=floats([[1, 1], [1, 1]], [[1, 2], [3, 4]]))
    singular = "not invertible"
    for element in "float32", "float64", "complex64":
        op("MatrixInverse", singular, input=np.array([np.eye(2), [[3, 6], [1, 2]]], element))
    op("MatrixInverse", singular, input=counting(3, 3))
    op("MatrixInverse", singular, input=floats([nan, 0], [2, 1]))
    op("MatrixInverse", input=floats([1e-20, 0], [0, 1e20]))
    op("MatrixInverse", input=floats([1, 1], [1, 1 + 2**-23]))
    op("MatrixSolve", singular, matrix=floats([0, 0], [0, 1]), rhs=counting(2, 1))
    op("MatrixSolve", matrix=floats([1, 1], [1, 1]), rhs=counting(2, 0))
    op("Lu", singular, input=floats([1, 2], [2, 4]))
    # Above the diagonal, TensorFlow leaves a failed factor uninitialized.
    indefinite = floats([[1, 2], [2, 1]], [[1, 1], [1, 1]], [[4, 9], [2, 2]])
    graph("Cholesky", lambda a: tf.linalg.band_part(tf.linalg.cholesky(a), -1, 0), indefinite)
    op("SelfAdjointEigV2", "NaN", input=floats([1, 0], [nan, 1]))
    graph("SelfAdjointEigV2", tf.linalg.eigvalsh, floats([1, nan], [2, 1]))
    bands = floats([1, 0], [1, 1], [0, 1])
    op("TridiagonalSolve", diagonals=bands, rhs=counting(2, 1))
    op("TridiagonalSolve", diagonals=bands, rhs=counting(2, 1), perturb_singular=True)
    ends = {"superdiag": floats([1, nan]), "subdiag": floats([inf, 1])}
    op("TridiagonalMatMul", maindiag=floats([1, 1]), rhs=counting(2, 2), **ends)
    op("MatrixBandPart", input=counting(2, 3), num_lower=index(2), num_upper=index(3))
    op("MatrixBandPart", "3 diagonals", input=counting(2, 3), num_lower=index(3), num_upper=0)
    op("MatrixBandPart", "4 diagonals", input=counting(2, 3), num_lower=0, num_upper=index(4))


def outside(value: int, size: int) -> str:
    return f"{value} is outside the range [0, {size})"


def indices() -> None:
    x, ignored = counting(3, 2), {"bad_indices_policy": "IGNORE"}
    for bad in -1, 3:
        message, at = outside(bad, 3), ints(0, bad)
        op("GatherV2", message, params=x, indices=at, axis=0)
        op("Gather", message, params=x, indices=at.astype(np.int64))
        op("GatherV2", message, params=counting(2, 3), indices=at, axis=1, batch_dims=1)
        op("GatherNd", message, params=x, indices=ints([0, 1], [bad, 0]))
        op("GatherNd", params=x, indices=at[:, None], **ignored)
        op("ScatterNd", message, indices=at[:, None], updates=x[:2], shape=[3, 2])
        op("ScatterNd", indices=at[:, None], updates=x[:2], shape=[3, 2], **ignored)
        op("InvertPermutation", message, x=ints(0, bad, 1))
        op("SparseSoftmaxCrossEntropyWithLogits", message, features=counting(2, 3), labels=at)
        op("OneHot", indices=at, depth=3, on_value=1.0, off_value=0.0)
        op("InTopKV2", predictions=counting(2, 3), targets=at, k=3)
    op("GatherNd", outside(2, 2), params=x, indices=ints([0, 2]))
    op("GatherV2", params=counting(3, 0), indices=ints(5), axis=0)
    for kind in "Update", "Add", "Sub", "Min", "Max":
        operands = {"tensor": x, "indices": ints([0], [3]), "updates": -x[:2]}
        op(f"TensorScatter{kind}", outside(3, 3), **operands)
        op(f"TensorScatter{kind}", **operands, **ignored)
    op("InvertPermutation", "lacks 1", x=ints(0, 2, 0))
    for at, error in ((-1, 2), ""), ((0, 3), outside(3, 3)):
        op("UnsortedSegmentSum", error, data=floats(1, 2), segment_ids=ints(*at), num_segments=3)
    for at, error in ((1, 7), ""), ((1, -2), "-2 is negative"):
        op("Bincount", error, arr=ints(*at), size=3, weights=floats())
        op("DenseBincount", error, input=ints(at), size=3, weights=floats())
    dense: dict[str, Any] = {"output_shape": [3, 2], "sparse_values": 5.0, "default_value": 0.0}
    for second, error in (
        ((1, 1), ""),
        ((1, 0), "order"),
        ((0, 1), "order"),
        ((1, 2), outside(2, 2)),
    ):
        op("SparseToDense", error, sparse_indices=ints([1, 0], second), **dense)
    op("SparseToDense", sparse_indices=ints([1, 0], [0, 1]), validate_indices=False, **dense)
    for at, error in (5, ""), (6, outside(6, 6)), (-1, outside(-1, 6)):
        op("UnravelIndex", error, indices=ints(at), dims=ints(2, 3))
    op("UnravelIndex", "-2 is not positive", indices=ints(1), dims=ints(-2, -3))
    for length, error in (2, ""), (3, outside(3, 3)), (-1, outside(-1, 3)):
        op("ReverseSequence", error, input=x, seq_lengths=ints(0, length, 1), seq_dim=1)


def arguments() -> None:
    for name in "Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod":
        op(name, "division by zero", x=ints(1, 2), y=ints(1, 0))
    op("Div", x=ints(), y=ints(0))
    op("Div", x=floats(1), y=floats(0))
    op("Pow", "negative power -1", x=ints(1, 2), y=ints(0, -1))
    op("Pow", x=ints(0, 2), y=ints(0, 3))
    op("Sum", "twice", input=counting(2, 2), axis=[0, -2])
    graph("AddN", lambda x, y: tf.add_n([x, y]), floats(1), floats(1, 2), error="shape")
    op("Select", "shape", condition=np.array([[True, False]]), x=counting(2, 2), y=counting(2, 2))
    limits: dict[str, Any] = {"shape": [1], "minval": index(1), "maxval": index(1)}
    op("RandomUniformInt", "is empty", **limits)
    op("StatelessRandomUniformInt", "is empty", seed=[1, 2], **limits)
    boxes = {"boxes": floats([0, 0, 1, 1]), "scores": floats(1), "pad_to_max_output_size": True}
    limits = {"max_output_size": 1, "iou_threshold": scalar(2), "score_threshold": 0.0}
    op("NonMaxSuppressionV4", "[0, 1]", **boxes, **limits)
    ends = {"input_min": scalar(2), "input_max": 1.0}
    op("QuantizeAndDequantizeV2", "is above", input=floats(1), range_given=True, **ends)
    op("QuantizeAndDequantizeV2", input=floats(1), **ends)

    def dequantize(scale: tf.Tensor) -> tf.Tensor:
        levels = {"quantization_min_val": -128, "quantization_max_val": 127, "Tout": tf.float32}
        stored = tf.bitcast(np.int8([1]), tf.qint8)
        return raw.UniformDequantize(input=stored, scales=scale, zero_points=0, **levels)

    graph("UniformDequantize", dequantize, scalar(-1), error="not positive")


def assertions() -> None:
    def guarded(x: tf.Tensor) -> tf.Tensor:
        tf.debugging.assert_less(tf.reduce_sum(x), 4.0, message="too {heavy}")
        return x + 1

    def counted(n: tf.Tensor) -> tf.Tensor:
        tf.Assert(n < 3, ["found", n, ["or", "so"]])
        return n + 1

    def controlled(x: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([tf.Assert(x[0] > 1, ["too light", x])]):
            return x + 1

    def looping(n: tf.Tensor) -> tf.Tensor:
        def step(i: tf.Tensor) -> list[tf.Tensor]:
            with tf.control_dependencies([tf.Assert(i < 3, ["step", i])]):
                return [i + 1]

        return tf.nest.flatten(tf.while_loop(lambda i: i < n, step, [0]))[0]

    graph("Assert", guarded, floats(1, 2))
    graph("Assert", guarded, floats(2, 3), error="[too {heavy}]")
    graph("Assert", counted, index(7), error="assertion failed: [found] [7] [or so]")
    graph("Assert", lambda n: [tf.function(counted)(n), n][1], index(7), error="[found] [7]")
    graph("Assert", tf.function(counted, jit_compile=True), index(7))
    for record in graph, dataflow:
        record("Assert", controlled, floats(2, 3))
        record("Assert", controlled, floats(1, 3), error="[too light]")
        record("Assert", looping, index(3))
        record("Assert", looping, index(4), error="[step] [3]")
    for name in "CheckNumerics", "CheckNumericsV2":
        op(name, tensor=floats(1, 3e38), message="loss")
        op(name, "loss: the tensor has NaN", tensor=floats(1, nan), message="loss")
    op("CheckNumerics", "infinite", tensor=floats(1, -inf), message="loss")
    unused = lambda x: [tf.debugging.check_numerics(x, "unused"), x][1]  # noqa: E731
    graph("CheckNumerics", unused, floats(nan), error="unused")


def pruning() -> None:
    @tf.function
    def pair(x: tf.Tensor, i: tf.Tensor) -> list[tf.Tensor]:
        return [x + 1, tf.gather(x, i)]

    x, bad = counting(3), index(5)
    graph("pruned", lambda x, i: pair(x, i)[0], x, bad)
    graph("pruned", lambda x, i: pair(x, i)[1], x, bad, error=outside(5, 3))
    graph("pruned", lambda x, i: tf.function(pair)(x, i)[0], x, bad)
    graph("pruned", lambda x, i: tf.cond(i < 3, lambda: x[i], lambda: x[0]), x, bad)
    graph("pruned", lambda x, i: tf.cond(i > 3, lambda: x[i], lambda: x[0]), x, bad, error="5")
    graph("pruned", lambda x, i: tf.cond(i < 3, lambda: tf.gather(x, 7), lambda: x[0]), x, bad)
    graph("compiled", tf.function(lambda x, i: pair(x, i)[1], jit_compile=True), x, bad)


def state() -> None:
    def updated(name: str, x: tf.Tensor, at: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
        handle = raw.VarHandleOp(dtype=x.dtype, shape=None, shared_name=f"{name}{x.dtype.name}")
        raw.AssignVariableOp(resource=handle, value=x)
        if name == "ResourceGather":
            return raw.ResourceGather(resource=handle, indices=at, dtype=x.dtype)
        if "Nd" in name:
            getattr(raw, name)(ref=handle, indices=at[:, None], updates=updates)
        else:
            getattr(raw, name)(resource=handle, indices=at, updates=updates)
        return raw.ReadVariableOp(resource=handle, dtype=x.dtype)

    x = counting(3)
    for kind in "Gather", "ScatterAdd", "ScatterUpdate", "ScatterNdSub":
        body = partial(updated, f"Resource{kind}")
        graph(f"Resource{kind}", body, x, ints(2), floats(9))
        graph(f"Resource{kind}", body, x, ints(3), floats(9), error=outside(3, 3))
    body = partial(updated, "ResourceScatterDiv")
    graph("ResourceScatterDiv", body, x, ints(0), floats(0), error="division by zero")

    def trained(name: str, slots: int, *numbers: tf.Tensor) -> tf.Tensor:
        handles = [
            raw.VarHandleOp(dtype=tf.float32, shape=[], shared_name=f"slot{i}")
            for i in range(slots)
        ]
        for handle in handles:
            raw.AssignVariableOp(resource=handle, value=1.0)
        getattr(gen_training_ops, name)(*handles, *numbers)
        return raw.ReadVariableOp(resource=handles[0], dtype=tf.float32)

    for name, slots, numbers, error in [
        ("ftrl", 3, (1, 0.1, -1, 0, 0.5), ""),
        ("proximal_adagrad", 2, (0, 0, 0, 1), "rate"),
        ("proximal_adagrad", 2, (0.1, 0, -1, 1), "regularization"),
    ]:
        body = partial(trained, f"resource_apply_{name}", slots)
        graph(name, body, *map(scalar, numbers), error=error)

    def drawn(high: tf.Tensor) -> tf.Tensor:
        handle = raw.VarHandleOp(dtype=tf.int64, shape=[3], shared_name="generator")
        raw.AssignVariableOp(resource=handle, value=np.int64([1, 2, 3]))
        return raw.StatefulUniformInt(
            resource=handle, algorithm=1, shape=[2], minval=1, maxval=high
        )

    graph("StatefulUniformInt", drawn, np.array(1, np.int64), error="is empty")

    def items(x: tf.Tensor) -> tf.TensorArray:
        return tf.TensorArray(tf.float32, 3, element_shape=[]).unstack(x)

    for record in graph, dataflow:
        for at in 2, 3, -1:
            error = "" if at == 2 else outside(at, 3)
            record("list_read", lambda x, i: items(x).read(i), x, index(at), error=error)
            record("list_gather", lambda x, i: items(x).gather(i), x, ints(0, at), error=error)
    graph("list_write", lambda x, i: items(x).write(i, 7.0).stack(), x, index(3), error="3 is out")

    def scattered(x: tf.Tensor, at: tf.Tensor) -> tf.Tensor:
        return tf.TensorArray(tf.float32, 3, element_shape=[]).scatter(at, x).stack()

    dataflow("list_scatter", scattered, x, ints(0, 3, 1), error=outside(3, 3))

    def grown(x: tf.Tensor, at: tf.Tensor) -> tf.Tensor:
        """The loop is lowered more than once, and its length is worked out from its counter."""
        empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
        step = lambda i, items: (i + 1, items.write(i, x[at[i]]))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 3, step, [0, empty])[1].stack()

    graph("list_growth", grown, x, ints(2, 0, 1))
    graph("list_growth", grown, x, ints(2, 0, 4), error="index 4")

    def stack(pushes: int, pops: int, x: tf.Tensor) -> tf.Tensor:
        kind = {"element_shape": ints(), "element_dtype": tf.float32}
        handle = raw.EmptyTensorList(max_num_elements=2, **kind)
        for _ in range(pushes):
            handle = raw.TensorListPushBack(input_handle=handle, tensor=x[0])
        for _ in range(pops):
            handle, _ = raw.TensorListPopBack(input_handle=handle, **kind)
        return raw.TensorListStack(input_handle=handle, num_elements=1, **kind)

    for pushes, pops, error in (2, 1, ""), (3, 2, "full"), (1, 2, "empty"), (2, 0, "found 2"):
        graph("list_stack", partial(stack, pushes, pops), x, error=error)


def windows() -> None:
    x = counting(8, 2)
    for start in 0, 5, -8, -4, 6, -2, -9:
        graph("window", lambda x, i: x[i : i + 3], x, index(start))
    for start in 1, 3:
        graph("window", lambda x, i: x[i : 6 + i : 2, 1], x, index(start))
    graph("window", lambda x, i: x[i : i + 6 : 3], x, index(-9))
    for start in 7, 5, -1:
        graph("window", lambda x, i: x[i : i - 5 : -2], x, index(start))
    graph("window", lambda x, i: x[2 * i - 1 : (i + 1) * 2, None, ::-1], x, index(2))
    graph("window", lambda x, i: x[i[0] : i[0] + 2, i[1] : (i + 1)[1]], x, ints(3, 1))
    graph("window", lambda x, i: x[-i - 2 : -i], x, np.array(3))
    graph("window", lambda x, i: x[i:i], x, index(3))
    graph("window", lambda x, i: tf.strided_slice(x, i, i + ints(3, 1)), x, ints(4, 1))
    graph("window", lambda x, i: tf.slice(x, [i, 0], [(i + 2) - i, -1]), x, index(6))
    graph("window", lambda x, i: tf.gather(x, tf.range(i, i + 5, 2)), x, index(2))
    graph("window", lambda x, i: x[i : 2 * i], x, index(2))
    graph("window", lambda x, i: x[i : i - 1], x, index(0))

    def gradient(x: tf.Tensor, i: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x[i : i + 4 : 2] ** 2 + tf.slice(x, [i + 5, 0], [2, 2])
        return tape.gradient(y, x)

    def update(x: tf.Tensor, i: tf.Tensor) -> tf.Tensor:
        bounds = {"begin": [i], "end": [i - 3], "strides": [-2]}
        return raw.TensorStridedSliceUpdate(input=x, value=-x[:2], **bounds)

    graph("window_gradient", gradient, x, index(1))
    for at, error in (2, ""), (4, "-1 is negative"):
        graph(
            "Pad",
            lambda x, i: tf.pad(x, [[i, 3 - i], [1, 0]], constant_values=7),
            x,
            index(at),
            error=error,
        )
    graph("window_update", update, x, index(5))
    for start, error in (6, ""), (7, "outside"), (-1, "outside"):
        graph("Slice", lambda x, i: tf.slice(x, [i, 0], [2, 1]), x, index(start), error=error)
    for at, error in (-8, ""), (7, ""), (8, "index 8"), (-9, "index -9"):
        graph("index", lambda x, i: x[i], x, index(at), error=error)


def constant_sizes() -> None:
    x, labels = counting(4, 2), [3, 1, 3, 0]
    graph("Where", lambda x: tf.where(floats([nan, -0.0], [0, 2])), x)
    graph("Where", lambda x: tf.where(tf.shape(x) > 9), x)
    graph("boolean_mask", lambda x: tf.boolean_mask(x, tf.range(tf.shape(x)[0]) % 2 > 0), x)
    graph("repeat", lambda x: tf.repeat(x, [0, 2, 1, 3], axis=0), x)
    graph("repeat", lambda x: tf.repeat(x, tf.shape(x), axis=1), x)
    graph("Unique", lambda x: tf.unique(floats(nan, 0, -0.0, nan, 1), tf.int64), x)
    graph("Unique", lambda x: tf.function(lambda: tf.unique_with_counts(labels))(), x)
    for axis in [0], [-1]:
        op("UniqueWithCountsV2", x=[[1, 1, 2], [0, 0, 2], [1, 1, 2]], axis=axis)
    for kind in "Sum", "Prod", "Min", "Max", "Mean":
        op(f"Segment{kind}", data=floats(-1, -2, -inf, 4), segment_ids=[1, 1, 3, 4])
    op("SegmentMean", data=ints(-1, -2, 4), segment_ids=[0, 0, 1])
    graph("SegmentSum", lambda x: tf.math.segment_sum(x, tf.shape(x)), x[:2, :1], error="ascend")
    for kind in "Sum", "Mean", "SqrtN":
        segments = {"data": x, "indices": ints(0, 3, 1), "segment_ids": [0, 0, 2]}
        op(f"SparseSegment{kind}", **segments)
        op(f"SparseSegment{kind}WithNumSegments", num_segments=4, **segments)
    op("SparseSegmentSum", outside(4, 4), data=x, indices=ints(4), segment_ids=[0])
    op("DynamicPartition", data=x, partitions=labels, num_partitions=5)
    op("DynamicPartition", data=x, partitions=1, num_partitions=2)
    op("DynamicPartition", outside(3, 3), data=x, partitions=labels, num_partitions=3)
    graph("Where", tf.where, x)


def lite_ops() -> None:
    x, i64 = counting(3, 2), Type("int64")
    for bad in -1, 3:
        error, at = outside(bad, 3), ints(0, bad)
        lite("GATHER", [x, at], F32, "Gather", error)
        lite("GATHER_ND", [x, at[:, None]], error=error)
        lite("EMBEDDING_LOOKUP", [at, x], error=error)
        lite("SCATTER_ND", [at[:, None], x[:2], [3, 2]], error=error)
        lite("UNSORTED_SEGMENT_SUM", [x[:2], at, [3]], error=error if bad > 0 else "")
        lite("DYNAMIC_UPDATE_SLICE", [x, -x[:1], ints(bad, 0)])
        lite("SLICE", [x, ints(bad, 0), [1, 2]], error="outside")
    lite("GATHER", [np.ones(2**15 + 5, np.float32), np.int16([2**15 - 1])], F32, "Gather")
    lite("REVERSE_SEQUENCE", [x, ints(3, 0, 1)], F32, "ReverseSequence", outside(3, 3), seq_dim=1)
    lite("SPARSE_TO_DENSE", [ints(2, 0), [3], floats(1, 2), floats(0)], F32, "SparseToDense")
    zero, steps = "division by zero", Type("int8", [0.5], 3)
    lite("DIV", [ints(1, 2), ints(1, 0)], I32, "Div", zero)
    lite("DIV", [floats(1, 0), floats(1, 0)], F32, "Div")
    lite("DIV", [(np.int8([5, 7]), steps), (np.int8([4, 3]), steps)], steps, "Div", zero)
    lite("FLOOR_DIV", [ints(1, 2), ints(1, 0)], I32, error=zero)
    lite("FLOOR_DIV", [floats(1, 2), floats(1, 0)], error=zero)
    lite("FLOOR_DIV", [ints(2**24 + 1, -7), ints(1, 2)], I32)
    lite("FLOOR_MOD", [ints(1, 2), ints(1, 0)], I32, error=zero)
    lite("FLOOR_MOD", [floats(1, 2), floats(1, 0)])
    lite("POW", [ints(1, 2), ints(1, -1)], I32, error="negative power")
    for name in "RSQRT", "SQRT":
        lite(name, [(np.int8([5, 2]), steps)], steps, error="negative")
        lite(name, [(np.int8([5, 3, 35]), steps)], steps)
        lite(name, [floats(-1, 0, 4)])
    for name in "MAXIMUM", "MINIMUM":
        lite(name, [floats(nan, 1, nan, 2, -inf), floats(1, nan, nan, 3, 0)])
        lite(name, [floats([nan, 1], [-2, 3]), floats(0.5, nan)])
    lite("POW", [ints(3, -3, 7), ints(21)], I32)
    lite("LOG", [(np.int8([5, 3, 2]), steps)], steps)
    lite("TOPK_V2", [floats(-0.0, 0, -1, -0.0, 0), [3]], [F32, I32])
    lite("ARG_MAX", [floats([1, nan, 2], [-0.0, 0, -1]), [1]], I32, "ArgMax", output_type=2)
    lite("SIGN", [floats(nan, -0.0, -2)])
    lite("CAST", [np.complex64([1j, 1])], Type("bool"))
    lite("MEAN", [ints(2**31 - 1, 2**31 - 1, -5), [0, 0]], I32, "Reducer")
    lite("SOFTMAX", [floats([3e38, 2e38])], F32, "Softmax", beta=2.0)
    lite("GELU", [floats(-6, -5, 1e20, -1e20)], F32, "Gelu")
    lite("L2_NORMALIZATION", [floats([0, 0], [3e-8, 4e-8])], F32, "L2Norm")
    lite("WHERE", [[[0.0, 2.0], [1.0, 0.0]]], i64)
    lite("UNIQUE", [[3, 1, 3, 0]], [I32, i64], "Unique", idx_out_type=4)
    lite("SEGMENT_SUM", [x, [0, 0, 1]])
    lite("SEGMENT_SUM", [x, [1, 0, 1]], error="ascend")
    for at in -3, 2, -4:
        bounds = [ints(at), ints(at + 1), [1]]
        lite("STRIDED_SLICE", [x, *bounds], F32, "StridedSlice", shrink_axis_mask=1)
    lite("STRIDED_SLICE", [x, ints(1, 0), [2, 1], [1, 1]], F32, "StridedSlice", offset=True)
    boxes = floats([0, 0, 1, 1], [2, 2, 3, 3], [0, 0, 1, 0.5])
    for limit in 0, 0.5:
        limits = [3, scalar(limit), scalar(0)]
        lite("NON_MAX_SUPPRESSION_V4", [boxes, floats(3, 2, 1), *limits], [I32, I32])
    table = counting(8, 2)
    converted("window", lambda i: tf.constant(table)[i[0] : i[0] + 3, i[1] : i[1] + 1], ints(4, 1))

    def written(i: tf.Tensor) -> tf.Tensor:
        items = tf.TensorArray(tf.float32, 8, element_shape=[2]).unstack(table)
        return items.write(i, [0.0, 0.0]).stack()

    converted("list_write", written, index(7))
    converted("list_write", written, index(8), error="outside")


def main() -> None:
    for record in values, pooling, matrices, indices, arguments, assertions, pruning, state:
        record()
    for record in windows, constant_sizes, lite_ops:
        record()
    FOLDER.mkdir(exist_ok=True)
    np.savez_compressed(FOLDER / "tensorflow.npz", **GRAPHS.tensors)
    np.savez_compressed(FOLDER / "tflite.npz", **LITE.tensors)


if __name__ == "__main__":
    main()
