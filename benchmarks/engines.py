"""Every engine that the benchmarks run, behind one interface."""

import dataclasses
import functools
import importlib.metadata
from collections.abc import Callable
from pathlib import Path

from benchmarks import compilers, peers
from benchmarks.tensors import Runner


@dataclasses.dataclass(frozen=True)
class Engine:
    title: str
    distribution: str  # The name that pip knows it by.
    # Takes the model, or the folder that `prepare` filled from it, and a number of threads.
    load: Callable[[Path, int], Runner]
    prepare: Callable[[Path, Path], None] | None = None
    extension: str = ""  # The module that holds its machine code.

    @property
    def version(self) -> str:
        return importlib.metadata.version(self.distribution)


def _load_heddle(file: Path, threads: int) -> Runner:
    import heddle

    model = heddle.load(file, threads=threads, map=True)
    if len(model.outputs) == 1:
        return lambda inputs: [model(*inputs.values())]
    return lambda inputs: list(model(*inputs.values()))


_ONNXRUNTIME = Engine(
    "ONNX Runtime",
    "onnxruntime",
    peers.load_onnxruntime,
    extension="onnxruntime.capi.onnxruntime_pybind11_state",
)
_OPENVINO = Engine("OpenVINO", "openvino", peers.load_openvino, extension="openvino._pyopenvino")

ENGINES = {
    "heddle": Engine("Heddle", "heddle", _load_heddle, extension="heddle._native"),
    "onnxruntime": _ONNXRUNTIME,
    "openvino": _OPENVINO,
    "onnxruntime-unsaturated": dataclasses.replace(
        _ONNXRUNTIME, load=peers.load_onnxruntime_without_saturation
    ),
    # A CPU that lacks the type's instructions gets float32.
    **{
        f"openvino-{name}": dataclasses.replace(
            _OPENVINO, load=functools.partial(peers.load_openvino, INFERENCE_PRECISION_HINT=name)
        )
        for name in ("bf16", "f16")
    },
    "onnxruntime-saved": dataclasses.replace(
        _ONNXRUNTIME, prepare=peers.save_onnxruntime, load=peers.restore_onnxruntime
    ),
    "openvino-saved": dataclasses.replace(
        _OPENVINO, prepare=peers.save_openvino, load=peers.restore_openvino
    ),
    "torch": Engine("torch.compile", "torch", compilers.load_torch, compilers.compile_torch),
    "tvm": Engine("Apache TVM", "apache-tvm", compilers.load_tvm, compilers.compile_tvm),
    "iree": Engine("IREE", "iree-base-compiler", compilers.load_iree, compilers.compile_iree),
}
PEERS = ("onnxruntime", "openvino")  # The targets are set against the better of these.
SAVED_PEERS = tuple(f"{peer}-saved" for peer in PEERS)
COMPILERS = ("torch", "tvm", "iree")
