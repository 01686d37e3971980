"""Writes data/onnx/: small models, each with the inputs of some calls and ONNX Runtime's results.

In NAME.npz, `in_C_N` and `out_C_N` belong to call C, and integers may be off by `steps`. The calls
differ in their open sizes. The models in refused/ have no results. Needs onnx and onnxruntime.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

FOLDER = Path(__file__).parent / "data" / "onnx"
RANDOM = np.random.default_rng(0)
END = 2**63 - 1
MICROSOFT = "com.microsoft"

type Sizes = Mapping[str, int]
type Operand = str | ArrayLike


def draw(*shape: int, element: str = "float32") -> np.ndarray:
    if element == "bool":
        return RANDOM.random(shape) < 0.5
    if element.startswith("float"):
        return RANDOM.uniform(-1, 1, shape).astype(element)
    low, high = (0, 2) if element in ("int32", "int64") else (0, 255)
    return (RANDOM.integers(low, high + 1, shape) - (128 if element == "int8" else 0)).astype(
        element
    )


class Graph:
    """Every result that no node uses is an output. A number or a list is an initializer."""

    count = 0

    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.calls: list[Sizes] = [{"b": 2, "n": 5, "m": 7}, {"b": 1, "n": 9, "m": 4}]
        self.steps = 0
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.makers: list[Callable[[Sizes], np.ndarray]] = []
        self.stored: list[TensorProto] = []
        self.functions: list[onnx.FunctionProto] = []

    def name(self) -> str:
        Graph.count += 1
        return f"v{Graph.count}"

    def input(
        self,
        shape: Sequence[int | str],
        element: str = "float32",
        make: Callable[[Sizes], ArrayLike] | None = None,
    ) -> str:
        def value(sizes: Sizes) -> np.ndarray:
            if make:
                return np.array(make(sizes), element)
            return np.asarray(draw(*[sizes.get(size, size) for size in shape], element=element))

        number = helper.np_dtype_to_tensor_dtype(np.dtype(element))
        self.inputs.append(helper.make_tensor_value_info(self.name(), number, shape))
        self.makers.append(value)
        return self.inputs[-1].name

    def value(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype("float32") if array.dtype == "float64" else array
        self.stored.append(numpy_helper.from_array(array, self.name()))
        return self.stored[-1].name

    def many(self, count: int, op: str, *operands: Operand, **attributes: object) -> list[str]:
        """An op that starts with a dot is Microsoft's."""
        domain, _, op = (MICROSOFT + op if op[0] == "." else op).rpartition(".")
        inputs, outputs = list(map(self.value, operands)), [self.name() for _ in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, op: str, *operands: Operand, **attributes: object) -> str:
        return self.many(1, op, *operands, **attributes)[0]

    def size(self, x: str, axis: int) -> str:
        return self("Gather", self("Shape", x), axis)

    def shape(self, *sizes: Operand) -> str:
        return self("Concat", *[self("Unsqueeze", size, [0]) for size in sizes], axis=0)

    def graph(self, *outputs: str) -> onnx.GraphProto:
        used = {name for node in self.nodes for name in node.input}
        unused = [name for node in self.nodes for name in node.output if name and name not in used]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs or unused]
        return helper.make_graph(self.nodes, "g", self.inputs, results, self.stored)

    def model(self) -> onnx.ModelProto:
        versions = {"": self.opset, MICROSOFT: 1, "local": 1}
        opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
        return helper.make_model(
            self.graph(), opset_imports=opsets, functions=self.functions, ir_version=10
        )


def shapes(g: Graph) -> None:
    """The arithmetic on sizes that PyTorch's exporters write."""
    x, y = g.input(["b", "n", 6]), g.input(["b", "m", 6])
    batch, length = g.size(x, 0), g.size(x, 1)
    heads = g("Reshape", x, g.shape(batch, length, 2, -1))
    g("Reshape", g("Transpose", heads, perm=[0, 2, 1, 3]), g.shape(g("Mul", batch, 2), -1, 3))
    g("Reshape", x, [0, -1])
    wanted = g.shape(batch, -1, length)
    ones = g("ConstantOfShape", g("Shape", wanted), value=numpy_helper.from_array(np.array([1])))
    wanted = g("Where", g("Equal", wanted, g("Mul", ones, -1)), ones, wanted)
    g("Expand", g("Unsqueeze", g("Range", 0, length, 1), [0, 1]), wanted)
    g("Add", x, g("Slice", draw(1, 16, 6), [0], g.shape(length), [1]))
    both = g("Concat", x, y, axis=1)
    g("Slice", both, g.shape(g("Neg", length)), [END], [1])
    g("Slice", both, [-1], [-END], [1], [-2])
    g("Trilu", g("ConstantOfShape", g.shape(length, g.size(both, 1))), g.size(y, 1))
    half = g("Cast", g("Floor", g("Mul", g("Cast", length, to=1), 0.5)), to=7)
    g("Tile", g("Slice", x, [0], g.shape(half), [1]), g.shape(1, 2, g("Mod", length, 4)))
    g("Gather", x, -1, axis=1)
    g("Range", 0.0, g("Cast", length, to=1), 2.0)
    g.many(2, "Split", both, g.shape(g.size(y, 1), length), axis=1)
    g("Flatten", x, axis=2)
    for mode in ["constant", "reflect", "edge"]:
        g("Pad", x, [0, 2, 0, 0, 1, 3], mode=mode)
    padded = g("Pad", g("Einsum", x, x, equation="bik,bjk"), [0] * 4)
    g("Pad", padded, g.shape(0, 0, g("Sub", length, 1), 0), 1.5)


def images(g: Graph) -> None:
    g.calls = [{"b": 2, "n": 7, "m": 9}, {"b": 1, "n": 10, "m": 6}]
    x = g.input(["b", 2, "n", "m"])
    for pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        g("Conv", x, draw(2, 1, 3, 2), draw(2), group=2, strides=[2, 3], auto_pad=pad)
        g("AveragePool", x, kernel_shape=[2, 3], strides=[2, 2], auto_pad=pad)
        g("ConvTranspose", x, draw(2, 1, 4, 3), strides=[2, 2], auto_pad=pad)
    g("ConvTranspose", x, draw(2, 1, 3, 3), group=2, strides=[2, 1], output_padding=[1, 0])
    rounded = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    g.many(2, "MaxPool", x, **rounded)
    g("AveragePool", x, **rounded)
    g("AveragePool", x, count_include_pad=1, **rounded)
    g("GlobalLpPool", x, p=3)
    g("InstanceNormalization", x, draw(2), draw(2))
    g("Resize", x, "", [1.0, 1, 2, 1], coordinate_transformation_mode="asymmetric")
    g("Resize", x, "", [1.0, 1, 1.5, 1 / 3], mode="linear")
    size = g.shape(g.size(x, 0), 2, g.size(x, 3), 5)
    for mode in ["nearest", "linear", "cubic"]:
        g("Resize", x, "", "", size, mode=mode, coordinate_transformation_mode="align_corners")
        g("Resize", x, "", "", size, mode=mode, coordinate_transformation_mode="pytorch_half_pixel")
    g("Resize", x, "", [1.0, 1, 0.5, 0.5], mode="cubic", antialias=1)
    grid = g("Mul", g.input(["b", 3, 2, 2]), 1.4)
    for padding in ["zeros", "border", "reflection"]:
        g("GridSample", x, grid, padding_mode=padding)
    boxes = [[0.5, 1, 5, 4], [2, 0, 12, 6.5]]
    g("RoiAlign", x, boxes, [0, 0], output_height=2, output_width=2, sampling_ratio=2)
    g("MaxRoiPool", x, [[0, *box] for box in boxes], pooled_shape=[2, 3])


def old_opset(g: Graph) -> None:
    g.opset = 7
    x = g.input(["b", 3, "n", 2])
    g("Upsample", x, scales=[1.0, 1, 2, 1.5], mode="linear")
    g("Upsample", x, scales=[1.0, 1, 1.5, 2])
    g("Softmax", x)
    g("Clip", x, min=-0.5)
    g("Slice", x, starts=[1], ends=[-1], axes=[2])
    g("Pad", x, pads=[0, 0, 1, 0, 0, -1, 0, 2], value=3.0)
    g("ReduceL2", x, axes=[1, 2], keepdims=0)
    g.many(2, "Split", x, axis=1, split=[1, 2])
    g.many(2, "TopK", x, axis=1, k=2)
    g("Dropout", x)
    g("LRN", x, size=3, alpha=0.5)
    g("BatchNormalization", x, draw(3), draw(3), draw(3), draw(3) + 2)


def recurrent(g: Graph) -> None:
    x = g.input(["n", "b", 3])
    lengths = g.input(["b"], "int32", lambda sizes: [3, sizes["n"]][: sizes["b"]])

    def layer(op: str, gates: int, *more: Operand, **attributes: object) -> None:
        count = 2 if attributes.get("direction") == "bidirectional" else 1
        weights = [draw(count, 2 * gates, 3), draw(count, 2 * gates, 2), draw(count, 4 * gates)]
        g.many(3 if op == "LSTM" else 2, op, x, *weights, *more, hidden_size=2, **attributes)

    state = g.input([2, "b", 2])
    layer("LSTM", 4, lengths, state, state, draw(2, 6), direction="bidirectional")
    layer("LSTM", 4, clip=0.4, input_forget=1)
    layer("GRU", 3, lengths, state, direction="bidirectional", linear_before_reset=1)
    layer("GRU", 3, direction="reverse", activations=["HardSigmoid", "Softsign"])
    layer("RNN", 1, lengths, activations=["LeakyRelu"], activation_alpha=[0.3])
    g("STFT", g("Transpose", g("Slice", x, [0], [1], [2]), perm=[1, 0, 2]), 1, draw(4))


def control(g: Graph) -> None:
    x = g.input(["n", 3])
    body = Graph()
    step, goes_on = body.input([], "int64"), body.input([], "bool")
    total = body("Add", body.input([3]), body("Gather", x, step))
    results = [body("Identity", goes_on), total, body("Neg", total)]
    g.many(2, "Loop", g.size(x, 0), True, draw(3), body=body.graph(*results))

    body = Graph()
    total = [body.input([], "int64"), body.input([], "bool"), body.input([])][2]
    total = body("Mul", total, 1.5)
    results = [body("Less", total, 20.0), total, body("Sqrt", total)]
    first = g("ReduceL1", x, keepdims=0)
    g.many(2, "Loop", END, True, first, body=body.graph(*results))

    body = Graph()
    step, goes_on = body.input([], "int64"), body.input([], "bool")
    sequence = helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, None)
    body.inputs.append(sequence)
    rows = body("Slice", x, [0], body.shape(body("Add", step, 1)))
    results = [body("Identity", goes_on), body("SequenceInsert", "items", rows)]
    items = g("Loop", 3, True, g("SequenceEmpty", dtype=1), body=body.graph(*results))
    g("ConcatFromSequence", items, axis=0)
    g("SequenceAt", items, -2)

    body = Graph()
    total = body("Add", body.input([3]), body.input([3]))
    backwards = {"scan_input_directions": [1], "scan_output_axes": [1], "num_scan_inputs": 1}
    g.many(2, "Scan", draw(3), x, body=body.graph(total, body("Abs", total)), **backwards)

    is_large = g("Greater", first, 10.0)
    large, small = Graph(), Graph()
    large("Concat", x, x, axis=0)
    small("Neg", x)
    g("If", is_large, then_branch=large.graph(), else_branch=small.graph())
    large, small = Graph(), Graph()
    large("Optional", x)
    small("Optional", type=helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    g("OptionalHasElement", g("If", is_large, then_branch=large.graph(), else_branch=small.graph()))

    parts = g("SplitToSequence", x, [1, 2], axis=1)
    g("SequenceAt", parts, g("Cast", is_large, to=7))
    g("ConcatFromSequence", g("SequenceErase", g("SequenceInsert", parts, x, 0), 1), axis=1)
    body = Graph()
    body("Exp", body.input(["r", "c"]))
    each = body.graph()
    each.output[0].type.CopyFrom(each.input[0].type)
    g("ConcatFromSequence", g("SequenceMap", parts, body=each), axis=-1)

    leaky = helper.make_node("LeakyRelu", ["a"], ["c"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    nodes, opsets = [leaky, helper.make_node("Abs", ["c"], ["d"])], [helper.make_opsetid("", 18)]
    usual = [helper.make_attribute("slope", 0.25)]
    g.functions = [helper.make_function("local", "Fold", ["a"], ["d"], nodes, opsets, [], usual)]
    g("Sub", g("local.Fold", x), g("local.Fold", x, slope=3.0))
    g.nodes.reverse()


def picking(g: Graph) -> None:
    x, codes = g.input(["b", "n", 4]), g.input(["m"], "int64")
    places = g("Transpose", g("NonZero", g("Greater", x, 0.3)))
    g("ScatterND", x, places, g("Neg", g("GatherND", x, places)))
    g("Compress", codes, g("Greater", codes, 0), axis=0)
    g.many(4, "Unique", codes, sorted=0)
    g.many(2, "TopK", x, g.shape(g("Add", g("ReduceMax", codes, keepdims=0), 1)), largest=0)
    scores = g.input(["b", 3, "n"])
    g("NonMaxSuppression", x, scores, [3], [0.1], [-0.6])
    g("ArgMax", x, axis=1, select_last_index=1)
    g("GatherElements", x, g("Neg", g.input(["b", 2, 4], "int64")), axis=1)
    g("OneHot", codes, 3, [0.0, 2.0])


def quantized(g: Graph) -> None:
    g.steps = 1
    u8, i8 = np.uint8, np.int8
    x = g.input(["b", "n", 8])
    weights, scales = draw(8, 4, element="int8") // 2, (draw(4) + 2) / 200
    q, scale, zero = g.many(3, "DynamicQuantizeLinear", x)
    g("Mul", g("Cast", g("MatMulInteger", q, weights, zero), to=1), g("Mul", scale, scales))
    g(".DynamicQuantizeMatMul", x, weights, scales, np.zeros(4, i8), draw(4))
    g(".MatMulIntegerToFloat", q, draw(8, 4, element="uint8"), scale, 0.01, zero, u8(120))
    fixed = [g("QuantizeLinear", x, 0.01, u8(110)), 0.01, u8(110)]
    real = g("DequantizeLinear", weights, scales, np.zeros(4, i8))
    g("MatMul", g("DequantizeLinear", *fixed), real)
    out = [0.02, u8(130)]
    g("QLinearMatMul", *fixed, weights, scales, np.zeros(4, i8), *out)
    rows = [g("Flatten", fixed[0], axis=2), *fixed[1:]]
    g(".QGemm", *rows, weights.T, scales, np.zeros(4, i8), np.arange(4, dtype="int32"), transB=1)
    for op in ["Add", "Mul"]:
        g(f".QLinear{op}", *fixed, draw(8, element="uint8"), 0.005, u8(9), *out)
    for op in ["Sigmoid", "LeakyRelu", "GlobalAveragePool"]:
        g(f".QLinear{op}", *fixed, *out)
    g(".QLinearSoftmax", *fixed, 1 / 256, u8(0), opset=13)
    g(".QLinearConcat", *out, *fixed, *fixed, axis=1)
    image, kernel = g.input(["b", 2, "n", 4], "uint8"), draw(3, 2, 3, 2, element="int8") // 2
    filters = [kernel, scales[:3], np.zeros(3, i8)]
    bias = np.array([100, -2000, 7], "int32")
    g("QLinearConv", image, 0.01, u8(99), *filters, 0.05, u8(128), bias, pads=[1, 0, 2, 1])
    g("ConvInteger", image, kernel.view(u8), zero, u8(7), pads=[1, 1, 1, 1], strides=[2, 1])
    g(".QLinearAveragePool", image, 0.01, u8(99), *out, kernel_shape=[2, 2])
    wide, blocks = g.input(["n", 40]), {"K": 40, "N": 2, "block_size": 16, "bits": 4}
    packed = [draw(2, 3, 8, element="uint8"), draw(6) / 8]
    g(".MatMulNBits", wide, *packed, **blocks)
    g(".MatMulNBits", wide, *packed, draw(2, 2, element="uint8"), "", draw(2), **blocks)


def fused(g: Graph) -> None:
    x, y = g.input(["b", "n", 8]), g.input(["b", "n", 8])
    for op in ["BiasGelu", "FastGelu"]:
        g(f".{op}", x, draw(8))
    g(".QuickGelu", g(".Gelu", x))
    for op, more in [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]:
        g.many(4, f".{op}", x, y, *[draw(8) for _ in range(more)])
        g.nodes[-1].output[1] = g.nodes[-1].output[2] = ""
    g("SimplifiedLayerNormalization", x, draw(8))
    ids = g.input(["b", "n"], "int32")
    mask = g.input(["b", "n"], "int32", lambda s: np.arange(s["n"]) < np.c_[[4, 3]][: s["b"]])
    tables = [draw(3, 8), draw(12, 8), draw(3, 8)]
    h, ends = g.many(2, ".EmbedLayerNormalization", ids, ids, *tables, draw(8), draw(8), mask)
    g(".FusedMatMul", x, y, transA=1, alpha=0.5)
    g(".FusedGemm", g("Flatten", x, axis=2), draw(8, 3), draw(3), activation="Relu")
    clip = {"activation": "Clip", "activation_params": [0.0, 0.5]}
    g(".FusedConv", g("Transpose", x, perm=[0, 2, 1]), draw(2, 8, 3), draw(2), **clip)

    projection, past = [draw(8, 24) / 2, draw(24)], g.input([2, "b", 2, "m", 4])
    g(".Attention", h, *projection, ends, num_heads=2)
    g(".Attention", x, *projection, mask, "", g.input([1, 2, "n", "n"]), num_heads=2, scale=0.3)
    g.many(2, ".Attention", x, *projection, "", past, num_heads=2, unidirectional=1)
    stored = g.input(["b", "n", 8], "uint8")
    weights = [draw(8, 24, element="int8") // 2, draw(24), 0.005, 0.01]
    g(".QAttention", stored, *weights, mask, np.uint8(128), np.int8(0), num_heads=2)
    keys, values = g("Gather", past, 0), g("Gather", past, 1)
    g(".MultiHeadAttention", x, y, y, draw(24), mask, num_heads=2)
    g(".MultiHeadAttention", x, keys, values, num_heads=2)
    g.many(3, ".MultiHeadAttention", x, y, x, "", "", "", keys, values, num_heads=2)
    angles = [draw(16, 2), draw(16, 2)]
    g(".RotaryEmbedding", x, g.input(["b", "n"], "int64"), *angles, interleaved=1)
    g(".RotaryEmbedding", x, [3], *angles)


def decoder(g: Graph) -> None:
    """A prompt, and then a step. The mask's length is named as optimum names it, which is a lie."""
    g.opset = 23
    g.calls = [{"b": 2, "n": 4, "past": 0}, {"b": 2, "n": 1, "past": 4}]
    mask = g.input(["b", "past + 1"], "int32", lambda s: np.ones([s["b"], s["past"] + s["n"]]))
    lasts = g("Sub", g("ReduceSum", mask, [1], keepdims=0), np.int32(1))
    lengths = [lasts, g("Cast", g.size(mask, 1), to=6)]
    new = [g.input(["b", "n", width]) for width in (32, 16, 16)]
    past = [g.input(["b", 1, "past", 16]) for _ in range(2)]
    heads, angles = {"num_heads": 2, "kv_num_heads": 1}, [draw(8, 8), draw(8, 8)]
    g.many(3, ".GroupQueryAttention", *new, *past, *lengths, local_window_size=2, **heads)
    packed = g("Concat", *new, axis=2)
    g.many(
        3, ".GroupQueryAttention", packed, "", "", *past, *lengths, *angles, do_rotary=1, **heads
    )
    seen = g("Cast", g("Expand", g("Unsqueeze", mask, [1, 2]), g.shape(g.size(new[0], 1), 1)), to=9)
    g.many(3, "Attention", *new, seen, *past, q_num_heads=2, kv_num_heads=1, is_causal=1)
    g("RMSNormalization", packed, draw(64))


def merged(g: Graph) -> None:
    """As optimum joins a decoder without a cache and one with."""
    g.calls = [{"n": 3, "m": 2, "all": 3}, {"n": 2, "m": 3, "all": 5}, {"n": 1, "m": 5, "all": 6}]
    x, past, mask = g.input(["n"]), g.input(["m"]), g.input(["all"])
    first, later = Graph(), Graph()
    first("Mul", first("Reshape", x, first("Shape", mask)), mask)
    later("Mul", later("Concat", past, x, axis=0), mask)
    has_past = g.input([1], "bool", lambda sizes: [sizes["all"] > sizes["n"]])
    g("If", has_past, then_branch=later.graph(), else_branch=first.graph())


def namesakes(g: Graph) -> None:
    """ONNX Runtime lets sizes of one name differ."""
    g.calls = [{"n": 3, "m": 3}, {"n": 2, "m": 5}, {"n": 4, "m": 1}]
    g("Concat", g.input(["n"]), g.input(["n"], make=lambda sizes: draw(sizes["m"])), axis=0)


def caches(g: Graph) -> None:
    """Each input has a name of its own for one length."""
    g.calls = [{f"s{i}": length for i in range(9)} for length in (3, 5)]
    g.calls.append({**g.calls[0], "s8": 4})
    total = g.input([2, "s0"])
    for i in range(1, 8):
        total = g("Add", total, g.input([2, f"s{i}"]))
    g("Neg", g.input([2, "s8"]))


def encodings(g: Graph) -> None:
    """Initializers in each of the fields that may hold them, and one that is an input too."""
    x = g.input([3])
    g.opset = 21
    kinds = "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 UINT16 INT32 INT64 UINT32 INT4 FLOAT8E5M2"
    for kind in kinds.split():
        values = [1, 0, 1] if kind == "BOOL" else [3, 0, 6 if kind[0] == "U" else -6]
        g.stored.append(helper.make_tensor(kind, getattr(TensorProto, kind), [3], values))
        g("Add", x, g("Cast", kind, to=1))
    g.inputs.append(helper.make_tensor_value_info("FLOAT", TensorProto.FLOAT, [3]))
    values, places = (
        numpy_helper.from_array(draw(2), "s"),
        numpy_helper.from_array(np.array([1, 5])),
    )
    g("Mul", x, g("Constant", sparse_value=helper.make_sparse_tensor(values, places, [2, 3])))


def groups(g: Graph) -> None:
    """The channels are open, but only one number of them fits."""
    g.opset, g.calls = 21, [{"b": 2, "n": 4}]
    g("GroupNormalization", g.input(["b", "n", 3]), draw(4), draw(4), num_groups=2)


def dense(g: Graph) -> None:
    hidden = g("Relu", g("Gemm", g.input(["b", 32]), draw(24, 32), draw(24), transB=1))
    g("Softmax", g("MatMul", hidden, draw(24, 4)))


def integer_products(g: Graph) -> None:
    """Large enough to be products of bytes."""
    x, weights = g.input([16, 32]), draw(32, 16, element="int8") // 2
    q, _, zero = g.many(3, "DynamicQuantizeLinear", x)
    g("MatMulInteger", q, weights, zero)
    fixed = [0.01, np.uint8(110)]
    x = g("DequantizeLinear", g("QuantizeLinear", x, *fixed), *fixed)
    g("MatMul", x, g("DequantizeLinear", weights[::-1], draw(16) / 100, axis=1))
    image = g("DequantizeLinear", g.input([1, 8, 6, 6], "uint8"), *fixed)
    kernel = g("DequantizeLinear", draw(8, 8, 3, 3, element="int8"), draw(8) / 100, axis=0)
    g("Conv", image, kernel, pads=[1, 1, 1, 1])


def checks(g: Graph) -> None:
    x, index, divisor = g.input(["n"]), g.input([], "int64"), g.input([], "int64", lambda _: 2)
    g("Gather", x, index, name="lookup")
    g("Div", index, divisor, name="share")


def unsupported(g: Graph) -> None:
    x = g("ai.onnx.ml.Scaler", g.input([3]), name="scale")
    g("Rellu", g("Rellu", g(".BeamSearch", x, name="search"), name="first"))


def cycle(g: Graph) -> None:
    g("Neg", g("Add", g.input([3]), "later", name="sum"))
    g.nodes.append(helper.make_node("Abs", g.nodes[0].output, ["later"]))


def calls(g: Graph, callee: Callable[[int], int], count: int) -> None:
    for i in range(count):
        op = f"F{callee(i)}" if callee(i) < count else "Neg"
        domain = "" if op == "Neg" else "local"
        nodes = [helper.make_node(op, [a], [b], domain=domain) for a, b in ["ab", "bc"]]
        g.functions.append(helper.make_function("local", f"F{i}", ["a"], ["c"], nodes, []))
    g("local.F0", g.input([3]))


def recursion(g: Graph) -> None:
    calls(g, lambda i: 1 - i, 2)


def doubling(g: Graph) -> None:
    calls(g, lambda i: i + 1, 40)


def mismatch(g: Graph) -> None:
    g("MatMul", g.input([2, 3]), draw(4, 2), name="head/project")


def sequence_input(g: Graph) -> None:
    g.inputs.append(helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, None))
    g("SequenceLength", "items")


def blocks(g: Graph) -> None:
    """Weights with a scale for each block. At level 4 the input is rounded to 8 bits too."""
    g.opset, g.calls = 21, [{"n": 1}, {"n": 11}]
    x, ids = g.input(["n", 128]), g.input(["n"], "int64")
    for bits, length, level in [(4, 32, 0), (4, 32, 4), (4, 64, 4), (8, 32, 0), (2, 16, 0)]:
        count, sizes = 128 // length, {"K": 128, "N": 37, "block_size": length, "bits": bits}
        packed = [draw(37, count, length * bits // 8, element="uint8"), draw(37, count) / 2**bits]
        zeros = draw(37, -(-count * bits // 8), element="uint8")
        for more in [[], [zeros]]:
            g(".MatMulNBits", x, *packed, *more, accuracy_level=level, **sizes)
    for element in [ml_dtypes.int4, ml_dtypes.uint4]:
        codes, zeros = (
            draw(*shape, element="int8").astype(element) for shape in [(128, 24), (4, 24)]
        )
        g("MatMul", x, g("DequantizeLinear", codes, draw(4, 24) / 16, zeros, axis=0, block_size=32))
        g(".GatherBlockQuantized", codes.T, ids, draw(24, 4), zeros.T, block_size=32)
    g(".GatherBlockQuantized", draw(5, 32, element="uint8"), ids, draw(5, 2), block_size=32)


def built(build: Callable[[Graph], None]) -> Graph:
    Graph.count = 0
    g = Graph()
    build(g)
    return g


def record(name: str, g: Graph) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    onnx.save(g.model(), FOLDER / f"{name}.onnx")
    session = onnxruntime.InferenceSession(FOLDER / f"{name}.onnx", options)
    arrays = {"steps": np.array(g.steps)}
    for call, sizes in enumerate(g.calls):
        inputs = [make(sizes) for make in g.makers]
        results = session.run(None, {own.name: x for own, x in zip(g.inputs, inputs, strict=False)})
        arrays |= {f"in_{call}_{i}": x for i, x in enumerate(inputs)}
        arrays |= {f"out_{call}_{i}": x for i, x in enumerate(results)}
    np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


def main() -> None:
    (FOLDER / "refused").mkdir(parents=True, exist_ok=True)
    ops = [shapes, images, old_opset, recurrent, control, picking, quantized, fused, decoder]
    for build in [
        *ops,
        namesakes,
        caches,
        encodings,
        dense,
        integer_products,
        checks,
        groups,
        merged,
        blocks,
    ]:
        record(build.__name__, built(build))
    for build in [unsupported, cycle, recursion, doubling, mismatch, sequence_input]:
        onnx.save(built(build).model(), FOLDER / "refused" / f"{build.__name__}.onnx")
    # The tests put other paths of this length in its place.
    external, location = onnx.load(FOLDER / "dense.onnx"), "external.data"
    (FOLDER / location).unlink(missing_ok=True)
    apart = {"save_as_external_data": True, "location": location, "size_threshold": 200}
    onnx.save(external, FOLDER / "external.onnx", **apart)


if __name__ == "__main__":
    main()
