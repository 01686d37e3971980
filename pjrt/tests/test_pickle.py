"""A pickle holds all that a model has read."""

import copy
import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import hlolift
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
REGRESSION = ROOT / "tests/data/graphs/regression"

PRODUCT = b"""func.func @main(%x: tensor<2x512xf32>, %w: tensor<512x512xf32>) -> tensor<2x512xf32> {
  %y = stablehlo.dot %x, %w : (tensor<2x512xf32>, tensor<512x512xf32>) -> tensor<2x512xf32>
  return %y : tensor<2x512xf32>
}"""


def test_a_spawned_worker_needs_no_files(tmp_path: Path) -> None:
    folder = shutil.copytree(ROOT / "examples/mnist", tmp_path / "mnist")
    digits = np.load(folder / "digits.npy")
    model = hlolift.load(
        folder / "model.mlir", folder / "weights.npz", libraries=[folder / "ops_defs.py"]
    )
    shutil.rmtree(folder)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model, digits).result()[0].tolist() == [3, 1, 4, 9]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_model_that_has_been_compiled_keeps_its_weights(protocol: int) -> None:
    w, x = np.arange(512 * 512, dtype=np.float32).reshape(512, 512), np.eye(2, 512, dtype="f4")
    model = hlolift.load(PRODUCT, {"w": w}, threads=1)
    for _ in range(2):
        assert np.array_equal(model(x)[0], w[:2])
        model = pickle.loads(pickle.dumps(model, protocol))
    assert np.array_equal(model(x)[0], w[:2])


def test_large_parts_can_travel_out_of_band() -> None:
    model, buffers = hlolift.load(PRODUCT, {"w": np.ones((512, 512), np.float32)}), []
    head = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(head) < 2000
    assert (pickle.loads(head, buffers=buffers)(np.ones((2, 512), np.float32))[0] == 512).all()


def test_a_copy_goes_on_from_the_present_variables(tmp_path: Path) -> None:
    folder = shutil.copytree(REGRESSION / "model", tmp_path / "model")
    model = hlolift.load(folder, entry="train")
    shutil.rmtree(folder)
    inputs = list(np.load(REGRESSION / "inputs.npz").values())
    assert copy.deepcopy(model)(*inputs).steps == 1
    assert [model(*inputs).steps for _ in range(2)] == [1, 2]
    other = copy.deepcopy(copy.deepcopy(model))
    assert other(*inputs) == model(*inputs)
    assert other(*inputs).steps == model(*inputs).steps == 4


def test_options_are_kept() -> None:
    model = hlolift.load(ROOT / "tests/cases/objects/checked.mlir", unchecked=True)
    assert not copy.deepcopy(model)(np.zeros(40000, np.float32), -3)[0].any()
