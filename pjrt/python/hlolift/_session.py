"""A model behind the interface of ONNX Runtime's `InferenceSession`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._model import Contents, Path, load
from ._native import Error
from ._session_options import PROVIDER, RunOptions, SessionOptions

if TYPE_CHECKING:
    from ._native import Described

Providers = Sequence[str | tuple[str, Mapping[str, object]]]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, with a type such as `tensor(float)`."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Takes any model that `load` does, and runs it on the CPU. Other keywords are `load`'s."""

    def __init__(
        self,
        path_or_bytes: Path | Contents,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        *,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        **options: Any,  # noqa: ANN401
    ) -> None:
        self._options = sess_options or SessionOptions()
        for setting in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, setting):
                warnings.warn(f"hlolift writes no file for `{setting}`", stacklevel=2)
        _check_providers(providers)
        options.setdefault("threads", self._options.intra_op_num_threads or None)
        self._model = load(path_or_bytes, **options)
        self._positions = {name: number for number, name in enumerate(self._model.results)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Returns the outputs of these names, or all if there are none."""
        if run_options is not None and run_options.terminate:
            raise Error("the call was cancelled by `RunOptions.terminate`")
        try:
            positions = [self._positions[name] for name in output_names] if output_names else None
        except KeyError as error:
            known = ", ".join(self._positions)
            raise Error(f"no output is called {error}; the model has {known}") from None
        try:
            results = [*self._model(**input_feed)]
        except TypeError as error:
            if input_feed.keys() == set(self._model.arguments):
                raise
            # ONNX Runtime raises a ValueError for a missing input.
            expected, found = ", ".join(self._model.arguments), ", ".join(map(str, input_feed))
            raise Error(f"expected the inputs ({expected}), found ({found})") from error
        return results if positions is None else [results[number] for number in positions]

    def get_inputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self._model.arguments, self._model._ports()[0]))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self._model.results, self._model._ports()[1]))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: initializers are compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        about, custom = self._model._notes
        return ModelMetadata(
            producer_name=about.get("producer_name", ""),
            graph_name=about.get("graph_name", ""),
            graph_description=about.get("graph_description", ""),
            domain=about.get("domain", ""),
            description=about.get("description", ""),
            # ONNX Runtime's mark for a file that has none.
            version=int(about.get("version", 2**63 - 1)),
            custom_metadata_map=custom,
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        _check_providers(providers)


def _check_providers(providers: Providers | None) -> None:
    names = [own if isinstance(own, str) else own[0] for own in providers or [PROVIDER]]
    if PROVIDER not in names:
        warnings.warn(f"hlolift runs on the CPU, not on {', '.join(names)}", stacklevel=3)


def _node_arg(name: str, described: "Described") -> NodeArg:
    _, dtype, sizes = described
    dtype = dtype or "undefined"
    element = {"float32": "float", "float64": "double"}.get(dtype, dtype.replace("_", ""))
    return NodeArg(name, f"tensor({element})", sizes or [])
