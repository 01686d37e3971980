"""`hlolift.load`, which needs no JAX."""

import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hlolift
import ml_dtypes
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

DIFFERENCE = """func.func @main(%left: tensor<?xTYPE>, %right: tensor<?xTYPE>) -> tensor<?xTYPE> {
  %0 = stablehlo.subtract %left, %right : tensor<?xTYPE>
  return %0 : tensor<?xTYPE>
}"""


def saved(folder: Path, text: str) -> Path:
    path = folder / "model.mlir"
    path.write_text(text)
    return path


@pytest.fixture
def difference(tmp_path: Path) -> Path:
    return saved(tmp_path, DIFFERENCE.replace("TYPE", "f32"))


def test_the_example_runs_without_jax() -> None:
    program = """
import sys
sys.modules["jax"] = sys.modules["ml_dtypes"] = None
import hlolift, numpy
model = hlolift.load("model.mlir", "weights.npz", libraries=["ops_defs.py"])
print(*model(numpy.load("digits.npy")))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=EXAMPLES / "mnist")
    assert printed == b"[3 1 4 9]\n"


def test_arguments_bind_by_position_or_name(difference: Path) -> None:
    model = hlolift.load(difference)
    assert model.arguments == ("left", "right")
    assert model([5, 7], right=[1, 2])[0].tolist() == [4, 5]
    assert model(right=[1], left=[3])[0].tolist() == [2]
    assert model([], [])[0].shape == (0,)
    with pytest.raises(TypeError, match=r"expected the arguments \(left, right\)"):
        model([1], left=[2])


def test_fractions_are_not_cut_to_integers(tmp_path: Path) -> None:
    model = hlolift.load(saved(tmp_path, DIFFERENCE.replace("TYPE", "i32")))
    assert model([3.0], [1])[0].tolist() == [2]
    with pytest.raises(hlolift.Error, match="int32 holds exactly"):
        model([2.9], [1])


def test_weights_are_copied(difference: Path) -> None:
    right = np.ones(2, np.float32)
    model = hlolift.load(difference, {"right": right})
    right[:] = 9
    assert model([5, 7])[0].tolist() == [4, 6]


def test_arrays_may_have_any_layout(difference: Path) -> None:
    strided, swapped = np.arange(6, dtype=np.float32)[::-2], np.ones(3, ">f4")
    assert hlolift.load(difference)(strided, swapped)[0].tolist() == [4, 2, 0]


@pytest.mark.parametrize(("name", "dtype"), [("bf16", ml_dtypes.bfloat16), ("i4", ml_dtypes.int4)])
def test_narrow_types(tmp_path: Path, name: str, dtype: type) -> None:
    model = hlolift.load(saved(tmp_path, DIFFERENCE.replace("TYPE", name)))
    (result,) = model(np.array([-3, 7], dtype), np.array([2, 1], dtype))
    assert result.dtype == dtype
    assert result.astype(int).tolist() == [-5, 6]


def test_results_are_the_callers_own(difference: Path) -> None:
    model, ones = hlolift.load(difference), np.ones(1 << 16, np.float32)
    results = [model(n * ones, ones)[0][::2] for n in range(4)]
    results[0] += 10
    del model
    assert [set(result) for result in results] == [{9}, {0}, {1}, {2}]


def test_refusals_name_their_cause(difference: Path) -> None:
    with pytest.raises(hlolift.Error, match=r"absent\.mlir: cannot read"):
        hlolift.load("absent.mlir")
    model = hlolift.load(difference)
    with pytest.raises(hlolift.Error, match=r"`left`.*wrong element type"):
        model(np.ones(2), [1, 2])
    with pytest.raises(TypeError, match="no element type object"):
        model(np.array([None]), [1])


def test_variables_last_from_call_to_call(tmp_path: Path) -> None:
    text = """func.func @main() -> tensor<4xf32> {
      %shape = "tf.Const"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
      %0 = "tf.RandomUniform"(%shape) {seed = 1 : i64} : (tensor<1xi32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }"""
    model = hlolift.load(saved(tmp_path, text))
    assert model()[0].tolist() != model()[0].tolist()


def test_variables_last_through_other_shapes(tmp_path: Path) -> None:
    text = """func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<4xf32>) {
      %shape = "tf.Const"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
      %0 = "tf.RandomUniform"(%shape) {seed = 1 : i64} : (tensor<1xi32>) -> tensor<4xf32>
      return %x, %0 : tensor<?xf32>, tensor<4xf32>
    }"""
    steady, varied = (hlolift.load(saved(tmp_path, text)) for _ in range(2))
    for size in [2, 5, 2, 0]:
        assert varied([1.0] * size)[1].tolist() == steady([1.0])[1].tolist()


def test_threads_call_at_once(difference: Path) -> None:
    model = hlolift.load(difference)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: model([n] * (1 + n % 3), [1] * (1 + n % 3)), range(200))
    assert [result[0][0] for result in results] == list(range(-1, 199))


def test_a_call_releases_the_gil(tmp_path: Path) -> None:
    text = """func.func @main(%steps: tensor<i64>) -> tensor<i64> {
      %one = stablehlo.constant dense<1> : tensor<i64>
      %0:2 = stablehlo.while(%i = %one, %x = %one) : tensor<i64>, tensor<i64>
      cond {
        %more = stablehlo.compare LT, %i, %steps : (tensor<i64>, tensor<i64>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %next = stablehlo.add %i, %one : tensor<i64>
        %square = stablehlo.multiply %x, %x : tensor<i64>
        %sum = stablehlo.add %square, %i : tensor<i64>
        stablehlo.return %next, %sum : tensor<i64>, tensor<i64>
      }
      return %0#1 : tensor<i64>
    }"""
    model, events = hlolift.load(saved(tmp_path, text)), []
    model(1)

    def call() -> None:
        model(200_000_000)
        events.append("call")

    # With no forced switches, `start` returns only once the other thread gives up the GIL.
    interval, thread = sys.getswitchinterval(), threading.Thread(target=call)
    sys.setswitchinterval(1000)
    thread.start()
    events.append("main")
    sys.setswitchinterval(interval)
    thread.join()
    assert events == ["main", "call"]


def test_a_failed_check_raises_unless_it_is_dropped() -> None:
    path = Path(__file__).parents[2] / "tests/cases/objects/checked.mlir"
    x = np.zeros(40000, np.float32)
    with pytest.raises(hlolift.Error, match="-3 is not"):
        hlolift.load(path)(x, -3)
    assert not hlolift.load(path, unchecked=True)(x, -3)[0].any()


def test_the_wheel_holds_the_command(difference: Path) -> None:
    command = Path(sysconfig.get_path("scripts"), "hlolift")
    assert b"left" in subprocess.check_output([command, "inspect", difference])
    refused = subprocess.run([command, "inspect", "absent.onnx"], capture_output=True, check=False)
    assert refused.returncode == 1 and b"absent.onnx" in refused.stderr
