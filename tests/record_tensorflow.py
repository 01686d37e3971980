"""Writes cases/recorded/tf_*.mlir: single ops with the results of TensorFlow.

An op gets only the attributes that its case names, so the others test their defaults. Needs
tensorflow.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

RANDOM = np.random.default_rng(0)
ELEMENTS = {"complex64": "complex<f32>", "bool": "i1", "bfloat16": "bf16"}


def element(dtype: tf.DType) -> str:
    name = dtype.name.replace("qu", "u").replace("qi", "i")
    return ELEMENTS.get(name, name.replace("float", "f").replace("int", "i"))


def mlir_type(x: tf.Tensor) -> str:
    return f"tensor<{''.join(f'{size}x' for size in x.shape)}{element(x.dtype)}>"


def constant(name: str, x: tf.Tensor) -> str:
    data = np.asarray(x.numpy()).tobytes().hex()
    value = f'"0x{data}"' if data else ""
    return f"  {name} = stablehlo.constant dense<{value}> : {mlir_type(x)}\n"


def attribute(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.9e} : f32"
        case str():
            return f'"{value}"'
        case list():
            return f"[{', '.join(map(attribute, value))}]"
        case tf.DType():
            return element(value)
    return str(value)


def case(op: str, *operands: object, kept: int = 9, xla: bool = False, **attributes: object) -> str:
    """A function's body. Only the first `kept` results are checked. A tuple is a list operand."""
    tensors = [[*map(tf.constant, x)] if isinstance(x, tuple) else tf.constant(x) for x in operands]
    function = getattr(tf.raw_ops, op, None) or getattr(gen_xla_ops, op)
    names = list(inspect.signature(function).parameters)[: len(operands)]

    def apply(*values: tf.Tensor) -> object:
        return function(**dict(zip(names, values, strict=True)), **attributes)

    results = tf.nest.flatten((tf.function(apply, jit_compile=True) if xla else apply)(*tensors))
    inputs = tf.nest.flatten(tensors)
    listed = ", ".join(f"{name} = {attribute(value)}" for name, value in attributes.items())
    after = [
        mlir_type(y) if i < kept else f"tensor<*x{element(y.dtype)}>" for i, y in enumerate(results)
    ]
    text = "".join(constant(f"%x{i}", x) for i, x in enumerate(inputs))
    text += f'  %y:{len(results)} = "tf.{op}"({", ".join(f"%x{i}" for i in range(len(inputs)))})'
    text += f" {{{listed}}} : ({', '.join(map(mlir_type, inputs))}) -> ({', '.join(after)})\n"
    for i, y in enumerate(results[:kept]):
        check = "almost_eq" if y.dtype.is_floating or y.dtype.is_complex else "eq"
        text += constant(f"%z{i}", y) + f"  check.expect_{check} %y#{i}, %z{i} : {mlir_type(y)}\n"
    return f"{op}() {{\n{text}  return\n}}\n"


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def complexes(*shape: int) -> np.ndarray:
    return normal(*shape) + 1j * normal(*shape)


def integers(high: int, *shape: int) -> np.ndarray:
    return RANDOM.integers(0, high, shape, np.int32)


def quantized(dtype: tf.DType, *shape: int) -> tf.Tensor:
    stored = RANDOM.integers(-128, 128, shape).astype(dtype.name.replace("q", ""))
    return tf.bitcast(stored, dtype)


def mathematics() -> Iterator[str]:
    a = np.array([[0.01], [1.0], [3.0], [40.5], [3000.0]])
    x = np.array([0.0, 1e-3, 0.9, 4.0, 41.0, 3010.0])
    for op in "Igamma", "Igammac", "IgammaGradA":
        yield case(op, a, x)
    yield case("RandomGammaGrad", a[:3], x[:5])
    yield case("Betainc", *np.broadcast_arrays(a, x + 0.5, np.linspace(0, 1, 6)))
    yield case("Ndtri", np.array([0, 1e-300, 1e-20, 0.009, 0.011, 0.5, 0.995, 1, 2]))
    for op in "BesselI0e", "BesselI0", "BesselI1":
        yield case(op, np.array([-9.0, -0.5, 0, 2, 8, 8.1]))
    yield case("TruncateDiv", [7.5, -7.5], 2.0)
    yield case("FloorMod", [-7, 7, -8, 8], [[4], [-4]])
    yield case("RightShift", [-256, 256], [[-1], [4], [40]])
    yield case("Equal", [1, 2], [1, 2, 3], incompatible_shape_error=False)
    for op in "TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad":
        yield case(op, complexes(2), complexes(2))
    yield case("Mean", np.array([100, 101, 127], np.int8), 0)
    yield case("Sum", np.full(40, 0.25, np.float16), 0, keep_dims=True)
    yield case("ArgMax", [[1.0, 3.0, 3.0], [-np.inf] * 3], -1)
    yield case("Cumsum", normal(0, 3), 0)
    yield case("CumulativeLogsumexp", [-np.inf, -np.inf, 1.0, 90.0], 0, exclusive=True)
    yield case("NthElement", normal(2, 5), 1)
    yield case("InTopK", [[1.0, 2, 2], [np.nan, 1, 0], [3, 2, 1]], [2, 1, 5], k=1)
    yield case("LowerBound", np.sort(integers(6, 2, 9)), integers(8, 2, 7) - 1)
    yield case("Bucketize", [-1, 0, 5, 7], boundaries=[0.0, 5.0])
    yield case("Range", 0.0, 0.3, 0.1)
    yield case("LinSpace", 2.0, 5.0, 1)
    yield case("BatchMatMulV2", normal(2, 1, 3, 2), normal(3, 2, 3), adj_x=True, adj_y=True)
    yield case("Einsum", (normal(2, 1, 2, 3), normal(2, 3, 1)), equation="...ij,...jk->k...i")
    yield case("Einsum", (normal(2, 3),), equation="ij->jij")


def arrays() -> Iterator[str]:
    x = integers(99, 2, 3, 4)
    masks: dict[str, Any] = {"ellipsis_mask": 2, "new_axis_mask": 1, "begin_mask": 4}
    yield case("StridedSlice", x, [0, 0, 0], [0, 0, -9], [1, 1, -3], **masks)
    yield case("StridedSlice", x, [-1, 9], [0, -9], [1, -2], shrink_axis_mask=1)
    yield case("StridedSliceGrad", [2, 5], [1, 4], [2, 0], [1, -3], [[5, 6]])
    yield case("TensorStridedSliceUpdate", x, [0, 2], [2, -9], [1, -2], integers(9, 2, 2, 4))
    yield case("Reshape", normal(0, 6), [-1, 2])
    yield case("Tile", x[0], [2, 0])
    yield case("Roll", x, [-5, 1, 1], [2, -2, 1])
    yield case("ReverseSequence", x, [0, 2, 1, 2], seq_dim=0, batch_dim=2)
    yield case("SplitV", x, [0, -1, 1], -1, num_split=3)
    yield case("MirrorPadGrad", x, [[0, 0], [1, 0], [1, 1]], mode="SYMMETRIC")
    yield case("SpaceToBatchND", x, [2], [[1, 2]])
    yield case("BatchToSpaceND", x, [1, 2], [[1, 0], [2, 3]])
    yield case("GatherV2", x, integers(4, 2, 2), -1, batch_dims=1)
    yield case("GatherNd", x[0], np.zeros((2, 0), np.int32))
    yield case("ScatterNd", [[1], [0], [1]], x[0], [2, 4])
    yield case("SparseToDense", [0, 3], [5], 1.5, -1.0)
    yield case("DynamicStitch", ([0, 2], 2, [1]), (x[0, :2], x[1, 0], x[1, 2:]))
    yield case("DenseBincount", integers(6, 2, 5), 4, normal(2, 5))
    yield case("DenseBincount", integers(6, 7), 4, normal(0), binary_output=True)
    yield case("ListDiff", [3, 0, 2, 3], [2, 5])
    yield case("XlaSplitND", x[0], N=4, num_splits=[2, 2], paddings=[1, 0], xla=True)
    yield case("XlaConcatND", (*x[:, :2], *x[:, 1:]), num_concats=[2, 2], paddings=[1, 3], xla=True)
    yield case("UnravelIndex", [5, 23], [2, 3, 4])
    yield case("OneHot", [1, -1], 0, 1.0, 0.0)
    yield case("DataFormatVecPermute", [[1, 2], [3, 4]], src_format="NHWC", dst_format="NCWH")
    yield case("DataFormatDimMap", [-4, -1, 2])
    for align in "LEFT_RIGHT", "RIGHT_LEFT":
        yield case("MatrixDiagPartV3", x, [-2, 2], -1, align=align)
        yield case("MatrixSetDiagV3", x, integers(9, 2, 2, 2), [-2, -1], align=align)
    yield case("MatrixDiagV3", x[0, :2], [1, 2], -1, 5, 7)
    yield case("MatrixSetDiag", x, integers(9, 2, 3))
    yield case("MatrixBandPart", x, 1, 2)


def networks() -> Iterator[str]:
    window: dict[str, Any] = {
        "strides": [1, 2, 1, 1],
        "dilations": [1, 1, 2, 1],
        "padding": "EXPLICIT",
    }
    window["explicit_paddings"] = [0, 0, 3, 1, 0, 2, 0, 0]
    x, kernel, g = normal(2, 4, 3, 4), normal(2, 2, 2, 6), normal(2, 4, 3, 6)
    yield case("Conv2D", x, kernel, xla=True, **window)
    yield case("Conv2DBackpropInput", [2, 4, 3, 4], kernel, g, xla=True, **window)
    yield case("Conv2DBackpropFilter", x, [2, 2, 2, 6], g, xla=True, **window)
    window = {"strides": [1, 1, 2, 2], "padding": "SAME", "data_format": "NCHW"}
    x, kernel, g = normal(1, 2, 4, 5), normal(3, 2, 2, 2), normal(1, 4, 2, 3)
    yield case("DepthwiseConv2dNative", x, kernel, xla=True, **window)
    yield case("DepthwiseConv2dNativeBackpropInput", [1, 2, 4, 5], kernel, g, xla=True, **window)
    yield case("DepthwiseConv2dNativeBackpropFilter", x, [3, 2, 2, 2], g, xla=True, **window)
    yield case(
        "Conv",
        normal(2, 2, 5, 1, 2),
        normal(2, 1, 2, 1),
        strides=[1, 2, 1, 1],
        padding="SAME",
        batch_dims=2,
    )
    window = {"strides": [1, 1, 2, 1, 2], "padding": "VALID", "data_format": "NCDHW"}
    yield case("Conv3D", normal(1, 2, 3, 2, 4), normal(2, 1, 2, 2, 2), xla=True, **window)

    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "padding": "SAME"}
    x, g = normal(2, 4, 5, 2), normal(2, 2, 2, 2)
    yield case("AvgPoolGrad", [2, 4, 5, 2], g, **window)
    maxima = tf.nn.max_pool2d(x, *window.values())
    yield case("MaxPoolGradGrad", x, maxima, normal(2, 4, 5, 2), **window)
    yield case("MaxPoolWithArgmax", x.round(), **window)
    yield case("MaxPoolGrad", x.round(), tf.round(maxima), g, **window)
    patches: dict[str, Any] = {"ksizes": [1, 2, 2, 1], "strides": [1, 3, 2, 1], "padding": "SAME"}
    yield case("ExtractImagePatches", x[:1], rates=[1, 2, 1, 1], **patches)
    vectors = normal(2), normal(2), normal(2), normal(2) ** 2
    yield case("FusedBatchNormV3", g, *vectors, kept=5, exponential_avg_factor=0.25)
    yield case("LRNGrad", g, g + 1, tf.nn.lrn(g + 1))


def matrices() -> Iterator[str]:
    a = normal(2, 4, 4)
    yield case("Lu", a)
    yield case("MatrixInverse", complexes(3, 3), adjoint=True)
    yield case("MatrixSolve", a, normal(2, 4, 1))
    yield case("MatrixDeterminant", normal(2, 0, 0))
    yield case("LogMatrixDeterminant", complexes(2, 3, 3))
    yield case(
        "MatrixTriangularSolve", a[0] + 3 * np.eye(4, dtype="f"), normal(2, 4, 2), lower=False
    )
    yield case("Qr", normal(2, 3))
    yield case("Svd", complexes(2, 3), compute_uv=False, kept=1)
    yield case("SelfAdjointEigV2", complexes(3, 3), kept=1)
    yield case("TridiagonalSolve", normal(2, 3, 4), normal(2, 4, 2))
    yield case("TridiagonalMatMul", normal(1, 3), normal(1, 3), normal(1, 3), normal(3, 2))
    yield case("RFFT2D", normal(3, 7), [2, 6])
    yield case("IRFFT", np.fft.rfft(normal(8)).astype(np.complex64), [5])


def images() -> Iterator[str]:
    x = normal(1, 3, 4, 1)
    yield case("ResizeBilinear", x, [1, 7], align_corners=True)
    yield case("ResizeBilinearGrad", normal(1, 2, 6, 1), x, align_corners=True)
    yield case("ResizeNearestNeighborGrad", x, [2, 7], half_pixel_centers=True)
    colours = np.float32([[[0.0, 0, 0], [0.5, 0.5, 0.5], [0.9, 0.1, 0.4], [0.2, 0.7, 0.7]]])
    yield case("RGBToHSV", colours)
    yield case("AdjustHue", colours, -0.7)
    yield case("AdjustSaturation", colours, 3.0)
    yield case(
        "NonMaxSuppressionV4", normal(12, 4), normal(12), 9, 0.1, -0.5, pad_to_max_output_size=True
    )


def quantization() -> Iterator[str]:
    x = normal(3, 4)
    yield case("FakeQuantWithMinMaxVars", x, 0.0, 0.0)
    yield case("FakeQuantWithMinMaxArgs", x, min=-1.3, max=-0.1, num_bits=3)
    yield case("QuantizeAndDequantizeV2", x, 0.0, 0.0, signed_input=False, num_bits=3)
    yield case("QuantizeAndDequantizeV3", x, [0.0] * 3, [0.0] * 3, 4, range_given=False, axis=0)
    for mode in "MIN_COMBINED", "MIN_FIRST", "SCALED":
        yield case("Dequantize", quantized(tf.quint8, 5), -1.0, 2.3, mode=mode)
        yield case("Dequantize", quantized(tf.qint8, 5), -3.0, 2.0, mode=mode)
    yield case("Dequantize", quantized(tf.qint8, 2, 2), [-3.0, -1], [2.0, 4], axis=0)
    words = np.uint32([[0x01204080, 0xFF000310]])
    bounds: dict[str, Any] = {"min_range": 0.0, "max_range": 510.0}
    for flag in False, True:
        yield case(
            "XlaDequantize", words, mode="MIN_COMBINED", transpose_output=flag, xla=True, **bounds
        )

    def limits(role: str, bits: int) -> dict[str, Any]:
        half = 2 ** (bits - 1)
        return {f"{role}quantization_min_val": -half, f"{role}quantization_max_val": half - 1}

    weights = quantized(tf.qint8, 4, 2), [0.02, 0.03], [3, -5]
    right = {"rhs_quantization_axis": 1, **limits("rhs_", 8)}
    yield case("UniformQuantizedDotHybrid", x, *weights, Tout=tf.float32, **right)
    left, both = quantized(tf.qint8, 3, 4), {**right, **limits("lhs_", 8), **limits("output_", 32)}
    yield case(
        "UniformQuantizedDot",
        left,
        weights[0],
        0.5,
        7,
        *weights[1:],
        0.37,
        2,
        Tout=tf.qint32,
        **both,
    )
    both |= {
        "rhs_quantization_axis": 0,
        "padding": "SAME",
        "lhs_dilation": [2],
        "feature_group_count": 2,
    }
    factors = quantized(tf.qint8, 1, 4, 3), quantized(tf.qint8, 2, 2, 2)
    yield case(
        "UniformQuantizedConvolution",
        *factors,
        0.5,
        7,
        *weights[1:],
        0.37,
        2,
        Tout=tf.qint32,
        **both,
    )


def random() -> Iterator[str]:
    for dtype in tf.float16, tf.bfloat16, tf.float32, tf.float64:
        for op in "StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal":
            yield case(op, [3, 7], [-1, 5], dtype=dtype)
    yield case(
        "StatelessRandomUniformInt", [5], np.int64([2**40, 3]), np.int64(-9), np.int64(2**35)
    )
    yield case("StatelessMultinomial", [[0.0, 1, -np.inf, 0.5]], 9, [1, 2])
    state = np.uint64([7]), np.uint64([2**64 - 2, 1])
    yield case("StatelessTruncatedNormalV2", [40], *state, 3)
    yield case("StatelessRandomUniformFullIntV2", [3], *state, 1, dtype=tf.int32)
    yield case("StatelessShuffle", np.arange(30), *state, 1)
    yield case("RandomShuffle", integers(99, 5, 2), seed=1)
    for op in "RandomUniform", "RandomStandardNormal", "TruncatedNormal":
        yield case(op, [5], dtype=tf.float32, seed=3, seed2=-4)


for family in mathematics, arrays, networks, matrices, images, quantization, random:
    functions = (f"\nfunc.func @case_{i}_{body}" for i, body in enumerate(family()))
    path = Path(__file__).parent / f"cases/recorded/tf_{family.__name__}.mlir"
    path.write_text("// Written by tests/record_tensorflow.py.\n" + "".join(functions))
