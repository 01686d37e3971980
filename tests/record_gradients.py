"""Writes data/gradients/: models, with what TensorFlow and LiteRT make of them.

Each folder but `signatures` has a model, the `names` to differentiate by, inputs.npz and
expected.npz. Needs tensorflow and ai-edge-litert.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

FOLDER = Path(__file__).parent / "data" / "gradients"
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def export(module: tf.Module, folder: Path, signatures: object) -> None:
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder / "model"), signatures, options)
    (folder / "model" / "fingerprint.pb").unlink()
    (folder / "model" / "assets").rmdir()


def record(
    name: str,
    function: Callable[[tf.Tensor], tf.Tensor],
    x: np.ndarray,
    weights: list[tf.Variable],
    others: list[tf.Variable],
) -> None:
    """The first size is left open."""
    module, given = tf.Module(), tf.constant(x)
    module.stored = weights + others
    signature = tf.function(lambda x: function(x)).get_concrete_function(
        tf.TensorSpec([None, *x.shape[1:]], name="x")
    )
    export(module, FOLDER / name, signature)
    with tf.GradientTape() as tape:
        tape.watch(given)
        y = function(given)
    gradients = map(tf.convert_to_tensor, tape.gradient(y, [given, *weights]))
    (FOLDER / name / "names").write_text(",".join(["x", *(own.name for own in weights)]) + "\n")
    np.savez(FOLDER / name / "inputs.npz", x=x)
    np.savez(FOLDER / name / "expected.npz", y, *gradients)


def keras_network() -> None:
    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Conv2D(4, 3, padding="same", activation="relu"),
        keras.layers.MaxPool2D(),
        keras.layers.DepthwiseConv2D(2, strides=2, padding="same", activation="silu"),
        keras.layers.BatchNormalization(),
        keras.layers.Reshape((4, 4)),
        keras.layers.LSTM(3),
        keras.layers.LayerNormalization(),
        keras.layers.Dense(3, activation="softmax"),
    ]
    network, x = keras.Sequential([keras.Input((8, 8, 2)), *layers]), floats(3, 8, 8, 2)
    # A blank border puts the rectifiers exactly at their kink.
    x[:, :3] = 0
    weights, others = (
        [own.value for own in part]
        for part in (network.trainable_variables, network.non_trainable_variables)
    )
    record("keras", lambda x: network(x) * [1.0, -2.0, 3.0], x, weights, others)


def stated_gradients() -> None:
    low, high = tf.Variable(-0.5, name="low"), tf.Variable(0.6, name="high")

    def function(x: tf.Tensor) -> tf.Tensor:
        whole = tf.round(x * 2) + (x - tf.stop_gradient(x))
        terms = [
            x * tf.stop_gradient(x),
            tf.quantization.fake_quant_with_min_max_vars(x, low, high, num_bits=4),
            tf.quantization.fake_quant_with_min_max_args(x, -0.3, 0.7),
            tf.quantization.quantize_and_dequantize_v2(x, -0.4, 0.4, range_given=True),
            tf.raw_ops.QuantizeAndDequantizeV2(
                input=x, input_min=-0.4, input_max=0.4, range_given=True
            ),
            tf.nn.relu(whole) + 2 * tf.nn.relu6(6 * whole) + 3 * tf.nn.leaky_relu(whole),
            tf.maximum(whole, 1) + 2 * tf.minimum(-1.0, whole) + 4 * tf.clip_by_value(whole, -1, 1),
            tf.nn.softplus(whole) + tf.abs(whole) + tf.nn.elu(whole),
        ]
        return tf.stack([term * (1 + 0.37 * number) for number, term in enumerate(terms)])

    record("stated", function, floats(30), [low, high], [])


def special_functions() -> None:
    def function(x: tf.Tensor) -> tf.Tensor:
        math, positive = tf.math, x + 2.5
        near_zero = [
            math.asin,
            math.acos,
            math.atan,
            math.asinh,
            math.atanh,
            math.sinh,
            math.cosh,
            math.erfc,
            math.erfinv,
            math.bessel_i0e,
            math.bessel_i1e,
        ]
        beyond_one = [
            math.acosh,
            math.lgamma,
            math.digamma,
            lambda y: math.zeta(2.5, y),
            lambda y: math.polygamma(2.0, y),
            lambda y: math.igamma(y, y * y),
            lambda y: math.igammac(1.5, y),
        ]
        terms = [own(x * 0.9) for own in near_zero] + [own(positive) for own in beyond_one]
        terms += [math.ndtri(x * 0.45 + 0.5), math.betainc(1.5, 2.5, x * 0.45 + 0.5)]
        return tf.stack([term * (1 + 0.37 * number) for number, term in enumerate(terms)])

    record("special", function, np.float32([0, *floats(11)]), [], [])


def control_flow() -> None:
    rate = tf.Variable(floats(3) * 0.1 + 0.2, name="rate")

    def function(x: tf.Tensor) -> tf.Tensor:
        (grown,) = tf.while_loop(
            lambda y: tf.reduce_sum(y * y) < 200, lambda y: [y + rate * tf.tanh(y)], [x]
        )
        turned = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(grown), lambda: tf.cos(grown) * rate)
        running = tf.scan(lambda total, row: tf.tanh(total * rate + row), turned)
        system = tf.matmul(x, x, transpose_a=True) + tf.eye(3)
        solved = (
            tf.reduce_sum(tf.linalg.inv(system)) + tf.linalg.det(system) + tf.linalg.logdet(system)
        )
        return tf.boolean_mask(running, x > 0) * solved

    record("control", function, floats(4, 3), [rate], [])


def signatures() -> None:
    module, folder = tf.Module(), FOLDER / "signatures"
    module.w, module.b = tf.Variable(floats(3), name="w"), tf.Variable(0.5, name="b")
    module.scale = tf.Variable(2.0, name="scale")
    spec = [tf.TensorSpec([4, 3], name="x")]

    def predict(x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(x * module.w, 1) + module.b

    def train(x: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((predict(x) - 1) ** 2)
        for own, slope in zip(
            [module.w, module.b], tape.gradient(loss, [module.w, module.b]), strict=True
        ):
            own.assign_sub(0.2 * slope)
        return {"loss": loss}

    functions = {"train": train, "infer": lambda x: {"y": predict(x) * module.scale}}
    export(
        module,
        folder,
        {name: tf.function(own, input_signature=spec) for name, own in functions.items()},
    )
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "model"))
    converter.experimental_enable_resource_variables = True
    (folder / "model.tflite").write_bytes(converter.convert())
    x, order = floats(4, 3), ["infer", "train", "train", "infer", "train", "infer"]
    loaded, lite = (
        tf.saved_model.load(str(folder / "model")),
        Interpreter(str(folder / "model.tflite")),
    )
    results = [next(iter(loaded.signatures[name](x=x).values())) for name in order]
    for name, expected in zip(order, results, strict=True):
        np.testing.assert_allclose(
            *lite.get_signature_runner(name)(x=x).values(), expected, rtol=1e-5
        )
    np.savez(folder / "inputs.npz", x=x)
    np.savez(folder / "expected.npz", *results)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for write in [keras_network, stated_gradients, special_functions, control_flow, signatures]:
        write()


if __name__ == "__main__":
    main()
