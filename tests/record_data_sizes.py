"""Writes data/sizes/: models whose sizes depend on the data, with the outcomes of several calls.

In each archive, `CASE/files/` holds the files, of which `CASE/model` names the model. `CASE/K/inN`
are the inputs of call K. `CASE/K/outN` are its results, or else the framework raised, and
`CASE/K/error` is a part of hlolift's message. Needs tensorflow and ai-edge-litert, and bench/ on
PYTHONPATH.
"""

import os

# Its own kernels are the ones that TensorFlow has on every processor.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from data_size_models import SCALES, Decoder, Detector, to_tflite
from data_size_programs import programs
from flatbuffers import flexbuffers
from record_edges import floats, index, ints, scalar
from record_tflite import F32, I32, Graph, Type

FOLDER = Path(__file__).parent / "data" / "sizes"
RANDOM = np.random.default_rng(0)
raw, v1 = tf.raw_ops, tf.compat.v1

Body = Callable[..., Any]
# The inputs, and after them a part of the error if the call must fail.
Call = Sequence[Any]
ARCHIVES: dict[str, dict[str, Any]] = {"tensorflow": {}, "tflite": {}}


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def longs(*values: object) -> np.ndarray:
    return np.array(values, np.int64)


def boxes(*shape: int) -> np.ndarray:
    """Some are flipped."""
    corners = RANDOM.uniform(0, 0.8, (*shape, 2))
    sizes = RANDOM.uniform(-0.1, 0.6, (*shape, 2))
    return np.concatenate([corners, corners + sizes], -1).astype(np.float32)


def arrays(call: Call) -> list[np.ndarray]:
    return [x for x in call if not isinstance(x, str)]


def add(name: str, run: Body, calls: Sequence[Call], files: dict[str, bytes], **texts: str) -> None:
    model = min(files).split("/")[0]
    tensors: dict[str, Any] = {f"files/{key}": x for key, x in files.items()}
    tensors |= {key: x.encode() for key, x in (texts | {"model": model}).items()}
    for number, call in enumerate(calls):
        tensors |= {f"{number}/in{i}": x for i, x in enumerate(arrays(call))}
        try:
            results = run(*arrays(call))
        except (tf.errors.OpError, RuntimeError):
            if not isinstance(call[-1], str):
                raise
            tensors[f"{number}/error"] = call[-1].encode()
            continue
        assert not isinstance(call[-1], str), (name, number, results)
        tensors |= {f"{number}/out{i}": np.asarray(x) for i, x in enumerate(results)}
    ARCHIVES["tflite" if model.endswith("tflite") else "tensorflow"].update(
        (f"{name}/{key}", np.frombuffer(x, np.uint8) if isinstance(x, bytes) else x)
        for key, x in tensors.items()
    )


def specs(calls: Sequence[Call]) -> list[tf.TensorSpec]:
    """A size is open if the calls differ in it."""
    found = []
    for number, same in enumerate(zip(*map(arrays, calls), strict=True)):
        axes = zip(*(x.shape for x in same), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        found.append(tf.TensorSpec(shape, same[0].dtype, f"input_{number}"))
    return found


def trace(body: Body, calls: Sequence[Call]) -> Any:  # noqa: ANN401
    return tf.function(body).get_concrete_function(*specs(calls))


def graph(name: str, body: Body, *calls: Call) -> None:
    traced = trace(body, calls)
    feeds, fetches = (" ".join(x.name for x in xs) for xs in (traced.inputs, traced.outputs))
    files = {"model.pb": traced.graph.as_graph_def().SerializeToString()}

    def run(*inputs: np.ndarray) -> object:
        return tf.nest.flatten(traced(*map(tf.constant, inputs)), expand_composites=True)

    add(name, run, calls, files, feeds=feeds, fetches=fetches)


def saved(name: str, body: Body, *calls: Call, holding: object = None) -> None:
    module = tf.Module()
    module.held = holding
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        tf.saved_model.save(module, str(path), trace(body, calls))
        loaded = tf.saved_model.load(str(path))
        kept = [path / "saved_model.pb", *path.glob("variables/*")]
        files = {str(file.relative_to(folder)): file.read_bytes() for file in kept}

    def run(*inputs: np.ndarray) -> object:
        named = {f"input_{i}": tf.constant(x) for i, x in enumerate(inputs)}
        return [x for _, x in sorted(loaded.signatures["serving_default"](**named).items())]

    add(name, run, calls, files)


def lite(name: str, model: bytes, *calls: Call, finish: Body = lambda results: results) -> None:
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)

    def result(detail: dict[str, Any]) -> object:
        """LiteRT does not give out an empty tensor."""
        is_empty = 0 in detail["shape"]
        return (
            np.zeros(detail["shape"], detail["dtype"])
            if is_empty
            else interpreter.get_tensor(detail["index"])
        )

    # The converter may reorder the inputs.
    names = [detail["name"] for detail in interpreter.get_input_details()]
    calls = tuple([call[sorted(names).index(own)] for own in names] for call in calls)

    def run(*inputs: np.ndarray) -> object:
        pairs = list(zip(interpreter.get_input_details(), inputs, strict=True))
        for detail, x in pairs:
            interpreter.resize_tensor_input(detail["index"], x.shape)
        interpreter.allocate_tensors()
        for detail, x in pairs:
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
        return finish([result(detail) for detail in interpreter.get_output_details()])

    add(name, run, calls, {"model.tflite": model})


def both(name: str, body: Body, *calls: Call) -> None:
    graph(name, body, *calls)
    lite(name, to_tflite(trace(body, calls)), *calls)


def suppression() -> None:
    image = tf.image
    scenes = [[boxes(n), normal(n), index(most)] for n, most in [(90, 50), (0, 3), (1, 1), (9, 0)]]
    scenes.append([boxes(40).round(1), normal(40).round(), index(99)])
    negative = [*scenes[0][:2], index(-1), "negative"]
    named = "boxes", "scores", "max_output_size"

    def op(name: str, *inputs: tf.Tensor, **others: object) -> object:
        return getattr(raw, name)(**dict(zip(named, inputs, strict=True)), **others)

    graph("v1", partial(op, "NonMaxSuppression"), *scenes)
    graph("v2", partial(op, "NonMaxSuppressionV2", iou_threshold=0.1), *scenes)
    graph("v3", partial(image.non_max_suppression, score_threshold=0.0), *scenes, negative)
    limits = {"iou_threshold": 0.3, "score_threshold": -0.5}
    graph("v4", partial(op, "NonMaxSuppressionV4", **limits), *scenes)
    padded = partial(op, pad_to_max_output_size=True, **limits)
    graph("v4_padded", partial(padded, "NonMaxSuppressionV4"), *scenes)
    graph("v5_hard", partial(padded, "NonMaxSuppressionV5", soft_nms_sigma=0.0), *scenes)
    soft = [[*scene, scalar(sigma)] for scene in scenes[:4] for sigma in (0.4, 0)]
    graph(
        "v5_soft",
        lambda b, s, n, sigma: image.non_max_suppression_with_scores(b, s, n, 0.3, -1.0, sigma),
        *soft,
        [*scenes[0], scalar(-1), "negative"],
    )
    matrices = [[normal(n, n), normal(n), index(most)] for n, most in [(40, 30), (0, 1), (3, 2)]]
    graph("overlaps", partial(image.non_max_suppression_overlaps, overlap_threshold=1.2), *matrices)
    sizes = [(2, 50), (1, 1), (3, 7)]
    for name, own, is_padded in ("shared", 1, False), ("own", 3, True):
        combined = partial(
            image.combined_non_max_suppression,
            max_output_size_per_class=6,
            max_total_size=20,
            score_threshold=0.1,
            pad_per_class=is_padded,
            clip_boxes=is_padded,
        )
        calls = [[boxes(batch, n, own), normal(batch, n, 3)] for batch, n in sizes]
        graph(f"combined_{name}", combined, *calls, [calls[0][0], calls[0][1] - 9])

    pixels = normal(2, 5, 6, 2)
    calls = [[pixels, boxes(n) * 1.5 - 0.2, ints(*[1, 0, 1, 1, 0][:n])] for n in (5, 0)]
    calls.append([pixels, floats([0, 0, 1, 1]), ints(1)])
    for method, size in ("bilinear", [3, 4]), ("nearest", [4, 1]):
        crop = partial(image.crop_and_resize, crop_size=size, method=method, extrapolation_value=7)
        graph(f"crop_{method}", crop, *calls, [pixels, boxes(1), ints(2), "box index 2"])


def lite_suppression() -> None:
    for sigma in 0, 0.4:
        g = Graph()
        inputs = [g.input([50, 4]), g.input([50]), g.input([], I32)]
        limits = [g.constant(x, F32) for x in (0.5, 0.1, sigma)]
        g.op("NON_MAX_SUPPRESSION_V5", inputs + limits, [I32, F32, I32])
        calls = [
            [boxes(50), normal(50) + shift, index(n)] for shift, n in [(0, 9), (1, 60), (-9, 2)]
        ]
        lite(f"v5_sigma_{sigma}", g.packed(), *calls)

    def cleared(results: list[np.ndarray], listed: int) -> list[np.ndarray]:
        """Beyond the detections, LiteRT leaves whatever was in the memory."""
        for x in results[:3]:
            x[:, int(results[3][0]) * listed :] = 0
        return results

    for name, listed, is_regular, is_quantized in [
        ("fast", 1, False, False),
        ("fast_two_classes", 2, False, False),
        ("regular", 1, True, False),
        ("fast_quantized", 1, False, True),
        ("regular_quantized", 1, True, True),
    ]:
        g, ty = Graph(), Type("uint8", [1 / 32], 128) if is_quantized else F32

        def stored(x: np.ndarray, ty: Type = ty) -> np.ndarray:
            return (x * 32 + 128).clip(0, 255).astype(np.uint8) if ty.scales else x

        anchors = g.constant(stored(RANDOM.uniform(0.2, 0.8, (60, 4))), ty)
        g.op("CUSTOM", [g.input([1, 60, 6], ty), g.input([1, 60, 4], ty), anchors], [F32] * 4)
        g.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
        options = {
            "max_detections": 12,
            "max_classes_per_detection": listed,
            "detections_per_class": 5,
            "use_regular_nms": is_regular,
            "nms_score_threshold": 0.5,
            "nms_iou_threshold": 0.4,
            "num_classes": 3,
            "_output_types": ["float"],
        }
        g.own.operators[-1].customOptions = list(flexbuffers.Dumps(options | SCALES))
        one = np.zeros((1, 60, 4), np.float32) + floats(0, 0.1, 0.2, 0.3)
        one[0, 7, 2] = 0.5
        scores = [normal(1, 60, 4), normal(1, 60, 4) - 1.5, one, one - 1]
        calls = [[stored(normal(1, 60, 6)), stored(x)] for x in scores]
        lite(f"detection_{name}", g.packed(), *calls, finish=partial(cleared, listed=listed))


def tables() -> None:
    lookup, keys = tf.lookup, longs(70, -3, 2**40, 5, 0, 70)
    calls = [[longs([5, 6], [70, -3], [2**40, 2**41], [-9, 0])], [np.zeros((0, 2), np.int64)]]

    def static() -> Any:  # noqa: ANN401
        values = floats(1, 2, 3, 4, 5, 1)
        return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(keys, values), -1)

    table, words = static(), lookup.KeyValueTensorInitializer(["a"], [1])
    held = [table, lookup.StaticHashTable(words, 0)]

    def read(x: tf.Tensor, table: Any) -> object:  # noqa: ANN401
        looped = tf.map_fn(
            table.lookup, tf.pad(x, [[1, 0], [0, 0]]), fn_output_signature=tf.float32
        )
        return table.lookup(x), looped, table.size(), tf.sort(table.export()[0])

    saved("static_table", partial(read, table=table), *calls, holding=held)
    with tf.Graph().as_default() as built, v1.Session() as session:
        feed = v1.placeholder(tf.int64, [None, 2])
        fetch = static().lookup(feed)
        session.run(v1.tables_initializer())
        files = {"model.pb": built.as_graph_def().SerializeToString()}
        names = {"feeds": feed.name, "fetches": fetch.name}
        add("graph_table", lambda x: [session.run(fetch, {feed: x})], calls, files, **names)
    for name, default, count in ("mutable", 9.0, 5), ("rows", [8.0, 9], 5), ("empty", 9.0, 0):
        table = lookup.experimental.MutableHashTable(tf.int64, tf.float32, default)
        table.insert(keys[:count], normal(count, *np.shape(default)))
        saved(f"{name}_table", partial(read, table=table), *calls, holding=table)
    layer = keras.layers.IntegerLookup(vocabulary=[12, 70, -3, 5], num_oov_indices=2, mask_token=0)
    saved("integer_lookup", lambda x: layer(x), *calls, holding=[layer, layer.lookup_table])

    g = Graph()
    operands = [g.input([4], I32), g.constant([-5, 2, 3, 11, 40]), g.weights(5, 2)]
    g.op("HASHTABLE_LOOKUP", operands, [F32, Type("uint8")])
    lite("hashtable_lookup", g.packed(), [ints(3, 4, -5, 40)], [ints(-6, 41, 2, 2)])
    g = Graph()
    operands = [g.input([4], I32), g.input([4, 2], I32), g.input([2], I32), g.input([4])]
    for combiner in range(3):
        own = [*operands, g.weights(5, 3)]
        g.op("EMBEDDING_LOOKUP_SPARSE", own, F32, "EmbeddingLookupSparse", combiner=combiner)
    places, weights = ints([0, 0], [0, 1], [2, 0], [3, 3]), floats(2, 0.5, 1, 3)
    calls = [[ints(1, 3, 0, 1), places, ints(rows, 4), weights] for rows in (4, 6)]
    lite("embedding_lookup_sparse", g.packed(), *calls)


def ragged_and_sparse() -> None:
    ranges = [ints(0, 5, 8), ints(3, 3, 1), ints(1, 1, -3)], [ints()] * 3
    graph("ragged_range", tf.ragged.range, *ranges, [ints(0), ints(1), ints(0), "step"])
    graph("ragged_float_range", lambda x: tf.ragged.range(0.5, x, 0.25), [floats(1.6, 0, 1)])
    rows = [
        [normal(6, 2), longs(2, 0, 3, 1)],
        [normal(0, 2), longs(0, 0)],
        [normal(2, 2), longs(2)],
    ]
    ragged = tf.RaggedTensor.from_row_lengths

    def nested(x: tf.Tensor, lengths: tf.Tensor) -> tf.RaggedTensor:
        return ragged(ragged(x, lengths), tf.stack([1, 0, tf.size(lengths, tf.int64) - 1]))

    graph("ragged_gather", lambda *x: tf.gather(nested(*x), [[2, 0], [1, 2]]).to_tensor(), *rows)
    graph("ragged_to_dense", lambda *x: ragged(*x).to_tensor(9.0, shape=[3, None, 2]), *rows)
    graph("ragged_to_sparse", lambda *x: nested(*x).to_sparse(), *rows)
    graph("ragged_means", lambda *x: tf.reduce_sum(ragged(*x) * 2, 1), *rows)
    numbered = [[normal(5), longs(0, 0, 2, 2, 2)], [normal(0), longs()]]
    graph("row_numbers", lambda *x: tf.RaggedTensor.from_value_rowids(*x).to_tensor(), *numbered)
    dense = [
        [ints([0, 3, 1], [0, 0, 0], [2, 0, 4], [0, 0, 0])],
        [ints([0, 0, 0])],
        [ints([1, 2, 3])],
    ]
    sparse, table = tf.sparse.from_dense, normal(5, 2)
    graph("fill_empty_rows", lambda x: tf.sparse.fill_empty_rows(sparse(x), 7), *dense)
    graph("sparse_slice", lambda x: tf.sparse.slice(sparse(x), [0, 1], [3, 9]), *dense)
    graph("sparse_reshape", lambda x: tf.sparse.reshape(sparse(x), [3, -1]), *dense)
    graph("sparse_transpose", lambda x: tf.sparse.transpose(sparse(x)), *dense)
    graph("sparse_sum", lambda x: tf.sparse.reduce_sum(sparse(x), 1), *dense)
    speech = [[normal(9, 3, 3), ints(9, 0, 5)], [normal(1, 1, 3), ints(0)]]
    for merges in False, True:
        graph(
            f"ctc_{merges}".lower(),
            partial(tf.nn.ctc_greedy_decoder, merge_repeated=merges),
            *speech,
        )
    multiply = tf.sparse.sparse_dense_matmul
    graph("sparse_product", lambda x: multiply(sparse(tf.cast(x, "float32")), table[:3]), *dense)
    graph("embeddings", lambda x: tf.nn.safe_embedding_lookup_sparse(table, sparse(x)), *dense)


def random_numbers() -> None:
    def steps(count: tf.Tensor) -> object:
        drawn = tf.zeros([0])
        for step in tf.range(count):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(drawn, tf.TensorShape([None]))]
            )
            drawn = tf.concat([drawn, tf.random.uniform([step + 1], seed=3)], 0)
            if step % 2 == 1:
                drawn += tf.random.normal(tf.shape(drawn), seed=4)
        return drawn

    def fixed_steps(count: tf.Tensor) -> object:
        x = tf.zeros([3])
        for step in tf.range(count):
            x = x / 2 + tf.random.uniform([3], seed=3)
            if step % 2 == 1:
                x += tf.random.normal([3], seed=4)
        return x

    def sampled(count: tf.Tensor) -> object:
        tokens = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[])
        for step in tf.range(count):
            token = tf.random.stateless_categorical([[0.0, 1, 0.5]], 1, [step, 7])
            tokens = tokens.write(step, token[0, 0])
        return tokens.stack(), tf.random.shuffle(tf.range(count), seed=1)

    tf.random.set_seed(1)
    calls = [[index(count)] for count in (4, 0, 3)]
    graph("random_growth", steps, *calls)
    graph("random_steps", fixed_steps, *calls)
    # LiteRT starts a stream again each time that it enters a loop or a branch.
    lite("random_steps", to_tflite(trace(fixed_steps, calls)), calls[2])
    both("random_shape", lambda count: tf.random.uniform([count, 2], seed=5), calls[0])
    graph("random_tokens", sampled, *calls)
    tf.random.set_seed(None)


def dataflow(name: str, body: Body, *calls: Call) -> None:
    """With the control flow of TensorFlow 1, as older detectors have it."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as built, v1.Session() as session:
        feeds = [v1.placeholder(x.dtype, x.shape) for x in specs(calls)]
        fetch = body(*feeds)
        add(
            name,
            lambda *inputs: [session.run(fetch, dict(zip(feeds, inputs, strict=True)))],
            calls,
            {"model.pb": built.as_graph_def().SerializeToString()},
            feeds=" ".join(x.name for x in feeds),
            fetches=fetch.name,
        )
    v1.enable_control_flow_v2()


def whole_models() -> None:
    for model in *Detector(32, [2, 4, 6, 8], 3).models(), *Decoder(30, 8, 1, 12).models():
        if "saved" in model.formats:
            saved(model.name, model.function, *model.calls.values())
        if "tflite" in model.formats:
            lite(model.name, to_tflite(model.traced()), *model.calls.values())


def main() -> None:
    suppression()
    lite_suppression()
    tables()
    ragged_and_sparse()
    random_numbers()
    whole_models()
    for program in programs():
        (both if program.converts else graph)(program.name, program.body, *program.calls)
        if program.name in ("picks_of_each_image", "chunks_mapped", "fallback"):
            dataflow(f"{program.name}_in_frames", program.body, *program.calls)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, tensors in ARCHIVES.items():
        np.savez_compressed(FOLDER / f"{name}.npz", **tensors)


if __name__ == "__main__":
    main()
