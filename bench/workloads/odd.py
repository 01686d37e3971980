"""Shapes that are no multiple of anything, and layers that the other groups lack."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import int8, kernels, layers
from .draw import Draw
from .graph import Graph
from .spec import Array, Builders, Tree, Workload


def depthwise() -> Workload:
    draw = Draw()
    return Workload(
        "5x5 depthwise convolution of 57x57x67",
        layers.conv,
        (draw.normal(1, 57, 57, 67),),
        ({"w": draw.filters(5, 1, 67)},),
        onnx=lambda g, x, p: g.nhwc(g.conv(g.nchw(x), p, 1, groups=67)),
    )


def upsample() -> Workload:
    def transposed(x: Array, w: Array) -> Array:
        return lax.conv_transpose(x, w, (2, 2), "SAME", dimension_numbers=layers.NHWC)

    def transposed_onnx(g: Graph, x: str, w: np.ndarray) -> str:
        flipped = np.ascontiguousarray(w[::-1, ::-1].transpose(2, 3, 0, 1))
        return g.nhwc(g.op("ConvTranspose", g.nchw(x), flipped, strides=[2, 2], pads=[1] * 4))

    draw = Draw()
    return Workload(
        "4x4 transposed convolution, stride 2, of 31x29x67 to 35 channels",
        transposed,
        (draw.normal(1, 31, 29, 67),),
        (draw.filters(4, 67, 35),),
        onnx=transposed_onnx,
    )


def mixer() -> Workload:
    def block(x: Array, p: Tree) -> Array:
        hidden = layers.gelu(layers.dense(layers.layer_norm(x, p["norm"]), p["up"]))
        return x + layers.dense(hidden, p["down"])

    def block_onnx(g: Graph, x: str, p: Tree) -> str:
        hidden = g.op("Gelu", g.dense(g.layer_norm(x, p["norm"]), p["up"]))
        return g.op("Add", x, g.dense(hidden, p["down"]))

    draw = Draw()
    weights = {"norm": draw.norm(331), "up": draw.dense(331, 1327), "down": draw.dense(1327, 331)}
    return Workload(
        "Layer norm, a 331-1327-331 GELU perceptron and a residual, on 197 tokens",
        block,
        (draw.normal(197, 331),),
        (weights,),
        onnx=block_onnx,
    )


def nearest() -> Workload:
    draw = Draw()
    return Workload(
        "The squared distance from each of 2003 points in 3 dimensions to the nearest of 499",
        lambda a, b: jnp.square(a[:, None] - b).sum(-1).min(1),
        (draw.normal(2003, 3), draw.normal(499, 3)),
    )


def classes() -> Workload:
    return Workload(
        "Log-softmax of each row of 50021x11",
        jax.nn.log_softmax,
        (Draw().normal(50021, 11),),
        onnx=lambda g, x: g.op("LogSoftmax", x),
    )


BUILDERS: Builders = {
    "odd_matmul": partial(kernels.matmul, 509, 523, 499),
    "odd_matvec": partial(kernels.matmul_fixed, 3, 2003, 1999),
    "odd_int8_matmul": partial(int8.matmul, 127, 769, 1021),
    "odd_conv": partial(kernels.conv, (3, 37, 41, 51), 3, 53),
    "odd_depthwise": depthwise,
    "odd_upsample": upsample,
    "odd_attention": partial(kernels.attention, 1, 1499, 6, 64),
    "odd_mixer": mixer,
    "odd_nearest": nearest,
    "odd_classes": classes,
}
