"""`hlolift.InferenceSession`. What it says of the file is what ONNX Runtime 1.32 says."""

import pickle
import shutil
from pathlib import Path

import hlolift as ort
import numpy as np
import pytest

X, SCALE = np.array([[1, 2, 3], [4, 5, 6]], np.float32), np.array([1, 0, -1], np.float32)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """A protocol buffer with these numbered fields."""

    def varint(n: int) -> bytes:
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def field(number: int, value: int | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(field(*own) for own in fields)


def port(name: str, element: int, *sizes: int | str) -> bytes:
    shape = message(*((1, message((1 if isinstance(n, int) else 2, n))) for n in sizes))
    return message((1, name), (2, message((1, message((1, element), (2, shape))))))


def model(*, is_external: bool = False) -> bytes:
    place = (13, message((1, "location"), (2, "scale.data"))), (14, 1)
    data = place if is_external else [(9, SCALE.tobytes())]
    graph = message(
        (1, message((1, "input.1"), (1, "scale"), (2, "scaled"), (4, "Mul"))),
        (1, message((1, "self"), (2, "negated"), (4, "Neg"))),
        (2, "the graph"),
        (5, message((1, 3), (2, 1), (8, "scale"), *data)),
        (10, "of the graph"),
        (11, port("input.1", 1, "batch", 3)),
        (11, port("self", 7)),
        (12, port("scaled", 1, "batch", 3)),
        (12, port("negated", 7)),
    )
    about = (2, "a test"), (4, "org.example"), (5, 7), (6, "of the model")
    labels = message((1, "labels"), (2, "cat,dog"))
    return message((1, 8), *about, (7, graph), (8, message((2, 17))), (14, labels))


FEED = {"input.1": X, "self": np.array(5)}


def test_outputs_are_chosen_by_name() -> None:
    session = ort.InferenceSession(model(), providers=ort.get_available_providers())
    scaled, negated = outputs = session.run(None, FEED)
    assert type(outputs) is list
    assert (scaled.tolist(), negated.tolist()) == ([[1, 0, -3], [4, 0, -6]], -5)
    assert session.run(["negated"], FEED) == [-5]
    assert [own.shape for own in session.run(["negated", "scaled"], FEED)] == [(), (2, 3)]
    assert session.run([], FEED | {"input.1": X[:1]})[0].shape == (1, 3)


def test_it_describes_the_file() -> None:
    session = ort.InferenceSession(model())
    ports = session.get_inputs() + session.get_outputs()
    assert [(own.name, own.type, own.shape) for own in ports] == [
        ("input.1", "tensor(float)", ["batch", 3]),
        ("self", "tensor(int64)", []),
        ("scaled", "tensor(float)", ["batch", 3]),
        ("negated", "tensor(int64)", []),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version) == ("a test", "org.example", 7)
    assert (meta.graph_name, meta.graph_description) == ("the graph", "of the graph")
    assert (meta.description, meta.custom_metadata_map) == ("of the model", {"labels": "cat,dog"})
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_wrong_names_are_refused() -> None:
    session = ort.InferenceSession(model())
    with pytest.raises(ort.Error, match="no output is called 'sum'; the model has scaled, negated"):
        session.run(["sum"], FEED)
    with pytest.raises(ValueError, match=r"expected the inputs \(input.1, self\), found \(self\)"):
        session.run(None, {"self": 1})


def test_options_are_taken() -> None:
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with pytest.warns(UserWarning, match="not on CUDAExecutionProvider"):
        session = ort.InferenceSession(model(), options, [("CUDAExecutionProvider", {})])
    assert session.run(["negated"], FEED, run_options) == [-5]
    run_options.terminate = True
    with pytest.raises(ort.Error, match="cancelled"):
        session.run(None, FEED, run_options)
    options.intra_op_num_threads = 10**6
    with pytest.raises(ort.Error, match="threads, found 1000000"):
        ort.InferenceSession(model(), sess_options=options).run(None, FEED)


def test_a_pickle_holds_external_data(tmp_path: Path) -> None:
    (folder := tmp_path / "model").mkdir()
    (folder / "model.onnx").write_bytes(model(is_external=True))
    SCALE.tofile(folder / "scale.data")
    session = ort.InferenceSession(folder / "model.onnx")
    shutil.rmtree(folder)
    assert np.array_equal(pickle.loads(pickle.dumps(session)).run(None, FEED)[0], X * SCALE)


def test_bytes_have_no_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    SCALE.tofile("scale.data")
    with pytest.raises(ort.Error, match=r"scale\.data"):
        ort.InferenceSession(model(is_external=True))


def test_each_result_has_the_shape_that_its_data_gave_it() -> None:
    node = message((1, "x"), (2, "places"), (4, "NonZero"))
    graph = message((1, node), (11, port("x", 1, 4)), (12, port("places", 7, 1, "count")))
    session = ort.InferenceSession(message((1, 8), (7, graph), (8, message((2, 17)))))
    feeds = [{"x": x} for x in ([0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0])]
    results = [session.run(None, feed)[0] for feed in feeds]
    assert [own.tolist() for own in results] == [[[1, 3]], [[]], [[0, 1, 2]]]
