"""Finds out whether ONNX Runtime's own options hold something that changes results.

Those objects have no getters for what was added to them. So ONNX Runtime is shown a tiny model that
has only initializers, and what it makes of that tells.
"""

import sys
from collections.abc import Iterable
from typing import Any

from heddle import _text
from heddle._error import Error
from heddle._protobuf import field


def is_onnxruntimes(options: object) -> bool:
    return any(t.__module__.startswith("onnxruntime.") for t in type(options).__mro__)


def check_session_options(options: Any, initializers: Iterable[str]) -> None:
    """Fails if `options` override one of these initializers."""
    # The probe is not to write over the user's files.
    quiet = {"optimized_model_filepath": "", "enable_profiling": False, "log_severity_level": 4}
    users = {name: getattr(options, name) for name in quiet}
    try:
        for name, value in quiet.items():
            setattr(options, name, value)
        overridden = any(x.shape != (0,) for x in _probe(initializers, options).run(None, {}))
    except Exception as error:  # It has no base class of its own for these.
        overridden = "initializer" in str(error).lower()
    finally:
        for name, value in users.items():
            setattr(options, name, value)
    if overridden:
        raise Error(
            "onnxruntime.SessionOptions does not show the initializers that were added to it. "
            "Add them to a heddle.SessionOptions"
        )


class AdapterCheck:
    """Fails if an `onnxruntime.RunOptions` has an active adapter, which feeds initializers."""

    def __init__(self) -> None:
        self._session = _probe([], None)

    def __call__(self, run_options: object) -> None:
        try:
            self._session.run(None, {}, run_options)
        except Exception as error:
            raise Error(
                f"the run options hold an adapter, or end the run ({error}). "
                "Feed an adapter's parameters as inputs"
            ) from None


def _probe(names: Iterable[str], options: object) -> Any:
    """A session whose outputs are empty initializers of these names."""
    graph = field(2, b"probe")
    for name in map(_text.to_bytes, {"heddle_probe", *names}):
        graph += field(5, b"\x08\x00\x10\x01" + field(8, name)) + field(12, field(1, name))
    model = b"\x08\x08" + field(7, graph) + field(8, b"\x10\x0d")  # IR version 8, opset 13.
    return sys.modules["onnxruntime"].InferenceSession(model, options, ["CPUExecutionProvider"])
