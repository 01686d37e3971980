"""The layers of an MNIST network, as composite ops."""

import tensorflow as tf
from tensorflow.compiler.mlir.tfr.python.composite import Composite


@Composite(
    "Activation",
    inputs=["x: T"],
    attrs=['kind: {"", "RELU", "TANH"} = ""'],
    derived_attrs=["T: {float}"],
    outputs=["y: T"],
)
def activation(x: tf.Tensor, kind: str) -> tf.Tensor:
    if kind == "RELU":
        return tf.raw_ops.Relu(features=x)
    if kind == "TANH":
        return tf.raw_ops.Tanh(x=x)
    return x


@Composite(
    "ConvBlock",
    inputs=["images: T", "filters: T", "bias: T"],
    attrs=["pool: int >= 1 = 2"],
    derived_attrs=["T: {float}"],
    outputs=["features: T"],
)
def conv_block(images: tf.Tensor, filters: tf.Tensor, bias: tf.Tensor, pool: int) -> tf.Tensor:
    x = tf.raw_ops.Conv2D(input=images, filter=filters, strides=[1, 1, 1, 1], padding="SAME")
    x = activation(tf.raw_ops.BiasAdd(value=x, bias=bias), "RELU")
    window = [1, pool, pool, 1]
    return tf.raw_ops.MaxPool(input=x, ksize=window, strides=window, padding="VALID")


@Composite(
    "Dense",
    inputs=["x: T", "weights: T", "bias: T"],
    attrs=['kind: {"", "RELU", "TANH"} = ""'],
    derived_attrs=["T: {float}"],
    outputs=["y: T"],
)
def dense(x: tf.Tensor, weights: tf.Tensor, bias: tf.Tensor, kind: str) -> tf.Tensor:
    sizes = x.shape.as_list()
    if len(sizes) > 2:
        x = tf.raw_ops.Reshape(tensor=x, shape=[sizes[0], -1])
    product = tf.raw_ops.MatMul(a=x, b=weights)
    return activation(tf.raw_ops.BiasAdd(value=product, bias=bias), kind)
