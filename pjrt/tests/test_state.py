"""What a model keeps from step to step."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import hlolift
import numpy as np
import pytest

TOTALS = b"""func.func @main(%x: tensor<3xi32>, %sum: tensor<3xi32>)
    -> (tensor<3xi32>, tensor<3xi32>) {
  %next = stablehlo.add %sum, %x : tensor<3xi32>
  %twice = stablehlo.add %next, %next : tensor<3xi32>
  return %next, %twice : tensor<3xi32>, tensor<3xi32>
}"""


@pytest.fixture
def model() -> hlolift.Model:
    return hlolift.load(TOTALS, donate={"sum": "out0"})


def test_a_step_returns_what_is_not_kept(model: hlolift.Model) -> None:
    state = model.state()
    model.step(state, [1, 2, 3])
    (twice,) = model.step(state, x=[1, 1, 1])
    assert twice.tolist() == [4, 6, 8]
    assert {name: x.tolist() for name, x in state.items()} == {"sum": [2, 3, 4]}


def test_no_array_of_the_caller_is_written(model: hlolift.Model) -> None:
    first = np.ones(3, np.int32)
    state = model.state({"sum": first})
    model.step(state, first)
    read = state["sum"]
    model.step(state, first)
    model(first, first)
    assert (first.tolist(), read.tolist()) == ([1, 1, 1], [2, 2, 2])


def test_conversations_run_side_by_side(model: hlolift.Model) -> None:
    start = model.state({"sum": [0, 10, 20]})

    def talk(step: int) -> list[int]:
        state = copy.copy(start)
        for _ in range(200):
            model.step(state, [step] * 3)
        return state["sum"].tolist()

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(talk, range(4)))
    assert found == [[200 * step + first for first in (0, 10, 20)] for step in range(4)]


def test_a_pickled_model_keeps_its_donations(model: hlolift.Model) -> None:
    twin = pickle.loads(pickle.dumps(model))
    state = twin.state({"sum": [1, 1, 1]})
    assert twin.step(state, [1, 2, 3])[0].tolist() == [4, 6, 8]


def test_faults_are_named(model: hlolift.Model) -> None:
    with pytest.raises(hlolift.Error, match="keeps nothing"):
        hlolift.load(TOTALS).state()
    with pytest.raises(KeyError, match="'x'"):
        model.state()["x"]
    state = model.state({"sum": [1, 2, 3]})
    with pytest.raises(hlolift.Error):
        model.step(state, [1, 2])
    assert state["sum"].tolist() == [1, 2, 3]
