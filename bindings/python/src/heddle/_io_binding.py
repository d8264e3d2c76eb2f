import copy
from collections.abc import Sequence
from typing import Any

from heddle import _ort_value
from heddle._error import Error
from heddle._ort_value import ElementType, OrtValue


class IOBinding:
    """Stands in for `onnxruntime.IOBinding`: the inputs and outputs for `run_with_iobinding`.

    Inputs are read where they are. An output that is bound to memory is copied there.
    """

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, object] = {}
        self._buffers: dict[str, OrtValue | None] = {}  # For each bound output, in order.
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _ort_value.check_device(device_type)
        self._inputs[name] = _ort_value.at_address(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _ort_value.check_device(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError("`buffer_ptr` needs `element_type` and `shape`")
        else:
            self.bind_ortvalue_output(name, _ort_value.at_address(buffer_ptr, element_type, shape))

    def get_outputs(self) -> list[OrtValue]:
        """The last run's, in the order in which they were bound."""
        return [self._results.get(name, OrtValue(None)) for name in self._buffers]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(_ort_value.unwrap(value)) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The host's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """A run is complete when it returns."""

    def _take(self, results: Sequence[Any]) -> None:
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._results[name] = OrtValue(result)
                continue
            try:
                buffer.update_inplace(result)
            except Error as error:
                raise Error(f'output "{name}": {error}') from None
