"""An MNIST network's layers, as composite ops with gradients. hlolift never runs this file."""

import tensorflow as tf
from tensorflow.compiler.mlir.tfr.python.composite import Composite
from tensorflow.python.ops import gen_math_ops, gen_nn_ops

Gradients = list[tf.Tensor | None]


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
    "ActivationGrad",
    inputs=["grad: T", "y: T"],
    attrs=['kind: {"", "RELU", "TANH"} = ""'],
    derived_attrs=["T: {float}"],
    outputs=["by_x: T"],
)
def activation_grad(grad: tf.Tensor, y: tf.Tensor, kind: str) -> tf.Tensor:
    if kind == "RELU":
        return gen_nn_ops.relu_grad(grad, y)
    if kind == "TANH":
        return gen_math_ops.tanh_grad(y, grad)
    return grad


@Composite(
    "Convolution",
    inputs=["images: T", "filters: T", "bias: T"],
    attrs=['kind: {"", "RELU", "TANH"} = "RELU"'],
    derived_attrs=["T: {float}"],
    outputs=["features: T"],
)
def convolution(images: tf.Tensor, filters: tf.Tensor, bias: tf.Tensor, kind: str) -> tf.Tensor:
    x = tf.raw_ops.Conv2D(input=images, filter=filters, strides=[1, 1, 1, 1], padding="SAME")
    return activation(tf.raw_ops.BiasAdd(value=x, bias=bias), kind)


@tf.RegisterGradient("Convolution")
def convolution_gradient(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    images, filters, _ = op.inputs
    grad, steps = activation_grad(grad, op.outputs[0], op.get_attr("kind")), [1, 1, 1, 1]
    return [
        gen_nn_ops.conv2d_backprop_input(tf.shape(images), filters, grad, steps, "SAME"),
        gen_nn_ops.conv2d_backprop_filter(images, tf.shape(filters), grad, steps, "SAME"),
        tf.reduce_sum(grad, axis=[0, 1, 2]),
    ]


@Composite(
    "Pooling",
    inputs=["x: T"],
    attrs=["size: int >= 1 = 2"],
    derived_attrs=["T: {float}"],
    outputs=["maxima: T"],
)
def pooling(x: tf.Tensor, size: int) -> tf.Tensor:
    window = [1, size, size, 1]
    return tf.raw_ops.MaxPool(input=x, ksize=window, strides=window, padding="VALID")


@tf.RegisterGradient("Pooling")
def pooling_gradient(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    window = [1, op.get_attr("size"), op.get_attr("size"), 1]
    return gen_nn_ops.max_pool_grad(op.inputs[0], op.outputs[0], grad, window, window, "VALID")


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


@tf.RegisterGradient("Dense")
def dense_gradient(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    x, weights, _ = op.inputs
    grad = activation_grad(grad, op.outputs[0], op.get_attr("kind"))
    rows = tf.reshape(x, [-1, weights.shape[0]])
    return [
        tf.reshape(tf.matmul(grad, weights, transpose_b=True), tf.shape(x)),
        tf.matmul(rows, grad, transpose_a=True),
        tf.reduce_sum(grad, axis=0),
    ]
