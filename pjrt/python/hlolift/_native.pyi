import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

class Error(ValueError): ...

class Output:
    def describe(self) -> tuple[str, list[int], int, int]: ...

class Model:
    def __new__(cls, path: str | os.PathLike[str], settings: Mapping[str, object]) -> Model: ...
    @property
    def arguments(self) -> list[tuple[str, str | None]]: ...
    @property
    def results(self) -> list[str | None]: ...
    def call(
        self, arguments: Sequence[tuple[str, Sequence[int], NDArray[np.uint8]]]
    ) -> list[Output]: ...
