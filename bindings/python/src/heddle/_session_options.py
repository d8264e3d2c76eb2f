"""ONNX Runtime's settings. Most tune ONNX Runtime itself, and so are only kept."""

import enum
import functools
from collections.abc import Sequence
from typing import Any

from heddle import _foreign, _ort_value
from heddle._error import Error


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


class ExecutionOrder(enum.Enum):
    """Accepted and ignored."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Settings:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    def __setattr__(self, name: str, value: object) -> None:  # So that type checkers take any.
        super().__setattr__(name, value)

    @functools.cached_property
    def _entries(self) -> dict[str, str]:
        return {}

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"there is no entry {key}")
        return self._entries[key]


class SessionOptions(_Settings):
    """Takes any attribute. Only `intra_op_num_threads` counts."""

    intra_op_num_threads: int = 0

    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: Any = ExecutionMode.ORT_SEQUENTIAL
    execution_order: Any = ExecutionOrder.DEFAULT
    graph_optimization_level: Any = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    @functools.cached_property
    def _initializers(self) -> dict[str, object]:
        return {}

    @functools.cached_property
    def _dims(self) -> dict[str, int]:
        return {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Only the folder of a model's external data counts."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_initializer(self, name: str, value: Any) -> None:
        """Gives the initializer of this name another value: an array, or an `OrtValue`."""
        is_theirs = _foreign.is_onnxruntimes(value)
        self._initializers[name] = value.numpy() if is_theirs else _ort_value.unwrap(value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[object]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes this dimension, in a model that has it."""
        self._dims[name] = size


class RunOptions(_Settings):
    """Takes any attribute. Only `terminate` counts: no run starts while it is set."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)


def disable_telemetry_events() -> None:
    """Heddle sends none."""


def enable_telemetry_events() -> None:
    """Heddle sends none."""


def set_default_logger_severity(severity: int) -> None:
    """Heddle has no log: it reports by exceptions and warnings."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Heddle has no log: it reports by exceptions and warnings."""
