"""The part of ONNX Runtime's Python interface that runs a model."""

import contextlib
import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heddle import _devices, _dtypes, _foreign, _metadata, _ort_value
from heddle._compile import Source, compile
from heddle._error import CancelledError, Error
from heddle._io_binding import IOBinding
from heddle._metadata import ModelMetadata
from heddle._ort_value import OrtValue
from heddle._ports import Port
from heddle._session_options import RunOptions, SessionOptions

_CPU = "CPUExecutionProvider"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_GPU_KINDS = {"CUDAExecutionProvider": "cuda", "ROCMExecutionProvider": "rocm"}

ProviderOptions = Mapping[str, object]
Provider = str | tuple[str, ProviderOptions]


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
        if hasattr(path_or_bytes, "SerializeToString"):
            path_or_bytes = path_or_bytes.SerializeToString()
        self._provider, self._device = _choose(providers or [], provider_options)
        gpu = _GPU_KINDS.get(self._provider)
        options = sess_options or SessionOptions()
        folder = None
        with contextlib.suppress(RuntimeError):
            folder = options.get_session_config_entry(_DATA_FOLDER) or None
        build = functools.partial(
            compile,
            path_or_bytes,
            target=_devices.gpu_target(gpu, self._device) if gpu else (),
            threads=options.intra_op_num_threads or None,
            external_data=folder,
        )
        self._model = build()
        assert isinstance(path_or_bytes, str | bytes | os.PathLike)
        self._metadata = _metadata.read(path_or_bytes)
        names = {port.name for port in self._model._initializers}
        if _foreign.is_onnxruntimes(options):
            _foreign.check_session_options(options, names)
        else:
            dims = {dim for port in self._model.inputs for dim in port.shape or ()}
            fixed = {k: v for k, v in options._dims.items() if k in dims}
            overrides = {k: v for k, v in options._initializers.items() if k in names}
            if fixed or overrides:
                self._model = build(dim=fixed, replaceable=list(overrides))
                self._model._preset = overrides
        self._positions = {port.name: i for i, port in enumerate(self._model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: object = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them, as NumPy arrays."""
        if run_options is not None:
            self._check(run_options)
        if OrtValue in map(type, input_feed.values()):
            input_feed = {name: _ort_value.unwrap(value) for name, value in input_feed.items()}
        outputs = self._model._run((), input_feed)
        if not output_names:
            return outputs
        try:
            return [outputs[self._positions[name]] for name in output_names]
        except KeyError as name:
            raise Error(f"no output is named {name}: there are {list(self._positions)}") from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which gives `callback` the outputs, `user_data` and any error."""

        def work() -> None:
            try:
                outputs = self.run(output_names, input_feed, run_options)
            except Error as error:
                callback([], user_data, str(error))
            else:
                callback(outputs, user_data, "")

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._buffers:
            raise Error(f"no output is bound: there are {list(self._positions)}")
        iobinding._take(self.run(list(iobinding._buffers), iobinding._inputs, run_options))

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        ports = [port for port in self._model._initializers if port.is_optional]
        return [_node_arg(dataclasses.replace(port, is_optional=False)) for port in ports]

    def get_providers(self) -> list[str]:
        return [_CPU] if self._provider == _CPU else [self._provider, _CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {
            name: {} if name == _CPU else {"device_id": self._device}
            for name in self.get_providers()
        }

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Fails unless they choose the device that the model is compiled for."""
        if _choose(providers or [], provider_options) != (self._provider, self._device):
            raise Error(f"the model is compiled for {self._provider}. Make another session")

    def disable_fallback(self) -> None:
        """A session never changes its provider."""

    def _check(self, run_options: object) -> None:
        if getattr(run_options, "terminate", False):
            raise CancelledError("the run options have `terminate` set")
        if self._model._feedable and _foreign.is_onnxruntimes(run_options):
            _adapter_check()(run_options)


def get_available_providers() -> list[str]:
    """The providers that `InferenceSession` can use on this machine."""
    return [*(name for name, kind in _GPU_KINDS.items() if _devices.is_usable(kind)), _CPU]


def get_device() -> str:
    """Returns "GPU" if Heddle can use one here, and otherwise "CPU"."""
    return "GPU" if len(get_available_providers()) > 1 else "CPU"


_adapter_check = functools.cache(_foreign.AdapterCheck)


def _choose(
    providers: Sequence[Provider], options: Sequence[ProviderOptions] | None
) -> tuple[str, str]:
    """Returns the provider to use, and the number of its device."""
    for provider, separate in zip(providers, options or [{}] * len(providers), strict=True):
        name, own = (provider, separate) if isinstance(provider, str) else provider
        if name == _CPU:
            break
        if name in _GPU_KINDS:
            device = str(own.get("device_id", 0))
            if _devices.is_usable(_devices.gpu_target(_GPU_KINDS[name], device)):
                return name, device
        warnings.warn(f"{name} is not available to Heddle here, so it is skipped", stacklevel=3)
    return _CPU, "0"


def _node_arg(port: Port) -> NodeArg:
    name = f"tensor({_dtypes.BY_NAME[port.dtype].onnx})"
    if port.key_dtype:
        name = f"map({_dtypes.BY_NAME[port.key_dtype].onnx},{name})"
    if port.is_sequence:
        name = f"seq({name})"
    if port.is_optional:
        name = f"optional({name})"
    return NodeArg(port.name, name, list(port.shape or ()))
