"""A whole-program tensor compiler for CPUs.

`load` turns a model's file into a function of arrays, and `InferenceSession` stands in for ONNX
Runtime's. `hlolift.torch.compile` takes a PyTorch module. With `JAX_PLATFORMS=hlolift`, JAX
compiles and runs its programs here too.
"""

import importlib
from types import ModuleType

from ._model import Model, Port, load
from ._native import VERSION, Error
from ._results import Results
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._session_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._state import State
from ._variables import Signatures, Variables

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Port",
    "Results",
    "RunOptions",
    "SessionOptions",
    "Signatures",
    "State",
    "Variables",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
]

__version__ = VERSION


def __getattr__(name: str) -> ModuleType:
    # PyTorch is optional, and takes seconds to import.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
