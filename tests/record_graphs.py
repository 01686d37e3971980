"""Writes data/graphs/: small GraphDefs and SavedModels, with inputs and TensorFlow's results.

Each folder has the model, `flags` for the command line, inputs.npz and expected.npz. Needs
tensorflow.
"""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent / "data" / "graphs"
RANDOM = np.random.default_rng(0)
v1 = tf.compat.v1


def floats(*shape: int) -> np.ndarray:
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def save(name: str, flags: str, inputs: list[Any], results: list[Any]) -> None:
    (FOLDER / name).mkdir(parents=True, exist_ok=True)
    (FOLDER / name / "flags").write_text(flags + "\n")
    np.savez(FOLDER / name / "inputs.npz", *inputs)
    np.savez(FOLDER / name / "expected.npz", *[np.asarray(result) for result in results])


def spec(x: np.ndarray) -> tf.TensorSpec:
    """The first size is left open."""
    return tf.TensorSpec([None, *x.shape[1:]] if x.ndim else [], x.dtype)


def function(body: Callable[..., Any], *inputs: np.ndarray, file: str = "model.pb") -> None:
    """A traced function as a GraphDef."""
    traced = tf.function(body).get_concrete_function(*map(spec, inputs))
    feeds, fetches = (",".join(x.name for x in xs) for xs in (traced.inputs, traced.outputs))
    results = tf.nest.flatten(traced(*map(tf.constant, inputs)))
    save(body.__name__, f"{file} --feed {feeds} --fetch {fetches}", list(inputs), results)
    graph, folder = traced.graph.as_graph_def(), str(FOLDER / body.__name__)
    tf.io.write_graph(graph, folder, file, as_text=file.endswith("txt"))


def dataflow(body: Callable[..., Any], *inputs: np.ndarray) -> None:
    """A GraphDef with the control flow of TensorFlow 1."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        feeds = [v1.placeholder(x.dtype, x.shape) for x in inputs]
        fetches = tf.nest.flatten(body(*feeds))
        results = session.run(fetches, dict(zip(feeds, inputs, strict=True)))
    v1.enable_control_flow_v2()
    flags = f"model.pb --fetch {','.join(x.name for x in fetches)}"
    save(body.__name__, flags, list(inputs), results)
    tf.io.write_graph(graph, str(FOLDER / body.__name__), "model.pb", as_text=False)


def loop_gradient(xs: tf.Tensor, w: tf.Tensor) -> Sequence[tf.Tensor]:
    """Its lists have no stated bound, and some hold shapes."""
    with tf.GradientTape() as tape:
        tape.watch([xs, w])
        states = tf.scan(lambda h, x: tf.tanh(h * w + x), xs, tf.zeros_like(w))
        loss = tf.reduce_sum(states * states)
    return list(tape.gradient(loss, [xs, w]))


def branch_gradient(x: tf.Tensor, y: tf.Tensor) -> Sequence[tf.Tensor]:
    with tf.GradientTape() as tape:
        tape.watch([x, y])
        z = tf.cond(tf.reduce_sum(x * x) > 0, lambda: tf.exp(x + y) * x, lambda: x - y)
    return list(tape.gradient(z, [x, y]))


@tf.function(jit_compile=True)  # type: ignore[untyped-decorator]
def compiled_gradient(x: tf.Tensor) -> tf.Tensor:
    """For XLA, a branch pads its results with FakeParam instead of optionals."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cond(x[0] > -2, lambda: tf.exp(x * x) * x, lambda: -x)
    return tape.gradient(y, x)


def growing_array(x: tf.Tensor) -> Sequence[tf.Tensor]:
    rows = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    for i in tf.range(tf.shape(x)[0]):
        rows = rows.write(i, x[i] * tf.cast(i, tf.float32))
    return rows.stack(), rows.size()


def nested_lists(x: tf.Tensor) -> tf.Tensor:
    """The shape of an item is first seen in a branch of the inner loop."""
    cells = tf.TensorArray(tf.float32, size=6)
    for i in tf.range(2):
        for j in tf.range(3):
            if x[i, j] > 0:
                cells = cells.write(3 * i + j, x[i] * x[i, j])
    return cells.stack()


def dataset(x: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    pairs = tf.data.Dataset.zip(tf.data.Dataset.from_tensor_slices(x), tf.data.Dataset.range(9))
    batches = pairs.skip(1).batch(2, drop_remainder=True)
    terms = batches.map(lambda rows, n: tf.reduce_sum(rows, 1) * tf.cast(n, tf.float32) * scale)
    return terms.reduce(tf.zeros([2]), lambda total, term: total * 0.5 + term)


def text(x: tf.Tensor, index: tf.Tensor) -> Sequence[tf.Tensor]:
    tf.debugging.assert_greater(index, 0)
    values, positions = tf.math.top_k(x, 2)
    return tf.switch_case(index, [lambda: values, lambda: values * [2.0, -np.inf]]), positions


def switch_merge(x: tf.Tensor, flag: tf.Tensor) -> Sequence[tf.Tensor]:
    """Two conditionals on one predicate, and the gradient of both."""
    y = tf.cond(flag, lambda: tf.exp(x) * x, lambda: -x)
    z = tf.cond(flag, lambda: tf.tanh(y), lambda: y * 3)
    return z, tf.gradients(z, x)


def frames(x: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    def repeat() -> tf.Tensor:
        return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y * 0.5 + x), (0, x))[1]

    rows = tf.cond(count > 0, repeat, lambda: x)
    return tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row, lambda: row[::-1]), rows)


class Regression(tf.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        self.w = tf.Variable(floats(3, 1), name="w")
        self.steps = tf.Variable(0, name="steps")
        self.rate = tf.Variable(0.25, name="rate")

    def predict(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"y": x @ self.w}

    def train(self, x: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ self.w - target) ** 2)
        self.w.assign_sub(self.rate * tape.gradient(loss, self.w))
        return {"steps": self.steps.assign_add(1), "loss": loss}


def saved_model() -> None:
    """`losses.npy` has those of five steps in a row, and `w.npy` the weights after them."""
    model, x, target, folder = Regression(), floats(4, 3), floats(4, 1), FOLDER / "regression"
    signatures = {
        "serving_default": tf.function(model.predict).get_concrete_function(spec(x)),
        "train": tf.function(model.train).get_concrete_function(spec(x), spec(target)),
    }
    tf.saved_model.save(model, str(folder / "model"), signatures)
    (folder / "model" / "fingerprint.pb").unlink()
    steps = [model.train(x, target) for _ in range(5)]
    save("regression", "model --signature train", [target, x], [steps[0]["loss"], np.int32(1)])
    np.save(folder / "losses.npy", [step["loss"].numpy() for step in steps])
    np.save(folder / "w.npy", model.w.numpy())


def reference_variables() -> None:
    x, folder = floats(2, 3), FOLDER / "reference_variables" / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        feed = v1.placeholder(tf.float32, [None, 3])
        total = v1.Variable(floats(3), use_resource=False)
        fetch = v1.assign_add(total, tf.reduce_sum(feed, 0)) * 2
        session.run(total.initializer)
        v1.saved_model.simple_save(session, str(folder), {"x": feed}, {"total": fetch})
        save("reference_variables", "model", [x], [session.run(fetch, {feed: x})])


def loaded_result(name: str, tags: list[str], x: np.ndarray) -> None:
    """Records what TensorFlow's own loader makes of a SavedModel with the tensors `x` and `y`."""
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, tags, str(FOLDER / name / "model"))
        save(name, "model", [x], [session.run("y:0", {"x:0": x})])


def init_op() -> None:
    """It changes a restored variable, gives two others their only values, and fills a table."""
    folder = FOLDER / "init_op" / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        x, local = v1.placeholder(tf.float32, [3], "x"), [v1.GraphKeys.LOCAL_VARIABLES]
        gain, factor = v1.Variable(floats(3)), v1.Variable(floats(3), use_resource=False)
        noise = v1.Variable(tf.random.normal([3], seed=5), collections=local)
        total = v1.Variable(floats(3), collections=local, use_resource=False)
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        y = tf.identity(x * gain + noise + v1.assign_add(total, x), "y")
        session.run([gain.initializer, factor.initializer])
        tables, change = v1.tables_initializer(), gain.assign(gain * factor)
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})},
            main_op=tf.group(v1.local_variables_initializer(), tables, change),
        )
        builder.save()
    loaded_result("init_op", ["serve"], floats(3))


def tags() -> None:
    builder = v1.saved_model.Builder(str(FOLDER / "tags" / "model"))
    for number, own in enumerate([["train"], ["serve", "tpu"], ["serve", "cpu"], ["eval"]]):
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [3], "x")
            y = tf.add(x, float(number), "y")
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
            if number == 0:
                builder.add_meta_graph_and_variables(session, own, {"serving_default": signature})
            else:
                builder.add_meta_graph(own, {"serving_default": signature})
    builder.save()
    loaded_result("tags", ["serve", "cpu"], floats(3))


def generator() -> None:
    """The low word of the counter overflows. The results have more than ten numbered names."""
    model, folder = tf.Module(), FOLDER / "generator" / "model"
    model.random = random = tf.random.Generator.from_state([-1000, 7, 12345], "philox")

    def draw(x: tf.Tensor) -> Sequence[tf.Tensor]:
        own = {"resource": random.state.handle, "algorithm": 1}
        results = [random.normal([3]) + x, random.uniform([2], 0, 99, tf.int32)]
        results += [random.truncated_normal([5]), random.uniform_full_int([2], tf.int32)]
        tf.raw_ops.RngSkip(delta=9, **own)
        results += [
            tf.raw_ops.StatefulUniform(shape=[3], dtype=tf.float64, **own),
            tf.raw_ops.StatefulStandardNormalV2(shape=[3], **own),
            tf.raw_ops.StatefulTruncatedNormal(shape=[3], **own),
            tf.raw_ops.StatefulUniformFullInt(shape=[3], dtype=tf.int32, **own),
            tf.raw_ops.StatefulUniformInt(shape=[3], minval=-5, maxval=50, **own),
        ]
        for _ in tf.range(3):
            x = x * 0.5 + random.uniform([3])
        return [*results, x, random.state[0] + 0]

    x = floats(3)
    traced = tf.function(draw).get_concrete_function(tf.TensorSpec([3]))
    tf.saved_model.save(model, str(folder), traced)
    (folder / "fingerprint.pb").unlink()
    loaded = tf.saved_model.load(str(folder))
    results = loaded.signatures["serving_default"](tf.constant(x))
    save("generator", "model", [x], [results[name] for name in sorted(results)])


def seeded_steps(x: tf.Tensor) -> tf.Tensor:
    """Ops with seeds go on in their streams from step to step."""
    for i in tf.range(5):
        x = x * 0.5 + tf.random.normal([3], seed=3)
        if i % 2 == 0:
            x += tf.random.uniform([3], seed=4)
    return x


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    function(loop_gradient, floats(4, 3), floats(3))
    function(branch_gradient, floats(2, 3), floats(3))
    function(compiled_gradient, floats(3))
    function(growing_array, floats(5, 2))
    function(nested_lists, floats(2, 3))
    function(dataset, floats(6, 3), floats())
    function(text, floats(4), np.array(1, np.int32), file="model.pbtxt")
    dataflow(switch_merge, floats(3), np.array(True))
    dataflow(frames, floats(4, 2), np.array(3, np.int32))
    saved_model()
    reference_variables()
    init_op()
    tags()
    generator()
    function(seeded_steps, floats(3))


if __name__ == "__main__":
    main()
