"""The part of ONNX Runtime's Python interface that runs a model."""

import contextlib
import dataclasses
import enum
import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from heddle import _devices, _dtypes, _foreign
from heddle._compile import Source, compile
from heddle._error import Error
from heddle._ports import Port

_CPU = "CPUExecutionProvider"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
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

    @functools.cached_property
    def _entries(self) -> dict[str, str]:
        return {}

    @functools.cached_property
    def _initializers(self) -> dict[str, object]:
        return {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Only the folder of a model's external data counts."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"there is no entry {key}")
        return self._entries[key]

    def add_initializer(self, name: str, value: Any) -> None:
        """Gives the initializer of this name another value: an array, or an `OrtValue`."""
        self._initializers[name] = value.numpy() if _foreign.is_onnxruntimes(value) else value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[object]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)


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
        options = sess_options or SessionOptions()
        folder = None
        with contextlib.suppress(RuntimeError):
            folder = options.get_session_config_entry(_DATA_FOLDER) or None
        build = functools.partial(
            compile,
            path_or_bytes,
            target=targets,
            threads=options.intra_op_num_threads or None,
            external_data=folder,
        )
        self._model = build()
        names = {port.name for port in self._model._initializers}
        if _foreign.is_onnxruntimes(options):
            _foreign.check_session_options(options, names)
        elif overrides := {k: v for k, v in options._initializers.items() if k in names}:
            self._model = build(replaceable=list(overrides))
            self._model._preset = overrides
        self._positions = {port.name: i for i, port in enumerate(self._model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: object = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them, as NumPy arrays."""
        if self._model._feedable and _foreign.is_onnxruntimes(run_options):
            _adapter_check()(run_options)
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

    def get_overridable_initializers(self) -> list[NodeArg]:
        ports = [port for port in self._model._initializers if port.is_optional]
        return [_node_arg(dataclasses.replace(port, is_optional=False)) for port in ports]

    def get_providers(self) -> list[str]:
        return [_CPU] if self._provider == _CPU else [self._provider, _CPU]


def get_available_providers() -> list[str]:
    """The providers that `InferenceSession` can use on this machine."""
    return [*(name for name, kind in _GPU_KINDS.items() if _devices.is_usable(kind)), _CPU]


_adapter_check = functools.cache(_foreign.AdapterCheck)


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
    if port.key_dtype:
        name = f"map({_dtypes.BY_NAME[port.key_dtype].onnx},{name})"
    if port.is_sequence:
        name = f"seq({name})"
    if port.is_optional:
        name = f"optional({name})"
    return NodeArg(port.name, name, list(port.shape or ()))
