"""Writes data/tflite/: small models, each with two calls' inputs and LiteRT's results.

Most are put together op by op, since no converter emits their ops or encodings on request. In
NAME.npz, `in_C_N` and `out_C_N` belong to call C, and integers may be off by `steps`. Needs
tensorflow and ai-edge-litert.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike

FOLDER = Path(__file__).parent / "data" / "tflite"
RANDOM = np.random.default_rng(0)
ABSENT = -1
SAME, VALID = 0, 1
RELU, RELU6, TANH = 1, 3, 4


@dataclass
class Type:
    element: str
    scales: Sequence[float] = ()
    zero: int = 0
    axis: int = 0


F32, I32, BOOL = Type("float32"), Type("int32"), Type("bool")


def draw(shape: Sequence[int], element: str) -> np.ndarray:
    if element == "bool":
        return RANDOM.random(shape) < 0.5
    if element.startswith("float"):
        return RANDOM.uniform(-1, 1, shape).astype(element)
    low, high = (0, 3) if element == "int32" else (np.iinfo(element).min, np.iinfo(element).max)
    return RANDOM.integers(low + (low < 0), high + 1, shape).astype(element)


def filled[Table](table: Table, **fields: object) -> Table:
    for name, value in fields.items():
        key = re.sub("_(.)", lambda match: match[1].upper(), name)
        assert hasattr(table, key), name
        setattr(table, key, value)
    return table


class Graph:
    """A subgraph. Every result that nothing uses is an output, unless `outputs` is set."""

    def __init__(self, within: "Graph | None" = None) -> None:
        empty = {"version": 3, "subgraphs": [], "operator_codes": [], "buffers": [schema.BufferT()]}
        self.model: Any = within.model if within else filled(schema.ModelT(), **empty)
        self.number = len(self.model.subgraphs)
        self.own = filled(schema.SubGraphT(), tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.own)

    def tensor(self, shape: Sequence[int], ty: Type = F32, **fields: object) -> int:
        element = getattr(schema.TensorType, ty.element.upper())
        name = f"t{len(self.own.tensors)}"
        tensor = filled(schema.TensorT(), shape=list(shape), type=element, name=name)
        if ty.scales:
            tensor.quantization = filled(
                schema.QuantizationParametersT(),
                scale=list(ty.scales),
                zero_point=[ty.zero] * len(ty.scales),
                quantized_dimension=ty.axis,
            )
        self.own.tensors.append(filled(tensor, **fields))
        return len(self.own.tensors) - 1

    def input(self, shape: Sequence[int], ty: Type = F32) -> int:
        self.own.inputs.append(self.tensor(shape, ty))
        return len(self.own.tensors) - 1

    def buffer(self, data: np.ndarray) -> int:
        self.model.buffers.append(filled(schema.BufferT(), data=list(data.tobytes())))
        return len(self.model.buffers) - 1

    def constant(self, values: ArrayLike, ty: Type = I32) -> int:
        data = np.asarray(values, ty.element)
        return self.tensor(data.shape, ty, buffer=self.buffer(data))

    def weights(self, *shape: int, ty: Type = F32) -> int:
        return self.constant(draw(shape, ty.element), ty)

    def state(self, *shape: int, ty: Type = F32) -> int:
        return self.tensor(shape, ty, is_variable=True)

    def op(
        self,
        name: str,
        inputs: Sequence[int],
        results: Type | Sequence[Type | int] = F32,
        options: str = "",
        /,
        **fields: object,
    ) -> int:
        """Returns the first result. LiteRT works out the shapes of those given as types."""
        code = getattr(schema.BuiltinOperator, name)
        entry = {"builtin_code": code, "deprecated_builtin_code": min(code, 127)}
        self.model.operatorCodes.append(filled(schema.OperatorCodeT(), **entry))
        listed = [results] if isinstance(results, Type) else results
        outputs = [self.tensor([], ty) if isinstance(ty, Type) else ty for ty in listed]
        operator = filled(schema.OperatorT(), inputs=list(inputs), outputs=outputs)
        operator.opcodeIndex = len(self.model.operatorCodes) - 1
        if options:
            table = filled(getattr(schema, f"{options}OptionsT")(), **fields)
            union = "" if hasattr(schema.BuiltinOptions, f"{options}Options") else "2"
            tag = getattr(getattr(schema, f"BuiltinOptions{union}"), f"{options}Options")
            setattr(operator, f"builtinOptions{union}", table)
            setattr(operator, f"builtinOptions{union}Type", tag)
        self.own.operators.append(operator)
        self.own.outputs = [x for x in self.own.outputs if x not in inputs] + outputs
        return outputs[0] if outputs else ABSENT

    def packed(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def record(
    name: str,
    model: bytes,
    steps: int = 0,
    kernels: OpResolverType = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
) -> None:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    tensors = {"steps": np.int32(steps)}
    for call in range(2):
        for number, detail in enumerate(interpreter.get_input_details()):
            tensors[f"in_{call}_{number}"] = x = draw(detail["shape"], detail["dtype"].__name__)
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
        for number, detail in enumerate(interpreter.get_output_details()):
            tensors[f"out_{call}_{number}"] = interpreter.get_tensor(detail["index"])
    (FOLDER / f"{name}.tflite").write_bytes(model)
    np.savez_compressed(FOLDER / f"{name}.npz", **tensors)


def built(build: Callable[[Graph], None]) -> bytes:
    graph = Graph()
    build(graph)
    return graph.packed()


def float_layers(g: Graph) -> None:
    x, window = g.input([1, 5, 6, 4]), {"stride_h": 2, "stride_w": 1}
    filters = [x, g.weights(6, 3, 2, 2), g.weights(6)]
    g.op("CONV_2D", filters, F32, "Conv2D", fused_activation_function=RELU, **window)
    filters = [x, g.weights(1, 2, 3, 8), g.weights(8)]
    options = {"depth_multiplier": 2, "dilation_w_factor": 2, "stride_h": 1, "stride_w": 1}
    g.op("DEPTHWISE_CONV_2D", filters, F32, "DepthwiseConv2D", **options)
    for padding, shape in [(SAME, [1, 9, 6, 3]), (VALID, [1, 12, 7, 3])]:
        filters = [g.constant(shape), g.weights(3, 3, 2, 4), x, g.weights(3)]
        g.op("TRANSPOSE_CONV", filters, F32, "TransposeConv", padding=padding, **window)
    cube, options = g.input([1, 3, 2, 3, 2]), {"stride_d": 2, **window}
    g.op("CONV_3D", [cube, g.weights(2, 1, 2, 2, 3)], F32, "Conv3D", **options)
    filters = [g.constant([1, 6, 4, 3, 3]), g.weights(3, 2, 2, 3, 2), cube, g.weights(3)]
    g.op("CONV_3D_TRANSPOSE", filters, F32, "Conv3D", **options)
    for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
        g.op(name, [x], F32, "Pool2D", filter_height=3, filter_width=2, **window)
    half = g.op("DEQUANTIZE", [g.weights(3, 8, ty=Type("float16"))])
    g.op("FULLY_CONNECTED", [x, half, ABSENT], F32, "FullyConnected")
    g.op("BATCH_MATMUL", [x, g.weights(5, 3, 4)], F32, "BatchMatMul", adj_y=True)
    g.op("SOFTMAX", [x], F32, "Softmax", beta=0.7)
    g.op("L2_NORMALIZATION", [x], F32, "L2Norm")
    g.op("GELU", [x], F32, "Gelu", approximate=True)
    for name in ["GELU", "HARD_SWISH", "RELU_0_TO_1", "ELU"]:
        g.op(name, [x])
    g.op("RESIZE_BILINEAR", [x, g.constant([3, 8])], F32, "ResizeBilinear", align_corners=True)


def rare_ops(g: Graph) -> None:
    x, i = g.input([4, 4]), g.input([4], I32)
    g.op("RESHAPE", [x], F32, "Reshape", new_shape=[2, -1, 4])
    bounds = [g.constant(values) for values in ([1, 0], [2, 3], [1, 2])]
    g.op("STRIDED_SLICE", [x, *bounds], F32, "StridedSlice", offset=True)
    g.op("SEGMENT_SUM", [x, g.constant([0, 0, 1, 2])])
    for name in ["UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD"]:
        g.op(name, [x, i, g.constant([5])])
    g.op("BUCKETIZE", [x], I32, "Bucketize", boundaries=[-0.5, 0.1])
    g.op("DILATE", [x, g.constant([2, 1]), g.constant(7, F32)])
    window = [g.constant(values, Type("int64")) for values in ([2, 2], [1, 2], [2, 1])]
    g.op("REDUCE_WINDOW", [x, g.constant(0, F32), *window], F32, "ReduceWindow", reduce_function=4)
    g.op("DYNAMIC_UPDATE_SLICE", [x, g.weights(2, 3), g.input([2], I32)])
    g.op("BROADCAST_ARGS", [g.constant([3, 1]), g.constant([2, 1, 4])], I32)
    g.op("RANGE", [g.constant(value) for value in (9, 1, -3)], I32)
    spectrum = g.op("RFFT2D", [x, g.constant([4, 8])], Type("complex64"))
    for name in ["REAL", "IMAG", "COMPLEX_ABS"]:
        g.op(name, [spectrum])
    boxes = g.constant([[0, 0, 2, 2], [0, 0, 2, 1], [0, 1, 2, 2.1], [5, 5, 6, 6]], F32)
    limits = [g.input([4]), g.constant(4), g.constant(0.5, F32), g.constant(-0.8, F32)]
    g.op("NON_MAX_SUPPRESSION_V4", [boxes, *limits], [I32, I32])
    g.op("NON_MAX_SUPPRESSION_V5", [boxes, *limits, g.constant(0, F32)], [I32, F32, I32])


def quantized(element: str) -> Callable[[Graph], None]:
    bits, middle = np.iinfo(element).bits, 128 * (element == "uint8")

    def ranging(reach: float, zero: int = 0) -> Type:
        return Type(element, [reach / 2 ** (bits - 1)], (middle + zero) * (bits == 8))

    def build(g: Graph) -> None:
        ty, wide, window = ranging(3, -9), ranging(5, 20), {"stride_h": 2, "stride_w": 1}
        x, y = g.input([1, 4, 5, 4], ty), g.input([5, 4], ranging(2, 7))

        def filters(*shape: int, axis: int) -> list[int]:
            count = 1 if element == "uint8" else shape[axis]
            scales = list(RANDOM.uniform(0.002, 0.004, count))
            weights = Type("uint8", scales, 120) if middle else Type("int8", scales, 0, axis)
            sums = Type("int32" if bits == 8 else "int64", [ty.scales[0] * s for s in scales])
            bias = RANDOM.integers(-3000, 3000, shape[axis])
            return [g.weights(*shape, ty=weights), g.constant(bias, sums)]

        options = {"fused_activation_function": RELU6, **window}
        g.op("CONV_2D", [x, *filters(3, 3, 2, 4, axis=0)], wide, "Conv2D", **options)
        options = {"depth_multiplier": 1, **window}
        inputs = [x, *filters(1, 3, 3, 4, axis=3)]
        g.op("DEPTHWISE_CONV_2D", inputs, wide, "DepthwiseConv2D", **options)
        weights, bias = filters(3, 3, 2, 4, axis=0)
        inputs = [g.constant([1, 8, 5, 3]), weights, x, bias]
        g.op("TRANSPOSE_CONV", inputs, wide, "TransposeConv", **window)
        g.op("FULLY_CONNECTED", [x, *filters(3, 20, axis=0)], wide, "FullyConnected")
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]:
            g.op(name, [x], ty, "Pool2D", filter_height=3, filter_width=2, **window)
        for name in ["ADD", "SUB", "MUL"]:
            g.op(name, [x, y], wide, name.title(), fused_activation_function=RELU)
        g.op("ADD", [x, y], ranging(0.1), "Add", pot_scale_int16=False)
        for name in ["MEAN", "SUM"]:
            g.op(name, [x, g.constant([1, 2])], ranging(9, 3), "Reducer")
        g.op("RELU6", [x], ranging(2.5, -100))
        g.op("QUANTIZE", [x], Type("int8", [0.01], 5))
        g.op("PAD", [y, g.constant([[1, 0], [0, 2]])], ranging(2, 7))
        g.op("LEAKY_RELU", [x], wide, "LeakyRelu", alpha=0.3)
        # In 16 bits LiteRT compares the stored integers, whatever their scales.
        g.op("GREATER", [x, y if bits == 8 else g.input([4], ty)], BOOL)
        blocks = [g.constant([2, 2]), g.constant([[1, 1], [0, 1]])]
        g.op("SPACE_TO_BATCH_ND", [x, *blocks], ty)
        if element != "uint8":
            g.op("BATCH_MATMUL", [x, y], ranging(12, 4), "BatchMatMul", adj_y=True)
            g.op("BATCH_MATMUL", [x, y], ranging(12, 4), "BatchMatMul", adj_x=True)
        unit = Type(element, [1 / 256], middle - 128) if bits == 8 else ranging(1)
        for operand in (x, g.input([200], ranging(13))):
            g.op("LOGISTIC", [operand], unit)
            g.op("TANH", [operand], ranging(1))
        if bits == 8:
            g.op("SOFTMAX", [x], unit, "Softmax", beta=1.0)
            g.op("RESIZE_BILINEAR", [x, g.constant([8, 10])], ty, "ResizeBilinear")

    return build


def lstm_weights(g: Graph, outputs: int, coupled: bool = False) -> list[int]:
    """For 3 inputs and 4 units, with peepholes, and a projection unless there are 4 outputs."""

    def gates(count: int, *shape: int) -> list[int]:
        return [ABSENT if coupled and gate == 0 else g.weights(*shape) for gate in range(count)]

    projection = [ABSENT] * 2 if outputs == 4 else [g.weights(outputs, 4), g.weights(outputs)]
    return gates(4, 4, 3) + gates(4, 4, outputs) + gates(3, 4) + gates(4, 4) + projection


def recurrent(g: Graph) -> None:
    x, steps, tanh = g.input([2, 3]), g.input([2, 5, 3]), {"fused_activation_function": TANH}

    def states(outputs: int) -> list[int]:
        return [g.state(2, outputs), g.state(2, 4)]

    def rnn() -> list[int]:
        return [g.weights(4, 3), g.weights(4, 4), g.weights(4), g.state(2, 4)]

    inputs = [x, *lstm_weights(g, 2), *states(2), *(g.weights(4) for _ in range(4))]
    g.op("LSTM", inputs, F32, "LSTM", cell_clip=0.4, proj_clip=0.9, **tanh)
    inputs = [steps, *lstm_weights(g, 4, coupled=True), *states(4)]
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, F32, "UnidirectionalSequenceLSTM", **tanh)
    # With a second input, LiteRT is right only if time comes first.
    first, second = g.input([5, 2, 3]), g.input([5, 2, 3])
    for is_merged in (False, True):
        options = {"merge_outputs": is_merged, "time_major": True, **tanh}
        results = [F32] * (2 - is_merged)
        inputs = [first, *lstm_weights(g, 2), *lstm_weights(g, 2), *states(2), *states(2), second]
        inputs += [g.weights(4, 3) if is_merged else ABSENT for _ in range(8)]
        g.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, results, "BidirectionalSequenceLSTM", **options)
        inputs = [first, *rnn(), *rnn(), second]
        inputs += [g.weights(4, 3) if is_merged else ABSENT for _ in range(2)]
        g.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, results, "BidirectionalSequenceRNN", **options)
    inputs = [steps, *rnn(), *rnn(), ABSENT, ABSENT, ABSENT]
    g.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [F32, F32], "BidirectionalSequenceRNN", **tanh)
    g.op("RNN", [x, *rnn()], F32, "RNN", fused_activation_function=RELU)
    g.op("UNIDIRECTIONAL_SEQUENCE_RNN", [steps, *rnn()], F32, "SequenceRNN", **tanh)
    inputs = [x, g.weights(6, 3), g.weights(6, 4), g.weights(3), g.state(2, 24)]
    g.op("SVDF", inputs, F32, "SVDF", rank=2, fused_activation_function=RELU)
    inputs = [x, g.state(2, 4), g.weights(16, 7), g.weights(16), g.state(2, 4)]
    g.op("LSTM", inputs, [F32] * 4, "LSTM", kernel_type=1, **tanh)


def encodings(g: Graph) -> None:
    """Sparse blocks, packed 4-bit weights, and tables with a scale for each row."""

    def compressed(segments: list[int], indices: list[int]) -> schema.DimensionMetadataT:
        return filled(
            schema.DimensionMetadataT(),
            format=1,
            array_segments_type=1,
            array_segments=filled(schema.Int32VectorT(), values=segments),
            array_indices_type=3,
            array_indices=filled(schema.Uint8VectorT(), values=indices),
        )

    rows, *block = (filled(schema.DimensionMetadataT(), dense_size=size) for size in (3, 2, 3))
    sparsity = filled(
        schema.SparsityParametersT(),
        traversal_order=[0, 1, 2, 3],
        block_map=[0, 1],
        dim_metadata=[rows, compressed([0, 1, 1, 3], [1, 0, 1]), *block],
    )
    sparse = g.tensor([6, 6], buffer=g.buffer(draw([18], "float32")), sparsity=sparsity)
    g.op("ADD", [g.input([6]), g.op("DENSIFY", [sparse])], F32, "Add")
    nibbles = g.tensor([3, 3], Type("int4", [0.5, 1, 2]), buffer=g.buffer(draw([5], "uint8")))
    g.op("DEQUANTIZE", [nibbles])
    for scales in ([0.1], [0.1, 0.2, 0.3, 0.4]):
        g.op("EMBEDDING_LOOKUP", [g.input([5], I32), g.weights(4, 3, ty=Type("int8", scales))])


def appended() -> bytes:
    """Its data follows the FlatBuffer, as in a model of more than 2 GiB."""
    g, start = Graph(), 1024
    g.op("MUL", [g.input([4]), g.weights(4)], F32, "Mul")
    data = bytes(g.model.buffers[1].data)
    filled(g.model.buffers[1], data=None, offset=start, size=len(data))
    return g.packed().ljust(start, b"\0") + data


def control_flow(g: Graph) -> None:
    """Its predicates are vectors of one element."""
    condition, body, taken, other = (Graph(g) for _ in range(4))
    count, _ = condition.input([1], I32), condition.input([3])
    condition.op("LESS", [count, condition.constant([4])], BOOL)
    count, x = body.input([1], I32), body.input([3])
    body.op("ADD", [count, body.constant([1])], I32, "Add")
    body.op("COS", [x])
    taken.op("SIN", [taken.input([3])])
    other.op("NEG", [other.input([3])])
    x = g.input([3])
    numbers = {"cond_subgraph_index": condition.number, "body_subgraph_index": body.number}
    g.op("WHILE", [g.input([1], I32), x], [I32, F32], "While", **numbers)
    numbers = {"then_subgraph_index": taken.number, "else_subgraph_index": other.number}
    which = g.input([1], BOOL)
    for predicate in (which, g.op("LOGICAL_NOT", [which], BOOL)):
        g.op("IF", [predicate, x], F32, "If", **numbers)
    options = {"name": "test.sine", "decomposition_subgraph_index": taken.number}
    g.op("STABLEHLO_COMPOSITE", [x], F32, "StableHLOComposite", composite_attributes=[], **options)


def stablehlo(g: Graph) -> None:
    x, zero, add = g.input([4, 3]), g.constant(0, F32), Graph(g)
    add.op("STABLEHLO_ADD", [add.input([]), add.input([])])
    g.op("STABLEHLO_MAXIMUM", [x, g.weights(4, 3)], [g.tensor([4, 3])])
    edges = {"edge_padding_low": [1, -1], "edge_padding_high": [0, 1], "interior_padding": [0, 1]}
    g.op("STABLEHLO_PAD", [x, zero], [g.tensor([5, 5])], "StablehloPad", **edges)
    g.op(
        "STABLEHLO_REDUCE_WINDOW",
        [x, zero],
        [g.tensor([2, 3])],
        "StablehloReduceWindow",
        window_dimensions=[2, 2],
        window_strides=[2, 1],
        base_dilations=[1, 1],
        window_dilations=[1, 1],
        padding=[1, 0, 0, 1],
        body_subgraph_index=add.number,
    )
    rows = g.input([2, 1], I32)
    g.op(
        "STABLEHLO_GATHER",
        [x, rows],
        [g.tensor([2, 3])],
        "StablehloGather",
        offset_dims=[1],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=1,
        slice_sizes=[1, 3],
    )
    g.op(
        "STABLEHLO_SCATTER",
        [x, rows, g.weights(2, 3)],
        [g.tensor([4, 3])],
        "StablehloScatter",
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
        update_computation_subgraph_index=add.number,
    )


def mediapipe(g: Graph) -> None:
    """LiteRT runs these only through XNNPACK, which takes every shape from the file."""

    def custom(code: str, inputs: list[int], results: list[int], *options: int) -> None:
        g.op("CUSTOM", inputs, results)
        g.model.operatorCodes[-1].customCode = code
        g.own.operators[-1].customOptions = list(np.array(options, np.int32).tobytes())

    x = g.input([2, 3, 4, 2])
    for padding, size, shape in [(1, 2, [6, 8]), (1, 3, [5, 8]), (1, 4, [6, 8]), (2, 3, [7, 9])]:
        inputs = [x, g.weights(3, size, size, 2), g.weights(3)]
        custom("Convolution2DTransposeBias", inputs, [g.tensor([2, *shape, 3])], padding, 2, 2)
    x, (maxima, indices) = g.input([2, 4, 6, 3]), (g.tensor([2, 2, 3, 3]) for _ in range(2))
    options = [2, 2, 2, 2, 2, 0, 0, 0, 0, 0]
    custom("MaxPoolingWithArgmax2D", [x], [maxima, indices], *options)
    custom("MaxUnpooling2D", [maxima, indices], [g.tensor([2, 4, 6, 3])], *options)


def seeded(g: Graph) -> None:
    for name in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]:
        g.op(name, [g.constant([2, 3])], F32, "Random", seed=7, seed2=11)
    samples = [g.input([2, 9]), g.constant(3)]
    g.op("MULTINOMIAL", samples, Type("int64"), "Random", seed=7, seed2=11)


def composites(g: Graph) -> None:
    """Each decomposition negates, so that a test can tell whether it has been taken."""
    x, pair = g.input([4]), Graph(g)
    pair.op("NEG", [pair.input([4])], [pair.tensor([4])])
    pair.op("CAST", [pair.own.inputs[0]], [pair.tensor([4], I32)])
    for attributes in [{"k": 4, "is_stable": True}, {"k": 4, "order": "rising"}]:
        options = {"name": "chlo.top_k", "decomposition_subgraph_index": pair.number, "version": 1}
        g.op("STABLEHLO_COMPOSITE", [x], [g.tensor([4]), g.tensor([4], I32)])
        operator, packed = g.own.operators[-1], list(flexbuffers.Dumps(attributes))
        operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        operator.builtinOptions2 = filled(
            schema.StableHLOCompositeOptionsT(), composite_attributes=packed, **options
        )


def refused(g: Graph) -> None:
    x = g.input([3])
    for code, layer in [("FlexErf", "block/erf"), ("Sharpen", "head/sharpen")]:
        x = g.op("CUSTOM", [x], [g.tensor([3], name=layer)])
        g.model.operatorCodes[-1].customCode = code
    g.op("LSH_PROJECTION", [x], [g.tensor([3], name="head/found")])


def invalid_scale(g: Graph) -> None:
    result = g.tensor([3], Type("int8", [-0.5]), name="stem/quantize")
    g.op("QUANTIZE", [g.input([3])], [result])


class Totals(tf.Module):
    """Two signatures, and a variable that starts from a value other than zero."""

    def __init__(self) -> None:
        self.total = tf.Variable([1.0, 2.0, 3.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([])])
    def add(self, rows: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
        self.total.assign_add(tf.reduce_sum(rows, 0) * gain)
        return self.total + 0.5

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def negate(self, x: tf.Tensor) -> tf.Tensor:
        return -x


def signatures() -> bytes:
    module = Totals()
    traced = [function.get_concrete_function() for function in (module.add, module.negate)]
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions(traced, module).convert())


def blocks(g: Graph) -> None:
    """Four-bit weights in blocks. LiteRT rounds the input to 8 bits, so that is 0 or 1."""

    def weights(rows: int) -> int:
        scales = g.constant(RANDOM.integers(1, 100, (rows, 2)) / 1024, Type("float16"))
        details = filled(
            schema.BlockwiseQuantizationT(), scales=scales, zero_points=ABSENT, block_size=32
        )
        kind = schema.QuantizationDetails.BlockwiseQuantization
        scheme = filled(schema.QuantizationParametersT(), details_type=kind, details=details)
        data = g.buffer(draw([rows, 32], "uint8"))
        return g.tensor([rows, 64], Type("int4"), buffer=data, quantization=scheme)

    bits = g.op("RELU", [g.op("SIGN", [g.input([3, 64])])])
    g.op("FULLY_CONNECTED", [bits, weights(24), ABSENT], F32, "FullyConnected")
    g.op("EMBEDDING_LOOKUP", [g.input([3], I32), weights(4)])


def keras_sequences() -> bytes:
    """Keras's recurrent layers become loops that fill lists."""
    keras.utils.set_random_seed(0)
    steps = keras.Input((4, 3), batch_size=2)
    outputs = keras.layers.GRU(2, return_sequences=True)(steps)
    outputs = keras.layers.LSTM(2, return_sequences=True, go_backwards=True)(outputs)
    return bytes(tf.lite.TFLiteConverter.from_keras_model(keras.Model(steps, outputs)).convert())


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for build in [float_layers, rare_ops, recurrent, encodings, control_flow, stablehlo]:
        record(build.__name__, built(build))
    for element in ["int8", "uint8", "int16"]:
        record(element, built(quantized(element)), steps=1)
    for convert in [appended, signatures, keras_sequences]:
        record(convert.__name__, convert())
    record("mediapipe", built(mediapipe), kernels=OpResolverType.BUILTIN)
    record("seeded", built(seeded))
    record("blocks", built(blocks))
    for build in [refused, invalid_scale, composites]:
        (FOLDER / f"{build.__name__}.tflite").write_bytes(built(build))


if __name__ == "__main__":
    main()
