"""The part of ONNX Runtime's Python interface that runs a model."""

import dataclasses
import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from heddle import _devices, _dtypes
from heddle._compile import Source, compile
from heddle._error import Error
from heddle._ports import Port

_CPU = "CPUExecutionProvider"
_GPU_KINDS = {"CUDAExecutionProvider": "cuda", "ROCMExecutionProvider": "rocm"}

ProviderOptions = Mapping[str, object]
Provider = str | tuple[str, ProviderOptions]


class GraphOptimizationLevel(enum.Enum):
    """Accepted and ignored: Heddle always optimises."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.Enum):
    """Accepted and ignored."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Takes any attribute. Only `intra_op_num_threads` counts: the rest tune ONNX Runtime."""

    intra_op_num_threads: int = 0

    def __setattr__(self, name: str, value: object) -> None:  # So that type checkers agree.
        super().__setattr__(name, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Accepted and ignored."""


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output of an `InferenceSession`."""

    name: str
    type: str
    shape: list[int | str]


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`. Threads may share it, and it pickles.

    It compiles for the first of `providers` that this machine has, and otherwise for the CPU.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **ignored: object,
    ) -> None:
        self._provider, targets = _choose(providers or [], provider_options)
        threads = sess_options.intra_op_num_threads if sess_options else 0
        self._model = compile(path_or_bytes, target=targets, threads=threads or None)
        self._positions = {port.name: i for i, port in enumerate(self._model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: object = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them, as NumPy arrays."""
        outputs = self._model._run((), input_feed)
        if not output_names:
            return outputs
        try:
            return [outputs[self._positions[name]] for name in output_names]
        except KeyError as name:
            raise Error(f"no output is named {name}: there are {list(self._positions)}") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.outputs]

    def get_providers(self) -> list[str]:
        return [_CPU] if self._provider == _CPU else [self._provider, _CPU]


def get_available_providers() -> list[str]:
    """The providers that `InferenceSession` can use on this machine."""
    return [*(name for name, kind in _GPU_KINDS.items() if _devices.is_usable(kind)), _CPU]


def _choose(
    providers: Sequence[Provider], options: Sequence[ProviderOptions] | None
) -> tuple[str, list[str]]:
    """Returns the provider to use, and its targets."""
    for provider, separate in zip(providers, options or [{}] * len(providers), strict=True):
        name, own = (provider, separate) if isinstance(provider, str) else provider
        if name == _CPU:
            break
        if name in _GPU_KINDS:
            target = _devices.gpu_target(_GPU_KINDS[name], own.get("device_id", 0))
            if _devices.is_usable(target):
                return name, [target]
        warnings.warn(f"{name} is not available to Heddle here, so it is skipped", stacklevel=3)
    return _CPU, []


def _node_arg(port: Port) -> NodeArg:
    name = f"tensor({_dtypes.BY_NAME[port.dtype].onnx})"
    if port.is_sequence:
        name = f"seq({name})"
    if port.is_optional:
        name = f"optional({name})"
    return NodeArg(port.name, name, list(port.shape or ()))
