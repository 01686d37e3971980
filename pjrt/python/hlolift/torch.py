"""PyTorch modules, through `torch.onnx.export`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    import torch
    from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
    from torch.utils import _pytree as pytree
except ImportError as error:
    raise ImportError(f"hlolift.torch needs `pip install 'hlolift[torch]'`: {error}") from error

from ._model import Model, load
from ._native import Error

__all__ = ["CompiledModule", "compile"]


class _Leaf(NamedTuple):
    """One of the flattened arguments or results of a module."""

    name: str
    # The ONNX file has no input or output for a constant.
    is_constant: bool = False
    constant: object = None
    # It holds complex numbers as pairs along a last axis, and a Python number as a tensor.
    is_complex: bool = False
    is_number: bool = False
    # An axis, and the least and greatest size for which the trace holds. The file does not say.
    ranges: tuple[tuple[int, float, float], ...] = ()


class CompiledModule(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns what the original does. `model` is the `hlolift.Model` behind it."""

    def __init__(self, model: Model, exported: "torch.export.ExportedProgram") -> None:
        super().__init__()
        self.model = model
        signature, (self._in_tree, self._out_tree) = exported.graph_signature, exported.call_spec
        inputs = [own for own in signature.input_specs if own.kind == InputKind.USER_INPUT]
        self._inputs = [_leaf(exported, own.arg) for own in inputs]
        self._outputs = [_leaf(exported, own.arg) for own in signature.output_specs]
        self._keywords = list(self._in_tree.child(1).context)

    def forward(self, /, *positional: object, **named: object) -> Any:  # noqa: ANN401
        in_order = {key: named[key] for key in self._keywords if key in named} | named
        values, tree = pytree.tree_flatten((positional, in_order))
        if tree != self._in_tree:
            expected = pytree.tree_unflatten([own.name for own in self._inputs], self._in_tree)
            found = pytree.tree_unflatten([type(own).__name__ for own in values], tree)
            raise TypeError(f"expected arguments laid out as the example's, {expected}: {found}")
        arguments = []
        for leaf, value in zip(self._inputs, values, strict=True):
            _check(leaf, value)
            if not leaf.is_constant:
                arguments.append(
                    torch.view_as_real(value.resolve_conj()) if leaf.is_complex else value
                )
        results = iter(self.model(*arguments))
        leaves = [
            leaf.constant if leaf.is_constant else _result(leaf, next(results))
            for leaf in self._outputs
        ]
        return pytree.tree_unflatten(leaves, self._out_tree)


def compile(
    module: torch.nn.Module,
    example_inputs: Sequence[object] | Mapping[str, object] | torch.Tensor = (),
    *,
    example_kwargs: Mapping[str, object] | None = None,
    dynamic_shapes: Sequence[object] | Mapping[str, object] | None = None,
    **options: Any,  # noqa: ANN401
) -> CompiledModule:
    """Exports a module with its present weights, and loads it with `hlolift.load`'s `options`.

    `example_inputs` is one tensor, the positional arguments, or a mapping of keyword arguments.
    Sizes are those of the example, except where `dynamic_shapes` opens them, as in `torch.export`.
    The results carry no gradients.
    """
    named = dict(example_kwargs or {})
    if isinstance(example_inputs, Mapping):
        named = {**example_inputs, **named}
        example_inputs = ()
    positional = (example_inputs,) if torch.is_tensor(example_inputs) else tuple(example_inputs)
    program = torch.onnx.export(
        module, positional, kwargs=named, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False
    )
    exported = program.exported_program
    outputs = exported.graph_signature.output_specs
    if updated := [str(own.target) for own in outputs if own.kind != OutputKind.USER_OUTPUT]:
        raise Error(
            f"the module updates {', '.join(updated)} in place, which ONNX cannot say; "
            "call its `eval()`, or have it return the new values"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{type(module).__name__}.onnx")
        program.save(path, external_data=True)
        return CompiledModule(load(path, **options), exported)


def _leaf(exported: "torch.export.ExportedProgram", argument: Any) -> _Leaf:  # noqa: ANN401
    if isinstance(argument, ConstantArgument):
        return _Leaf(argument.name, is_constant=True, constant=argument.value)
    value = next(own for own in exported.graph.nodes if own.name == argument.name).meta["val"]
    is_number = not torch.is_tensor(value)
    ranges = []
    for axis, size in enumerate([value] if is_number else value.shape):
        if isinstance(size, torch.SymInt) and size.node.expr in exported.range_constraints:
            own = exported.range_constraints[size.node.expr]
            # As in PyTorch's own check, a trace for sizes from 2 holds for 0 and 1 too.
            least = 0 if not is_number and own.lower <= 2 else float(own.lower)
            ranges.append((axis, least, float(own.upper)))
    is_complex = not is_number and value.is_complex()
    return _Leaf(argument.name, is_complex=is_complex, is_number=is_number, ranges=tuple(ranges))


def _check(leaf: _Leaf, value: Any) -> None:  # noqa: ANN401
    if leaf.is_constant and (torch.is_tensor(value) or value != leaf.constant):
        raise Error(f"`{leaf.name}` was compiled in as {leaf.constant!r}, but is {value!r}")
    sizes = [value] if leaf.is_number else getattr(value, "shape", ())
    for axis, least, greatest in leaf.ranges:
        if axis < len(sizes) and not least <= sizes[axis] <= greatest:
            what = f"`{leaf.name}`" if leaf.is_number else f"axis {axis} of `{leaf.name}`"
            raise Error(
                f"{what} was exported for {least:.0f} to {greatest:.0f}, but is {sizes[axis]}"
            )


def _result(leaf: _Leaf, array: NDArray[Any]) -> object:
    if leaf.is_number:
        return array.item()
    if array.dtype.isbuiltin == 1:
        tensor = torch.from_numpy(array)
    else:
        bits = array.view(np.dtype(f"u{array.itemsize}"))
        tensor = torch.from_numpy(bits).view(getattr(torch, array.dtype.name))
    return torch.view_as_complex(tensor) if leaf.is_complex else tensor
