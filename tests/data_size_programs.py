"""Everyday TensorFlow whose sizes depend on the data, for `record_data_sizes.py`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(1)
Tensor = tf.Tensor


@dataclass
class Program:
    name: str
    body: Callable[..., Any]
    calls: Sequence[Sequence[Any]]
    # Whether it is recorded as a .tflite file too.
    converts: bool = True


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values: object) -> np.ndarray:
    return np.array(values, np.int32)


def loop(test: Callable[..., Any], body: Callable[..., Any], *start: Tensor) -> Sequence[Tensor]:
    """A loop whose values may change their first size."""
    shapes = [tf.TensorShape([None, *x.shape[1:]] if x.shape.rank else []) for x in start]
    return list(tf.while_loop(test, body, start, tuple(shapes)))


def masks(x: Tensor) -> object:
    rows = tf.boolean_mask(x, x[:, 0] > 0)
    rows = tf.boolean_mask(rows, tf.reduce_sum(rows, 1) > 0.5)
    return rows, tf.boolean_mask(rows, tf.reduce_max(x, 0) > 1, axis=1)


def unique_means(ids: Tensor) -> object:
    values, numbers = tf.unique(ids)
    sums = tf.math.unsorted_segment_sum(tf.cast(ids, tf.float32), numbers, tf.size(values))
    return values, sums


def most_frequent(ids: Tensor) -> object:
    values, _, counts = tf.unique_with_counts(ids)
    return tf.gather(values, tf.math.top_k(counts, tf.minimum(2, tf.size(counts))).indices)


def collapse_repeats(ids: Tensor) -> object:
    """As greedy CTC decoding does."""
    before = tf.concat([[-1], ids[:-1]], 0)
    return tf.boolean_mask(ids, (ids != before) & (ids != 0))


def run_lengths(ids: Tensor) -> object:
    starts = tf.where(tf.concat([[True], ids[1:] != ids[:-1]], 0))[:, 0]
    return tf.concat([starts[1:], [tf.size(ids, tf.int64)]], 0) - starts


def picks_of_each_image(boxes: Tensor, scores: Tensor) -> object:
    def one(pair: Sequence[Tensor]) -> Tensor:
        kept = tf.gather(pair[0], tf.image.non_max_suppression(*pair, 4, 0.3, 0.0))
        return tf.pad(kept, [[0, 4 - tf.shape(kept)[0]], [0, 0]])

    return tf.map_fn(one, (boxes, scores), fn_output_signature=tf.float32)


def picks_of_each_class(boxes: Tensor, scores: Tensor) -> object:
    found = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
    for number in tf.range(tf.shape(scores)[0]):
        picks = tf.image.non_max_suppression(boxes[0], scores[number], 5, 0.4, 0.5)
        found = found.write(number, tf.gather(boxes[0], picks))
    return found.concat()


def crop_detections(boxes: Tensor, scores: Tensor) -> object:
    kept = tf.gather(boxes[0], tf.image.non_max_suppression(boxes[0], scores[0], 5, 0.4, 0.5))
    image = tf.reshape(tf.range(32.0), [1, 4, 4, 2])
    crops = tf.image.crop_and_resize(image, kept, tf.zeros(tf.shape(kept)[:1], tf.int32), [3, 3])
    return tf.reduce_mean(tf.nn.conv2d(crops, tf.ones([2, 2, 2, 3]), 1, "VALID"), [1, 2])


def concatenated_pieces(x: Tensor) -> object:
    pieces = tf.TensorArray(tf.float32, tf.shape(x)[0], infer_shape=False, element_shape=[None])
    for number in tf.range(tf.shape(x)[0]):
        pieces = pieces.write(number, tf.boolean_mask(x[number], x[number] > 0))
    return pieces.concat()


def appended_rows(x: Tensor) -> object:
    kept = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    for row in x:
        if row[0] > 0:
            kept = kept.write(kept.size(), row)
    return kept.stack()


def beam_search(table: Tensor, end: Tensor) -> object:
    def step(beams: Tensor, scores: Tensor) -> Sequence[Tensor]:
        totals = scores[:, None] + tf.nn.log_softmax(tf.gather(table, beams[:, -1]))
        best = tf.math.top_k(tf.reshape(totals, [-1]), 3)
        longer = [tf.gather(beams, best.indices // 6), best.indices[:, None] % 6]
        return tf.concat(longer, 1), best.values

    def goes_on(beams: Tensor, _: Tensor) -> Tensor:
        return (tf.shape(beams)[1] < 7) & tf.reduce_any(beams[:1, -1] != end)

    shapes = tf.TensorShape([None, None]), tf.TensorShape([None])
    return tf.while_loop(goes_on, step, (tf.zeros([1, 1], tf.int32), tf.zeros([1])), shapes)


def chunk_sums(x: Tensor) -> object:
    def step(start: Tensor, sums: Tensor) -> Sequence[Tensor]:
        return start + 3, tf.concat([sums, tf.reduce_sum(x[start : start + 3], 0)[None]], 0)

    return loop(lambda start, _: start < tf.shape(x)[0], step, tf.constant(0), x[:0])[1]


def chunks_mapped(x: Tensor) -> object:
    def step(start: Tensor, done: Tensor) -> Sequence[Tensor]:
        return start + 4, tf.concat([done, tf.nn.softmax(x[start : start + 4], 0)], 0)

    return loop(lambda start, _: start < tf.shape(x)[0], step, tf.constant(0), x[:0])[1]


def sieve(count: Tensor) -> object:
    def step(left: Tensor, primes: Tensor) -> Sequence[Tensor]:
        return tf.boolean_mask(left, left % left[0] != 0), tf.concat([primes, left[:1]], 0)

    start = tf.range(2, count + 2), tf.zeros([0], tf.int32)
    return loop(lambda left, _: tf.size(left) > 0, step, *start)[1]


def halving(x: Tensor) -> object:
    def step(x: Tensor) -> Sequence[Tensor]:
        x = tf.pad(x, [[0, tf.shape(x)[0] % 2], [0, 0]])
        return [x[::2] + x[1::2]]

    return loop(lambda x: tf.shape(x)[0] > 1, step, x)


def doubling(count: Tensor) -> object:
    return loop(lambda x: tf.size(x) < count, lambda x: [tf.concat([x, x + 1], 0)], tf.zeros([1]))


def collatz(count: Tensor) -> object:
    def step(path: Tensor) -> Sequence[Tensor]:
        last = path[-1:]
        return [tf.concat([path, tf.where(last % 2 == 0, last // 2, 3 * last + 1)], 0)]

    return loop(lambda path: path[-1] > 1, step, count[None])


def finished_rows_leave(x: Tensor) -> object:
    def step(live: Tensor, total: Tensor) -> Sequence[Tensor]:
        live = tf.boolean_mask(live, tf.reduce_max(tf.abs(live), 1) > 0.3) / 2
        return live, total + tf.reduce_sum(live)

    return loop(lambda live, _: tf.shape(live)[0] > 0, step, x, tf.constant(0.0))


def nested_growth(count: Tensor) -> object:
    def row(outer: Tensor, done: Tensor) -> Sequence[Tensor]:
        def cell(inner: Tensor, done: Tensor) -> Sequence[Tensor]:
            return inner + 1, tf.concat([done, [outer * inner]], 0)

        return outer + 1, loop(lambda inner, _: inner < outer, cell, tf.constant(0), done)[1]

    return loop(lambda outer, _: outer < count, row, tf.constant(0), tf.zeros([0], tf.int32))[1]


def fallback(x: Tensor) -> object:
    kept = tf.boolean_mask(x, x[:, 0] > 0)
    return tf.cond(tf.shape(kept)[0] > 0, lambda: kept, lambda: tf.zeros([1, 3])) * 2


def pad_or_cut(x: Tensor) -> object:
    missing = 4 - tf.shape(kept := tf.boolean_mask(x, x[:, 1] > 0))[0]
    return tf.cond(missing > 0, lambda: tf.pad(kept, [[0, missing], [0, 0]]), lambda: kept[:4])


def distances(x: Tensor) -> object:
    a, b = tf.boolean_mask(x, x[:, 0] > 0), tf.boolean_mask(x, x[:, 1] < 0)
    return tf.reduce_sum(tf.square(a[:, None] - b[None]), 2), tf.matmul(a, b, transpose_b=True)


def same_mask_twice(x: Tensor) -> object:
    a, b = (tf.boolean_mask(x[:, column], x[:, 2] > 0) for column in (0, 1))
    return tf.stack([a * b, a - b], 1)


def routed(x: Tensor) -> object:
    """As a mixture of experts does."""
    choices = tf.argmax(x, 1, tf.int32)
    parts = tf.dynamic_partition(x, choices, 3)
    places = tf.dynamic_partition(tf.range(tf.shape(x)[0]), choices, 3)
    return tf.dynamic_stitch(places, [part @ (tf.eye(3) + i) for i, part in enumerate(parts)])


def written_back(x: Tensor) -> object:
    places = tf.where(x > 0)
    return tf.tensor_scatter_nd_update(x, places, tf.cumsum(tf.gather_nd(x, places)))


def nucleus(x: Tensor) -> object:
    shares = tf.sort(tf.nn.softmax(tf.reshape(x, [-1])), direction="DESCENDING")
    return shares[: tf.reduce_sum(tf.cast(tf.cumsum(shares) < 0.7, tf.int32)) + 1]


def median(x: Tensor) -> object:
    kept = tf.sort(tf.concat([x[x > 0], [0.0]], 0))
    return kept[tf.size(kept) // 2], tf.argsort(x[x > 0])


def trimmed(x: Tensor) -> object:
    loud = tf.where(tf.concat([tf.abs(x[:, 0]) > 0.5, [True]], 0))[:, 0]
    return x[tf.reduce_min(loud) : tf.reduce_max(loud[:-1])]


def masked_gradient(x: Tensor) -> object:
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.square(tf.boolean_mask(x, x[:, 0] > 0)))
    return tf.convert_to_tensor(tape.gradient(loss, x))


def attention(x: Tensor) -> object:
    kept = tf.boolean_mask(x, x[:, 0] > 0)
    mask = tf.linalg.band_part(tf.ones([tf.shape(kept)[0]] * 2), -1, 0)
    return tf.nn.softmax(tf.matmul(kept, kept, transpose_b=True) + (mask - 1) * 1e9) @ kept


def programs() -> Iterator[Program]:
    """Each has calls with many results, with none and with one."""
    rows = [[normal(11, 3)], [-np.abs(normal(2, 3))], [np.abs(normal(1, 3)) + 1], [normal(300, 3)]]
    few = [*rows[:3], [normal(0, 3)]]
    ids = [[ints(3, 3, 0, 1, 1, 3, 0, 0, 2)], [ints(0, 0)], [ints(4)]]
    counts = [[np.array(count, np.int32)] for count in (7, 0, 1, 27)]
    corners = RANDOM.uniform(0, 1, (3, 9, 4)).astype(np.float32)
    scenes = [[corners, normal(3, 9)], [corners[:1], normal(1, 9) - 9]]
    groups: list[tuple[Sequence[Sequence[Any]], bool, Sequence[Callable[..., Any]]]] = [
        (rows, True, [masks, chunk_sums, chunks_mapped, halving, fallback]),
        (rows, True, [pad_or_cut, same_mask_twice, nucleus]),
        (rows, False, [concatenated_pieces, appended_rows, routed, written_back, median]),
        (few, False, [finished_rows_leave, distances, attention, trimmed, masked_gradient]),
        (ids, True, [unique_means, collapse_repeats, run_lengths]),
        (ids, False, [most_frequent]),
        (counts, True, [doubling, collatz]),
        (counts, False, [sieve, nested_growth]),
        (scenes, False, [picks_of_each_image, picks_of_each_class, crop_detections]),
    ]
    for calls, converts, bodies in groups:
        yield from (Program(body.__name__, body, calls, converts) for body in bodies)
    table = normal(6, 6)
    yield Program("beam_search", beam_search, [[table, np.array(n, np.int32)] for n in range(4)])

    def positive(x: Tensor) -> Tensor:
        return tf.boolean_mask(x, x[:, 0] > 0)

    formulas: dict[str, Callable[..., Any]] = {
        "repeat": lambda x: tf.repeat(x, x),
        "sequence_mask": lambda x: tf.sequence_mask(x),
        "one_hot": lambda x: tf.one_hot(x, tf.reduce_max(x) + 1),
        "tile": lambda x: tf.tile(x[None], [x[0], x[-1]]),
        "mesh": lambda x: tf.meshgrid(tf.range(x[0]), tf.range(x[-1] + 1)),
        "eye": lambda x: tf.eye(x[0]),
        "spaced": lambda x: tf.linspace(0.0, 1.0, x[0] + 2),
        "split": lambda x: tf.split(x, [x[0] // 4, -1]),
        "resize": lambda x: tf.image.resize(
            tf.reshape(tf.range(6.0), [2, 3, 1]), x[0] + ints(1, 2)
        ),
        "confusion": lambda x: tf.math.confusion_matrix(x, x[::-1]),
        "bins": lambda x: tf.math.bincount(x, minlength=2),
        "sorted_search": lambda x: tf.searchsorted(tf.sort(tf.unique(x).y), x),
    }
    yield from (Program(name, body, ids, False) for name, body in formulas.items())
    formulas = {
        "moments": lambda x: tf.nn.moments(positive(x), [0]),
        "extremes": lambda x: [tf.reduce_max(positive(x), 0), tf.reduce_logsumexp(positive(x))],
        "frames": lambda x: tf.signal.frame(x[x > 0], 3, 2, pad_end=True),
        "rolled": lambda x: tf.roll(positive(x), 1, 0)[::-1],
        "scanned": lambda x: tf.scan(tf.add, tf.concat([x[:1], positive(x)], 0)),
        "flattened": lambda x: tf.reshape(tf.transpose(positive(x)), [-1])[1:-1],
        "filtered": lambda x: tf.nn.conv1d(positive(x)[None], tf.ones([3, 3, 2]), 2, "SAME"),
        "spectra": lambda x: tf.abs(tf.signal.stft(x[x > 0], 4, 2, pad_end=True)),
        "padded_spectrum": lambda x: tf.abs(tf.signal.rfft(tf.pad(x[x > 0], [[1, 0]]), [8])),
        "drawn": lambda x: tf.random.stateless_categorical(
            tf.pad(x[x > 0], [[1, 0]])[None], 3, [1, 2]
        ),
        "diagonal": lambda x: tf.linalg.diag(positive(x)[:, 0]),
        "pooled": lambda x: tf.nn.max_pool1d(positive(x)[None], 2, 2, "SAME"),
        "outer_product": lambda x: tf.einsum("ia,jb->ij", positive(x), positive(-x)),
        "reflected": lambda x: tf.pad(
            tf.pad(positive(x), [[2, 0], [0, 0]]), [[1, 1], [0, 0]], "REFLECT"
        ),
        "pairs": lambda x: tf.reshape((y := x[x > 0])[: tf.size(y) // 2 * 2], [-1, 2]),
        "ragged_joined": lambda x: tf.concat(
            [tf.ragged.boolean_mask(y, y > 0) for y in (x, -x)], 1
        ).to_tensor(),
        "middle": lambda x: tf.raw_ops.NthElement(
            input=tf.pad(x[x > 0], [[1, 0]]), n=tf.size(x[x > 0]) // 2
        ),
        "ragged_mask": lambda x: tf.ragged.boolean_mask(x, x > 0).to_tensor(),
    }
    yield from (
        Program(name, body, [*rows[:3], [normal(70, 3)]], False) for name, body in formulas.items()
    )
