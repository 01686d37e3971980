"""TensorFlow models whose sizes depend on the data: SSD detectors, and greedy decoders.

Their weights are random. `compare_data_sizes.py` races them, and the tests record small ones.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import tensorflow as tf

# A score above this is a detection. It is the logistic function of 0.
THRESHOLD = 0.5
MOST_OVERLAP = 0.5
MOST_DETECTIONS = 100
# Of the changes to an anchor's center and size.
SCALES = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
ASPECTS = [1.0, 2.0, 0.5]


@dataclass
class Model:
    name: str
    function: Callable[..., Any]
    # The arguments of each call, by a name for it.
    calls: dict[str, Sequence[np.ndarray]]
    formats: Sequence[str] = ("saved", "tflite")

    def traced(self) -> Any:  # noqa: ANN401
        """Its inputs and results have names that sort in their order."""
        first = next(iter(self.calls.values()))
        specs = [tf.TensorSpec(x.shape, x.dtype, f"input_{i}") for i, x in enumerate(first)]
        return tf.function(self.function).get_concrete_function(*specs)


class Weights:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def __call__(self, *shape: int, terms: int = 0) -> tf.Tensor:
        spread = np.sqrt(2 / (terms or np.prod(shape[:-1])))
        return tf.constant(self.random.normal(0, spread, shape), tf.float32)


class Detector:
    """Depthwise-separable layers, with a head on each of the last three sizes."""

    def __init__(self, side: int, widths: Sequence[int], classes: int) -> None:
        new, self.classes = Weights(), classes
        self.image = new.random.uniform(-1, 1, (1, side, side, 3)).astype(np.float32)
        self.stem = new(3, 3, 3, widths[0])
        self.layers, self.heads, anchors = [], {}, []
        side = -(-side // 2)
        for number, (before, after) in enumerate(pairwise(widths)):
            stride = 2 if after > before else 1
            side = -(-side // stride)
            self.layers.append((new(3, 3, before, 1, terms=9), new(1, 1, before, after), stride))
            if after not in widths[number + 2 :] and after in sorted(set(widths))[-3:]:
                self.heads[number] = [new(1, 1, after, len(ASPECTS) * n) for n in (4, classes)]
                centers, size = (np.arange(side) + 0.5) / side, 3 / side
                anchors += [
                    [y, x, size / aspect**0.5, size * aspect**0.5]
                    for y in centers
                    for x in centers
                    for aspect in ASPECTS
                ]
        self.anchors = np.array(anchors, np.float32)

    def predict(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The changes to each anchor, and its logits."""
        x, changes, logits = tf.nn.relu6(tf.nn.conv2d(image, self.stem, 2, "SAME")), [], []
        for number, (spatial, mixing, stride) in enumerate(self.layers):
            x = tf.nn.relu6(tf.nn.depthwise_conv2d(x, spatial, [1, stride, stride, 1], "SAME"))
            x = tf.nn.relu6(tf.nn.conv2d(x, mixing, 1, "SAME"))
            if number in self.heads:
                own, scored = (tf.nn.conv2d(x, head, 1, "SAME") for head in self.heads[number])
                changes.append(tf.reshape(own, [-1, 4]))
                logits.append(tf.reshape(scored, [-1, self.classes]))
        return tf.concat(changes, 0), tf.concat(logits, 0)

    def candidates(self, image: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        changes, logits = self.predict(image)
        changes /= list(SCALES.values())
        centers = changes[:, :2] * self.anchors[:, 2:] + self.anchors[:, :2]
        halves = tf.exp(changes[:, 2:]) * self.anchors[:, 2:] / 2
        return tf.concat([centers - halves, centers + halves], 1), tf.sigmoid(logits + bias)

    def best_class(self, image: tf.Tensor, bias: tf.Tensor) -> Sequence[tf.Tensor]:
        """TFLite has only the padded op."""
        boxes, scores = self.candidates(image, bias)
        best = tf.reduce_max(scores, 1)
        picks, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=best,
            max_output_size=MOST_DETECTIONS,
            iou_threshold=MOST_OVERLAP,
            score_threshold=THRESHOLD,
            pad_to_max_output_size=True,
        )
        boxes, scores, best = (tf.gather(x, picks[:count]) for x in (boxes, scores, best))
        return boxes, best, tf.argmax(scores, 1)

    def masked(self, image: tf.Tensor, bias: tf.Tensor) -> Sequence[tf.Tensor]:
        boxes, scores = self.candidates(image, bias)
        found = tf.where(scores > THRESHOLD)
        boxes, scores = tf.gather(boxes, found[:, 0]), tf.gather_nd(scores, found)
        # Boxes of different classes are moved apart.
        apart = boxes + 16 * tf.cast(found[:, 1:], tf.float32)
        picks = tf.image.non_max_suppression(apart, scores, MOST_DETECTIONS, MOST_OVERLAP)
        return [tf.gather(x, picks) for x in (boxes, scores, found[:, 1])]

    def combined(self, image: tf.Tensor, bias: tf.Tensor) -> Sequence[tf.Tensor]:
        boxes, scores = self.candidates(image, bias)
        limits = MOST_DETECTIONS, MOST_DETECTIONS, MOST_OVERLAP, THRESHOLD
        return list(
            tf.image.combined_non_max_suppression(boxes[None, :, None], scores[None], *limits)
        )

    def postprocessed(self, image: tf.Tensor, bias: tf.Tensor) -> Sequence[tf.Tensor]:
        """The converter replaces a function that claims to implement TFLite's custom op."""
        options = {
            "max_detections": f"i: {MOST_DETECTIONS}",
            "max_classes_per_detection": "i: 1",
            "use_regular_nms": "b: true",
            "nms_score_threshold": f"f: {THRESHOLD}",
            "nms_iou_threshold": f"f: {MOST_OVERLAP}",
            "num_classes": f"i: {self.classes}",
        } | {name: f"f: {scale}" for name, scale in SCALES.items()}
        listed = " ".join(f'attr {{ key: "{key}" value {{ {x} }} }}' for key, x in options.items())
        stand_in = tf.function(
            lambda changes, scores, anchors: [tf.constant(0.0, name=f"y{i}") for i in range(4)],
            experimental_implements=f'name: "TFLite_Detection_PostProcess" {listed}',
        )
        changes, logits = self.predict(image)
        scores = tf.sigmoid(logits + bias)
        return list(stand_in(changes[None], scores[None], tf.constant(self.anchors)))

    def models(self) -> Iterator[Model]:
        """A bias on the logits decides how many detections there are."""
        logits = np.sort(self.predict(self.image)[1], axis=None)[::-1]
        many = min(1000, logits.size // 4)
        cuts = {"zero": logits[0] + 1, "one": logits[:2].mean(), "many": logits[many:][:2].mean()}
        calls: dict[str, Sequence[np.ndarray]] = {
            name: [self.image, np.array(-cut, np.float32)] for name, cut in cuts.items()
        }
        yield Model("ssd", self.best_class, calls)
        yield Model("ssd_masked", self.masked, calls, ["saved"])
        yield Model("ssd_combined", self.combined, calls, ["saved"])
        yield Model("ssd_custom_op", self.postprocessed, calls, ["tflite"])


class Decoder:
    """A transformer with one head, which goes on until it has made the end token."""

    def __init__(self, words: int, width: int, depth: int, longest: int) -> None:
        new, self.width, self.longest = Weights(), width, longest
        self.words, self.places = new(words, width, terms=2), new(longest, width, terms=1)
        self.layers = [
            [*(new(width, width) for _ in range(3)), new(width, 4 * width), new(4 * width, width)]
            for _ in range(depth)
        ]
        self.output = new(width, words)

    @staticmethod
    def normalized(x: tf.Tensor) -> tf.Tensor:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, 1, keepdims=True) + 1e-6)

    def attend(self, layer: Sequence[tf.Tensor], x: tf.Tensor, *memory: tf.Tensor) -> tf.Tensor:
        scores = tf.matmul(self.normalized(x) @ layer[0], memory[0], transpose_b=True)
        x += tf.nn.softmax(scores / self.width**0.5) @ memory[1]
        return x + tf.nn.relu(self.normalized(x) @ layer[3]) @ layer[4]

    def decode(
        self, step: Callable[..., Any], first: tf.Tensor, end: tf.Tensor, caches: int
    ) -> tf.Tensor:
        def goes_on(tokens: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
            return (tokens[-1] != end) & (tf.size(tokens) < self.longest)

        def body(tokens: tf.Tensor, *memory: tf.Tensor) -> Sequence[tf.Tensor]:
            x, *memory = step(tokens, *memory)  # type: ignore[assignment]
            token = tf.argmax(self.normalized(x) @ self.output, 1, tf.int32)
            return [tf.concat([tokens, token], 0), *memory]

        start = [first[None], *[tf.zeros([1, self.width])] * caches]
        shapes = [tf.TensorShape([None, *x.shape[1:]]) for x in start]
        return tf.while_loop(goes_on, body, start, shapes)[0]

    def appending(self, first: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        """Each step reads all the tokens so far."""

        def step(tokens: tf.Tensor) -> Sequence[tf.Tensor]:
            rows = tf.gather(self.words, tokens) + self.places[: tf.size(tokens)]
            x, rows = rows[-1:], self.normalized(rows)
            for layer in self.layers:
                x = self.attend(layer, x, rows @ layer[1], rows @ layer[2])
            return [x]

        return self.decode(step, first, end, 0)

    def caching(self, first: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        """Each step adds a row to each layer's keys and values."""

        def step(tokens: tf.Tensor, *memory: tf.Tensor) -> Sequence[tf.Tensor]:
            x = tf.gather(self.words, tokens[-1:]) + tf.gather(self.places, tf.shape(tokens) - 1)
            grown: list[tf.Tensor] = []
            for layer in self.layers:
                for weights in layer[1:3]:
                    grown.append(tf.concat([memory[len(grown)], self.normalized(x) @ weights], 0))
                x = self.attend(layer, x, *grown[-2:])
            return [x, *grown]

        return self.decode(step, first, end, 2 * len(self.layers))

    def models(self) -> Iterator[Model]:
        """The end token is one that first comes up at once, early, or late."""
        first = np.array(0, np.int32)
        for name, function in ("decode", self.appending), ("decode_cached", self.caching):
            tokens = function(tf.constant(first), tf.constant(-1)).numpy()
            fresh = tokens[np.sort(np.unique(tokens[:-1], return_index=True)[1])]
            ends = {"none": fresh[0], "short": fresh[len(fresh) // 4], "long": fresh[-1]}
            yield Model(name, function, {key: [first, np.array(x)] for key, x in ends.items()})


def to_tflite(traced: object) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    converter.allow_custom_ops = True
    return bytes(converter.convert())
