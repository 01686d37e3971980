"""Times calls from Python of models that do next to nothing. It needs hlolift's wheel installed."""

import timeit

import hlolift
import numpy as np

SUM = """func.func @main(%x: tensor<SIZExf32>, %y: tensor<SIZExf32>) -> tensor<SIZExf32> {
  %sum = stablehlo.add %x, %y : tensor<SIZExf32>
  return %sum : tensor<SIZExf32>
}"""
CALLS, ROUNDS = 20_000, 9
STATEMENTS = {
    "by position": "fixed(x, x)",
    "by name": "fixed(x=x, y=x)",
    "open sizes": "opened(x, x)",
    "InferenceSession.run": "session.run(None, feed)",
    "lists": "fixed(items, items)",
    "numpy.add, for scale": "add(x, x)",
}


def main() -> None:
    fixed, opened = (SUM.replace("SIZE", size).encode() for size in "4?")
    x = np.ones(4, np.float32)
    names = {
        "fixed": hlolift.load(fixed),
        "opened": hlolift.load(opened),
        "session": hlolift.InferenceSession(fixed),
        "x": x,
        "items": x.tolist(),
        "feed": {"x": x, "y": x},
        "add": np.add,
    }
    for title, statement in STATEMENTS.items():
        times = timeit.repeat(
            statement, setup=statement, repeat=ROUNDS, number=CALLS, globals=names
        )
        print(f"{title:24}{np.median(times) / CALLS * 1e6:6.2f} µs")


if __name__ == "__main__":
    main()
