"""Every engine is checked against PyTorch in float64 before it is timed.

In float32 none uses TF32. In 16 bits, Heddle has --precision and PyTorch has autocast, and an
engine's error may be twice that of PyTorch eager. A time is the median milliseconds from inputs on
the GPU to finished outputs there.
"""

import argparse
import contextlib
import copy
import dataclasses
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import heddle
import numpy as np
import onnxruntime
import torch

from benchmarks import gpu_networks, networks, tolerance
from benchmarks.tensors import Array

PRECISIONS = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
_PEERS = {"eager": "PyTorch eager", "compile": "torch.compile", "onnxruntime": "ONNX Runtime"}
_PROVIDERS = {"CUDAExecutionProvider": {"use_tf32": 0}, "MIGraphXExecutionProvider": {}}
_WARM_UP_RUNS = 5  # Every engine has captured its graphs within these.

Cells = dict[tuple[str, str], str]  # By precision and engine: a time, a reason, or nothing.
Run = Callable[[], Any]


@dataclasses.dataclass(frozen=True)
class Subject:
    name: str
    batch: int


def titles(args: argparse.Namespace) -> list[str]:
    return [*(f"Heddle {target}" for target in args.targets), *(_PEERS[p] for p in args.peers)]


def _on_host(outputs: Any) -> list[Array]:
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    return [(t.float().cpu() if isinstance(t, torch.Tensor) else t).numpy() for t in outputs]


class Trial:
    """One subject, and what it should compute. Each engine's method returns a way to run it."""

    def __init__(self, args: argparse.Namespace, subject: Subject, folder: Path):
        self._args = args
        network = gpu_networks.build(subject.name, subject.batch)
        self._model = folder / "model.onnx"
        network.export(self._model, dynamo=True)
        self._module = network.module.eval().to(args.device)
        self._arrays = network.data_sets[0]
        self._inputs = [torch.from_numpy(a).to(args.device) for a in self._arrays.values()]
        wide = {
            name: a.astype(np.float64) if a.dtype == np.float32 else a
            for name, a in self._arrays.items()
        }
        exact = networks.run(copy.deepcopy(self._module).double(), wide, args.device)
        self._expected = [array.astype(np.float32) for array in exact]

    def heddle(self, target: str, precision: Any) -> Run:
        model = heddle.compile(
            self._model, target=target, precision=precision, cache=False, threads=2
        )
        return functools.partial(model, *self._inputs)

    def eager(self, precision: str, module: Any = None) -> Run:
        def run() -> Any:
            kind = torch.device(self._args.device).type
            with (
                torch.no_grad(),
                torch.autocast(kind, PRECISIONS[precision])
                if precision != "f32"
                else contextlib.nullcontext(),
            ):
                return (module or self._module)(*self._inputs)

        return run

    def compile(self, precision: str) -> Run:
        # With freezing, it casts the weights once, as Heddle does.
        options = {"triton.cudagraphs": True, "freezing": True, "compile_threads": 1}
        return self.eager(precision, torch.compile(self._module, options=options))

    def onnxruntime(self, precision: str) -> Run | None:
        provider = next((p for p in onnxruntime.get_available_providers() if p in _PROVIDERS), None)
        if provider is None or precision != "f32":  # It would need another model.
            return None
        session = onnxruntime.InferenceSession(
            self._model, providers=[(provider, _PROVIDERS[provider])]
        )
        if provider not in session.get_providers():
            raise RuntimeError(f"{provider} did not start")
        binding = session.io_binding()
        for name, array in self._arrays.items():
            binding.bind_ortvalue_input(
                name, onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda")
            )
        for output in session.get_outputs():
            binding.bind_output(output.name, "cuda")
        return lambda: session.run_with_iobinding(binding) or binding.get_outputs()

    def check(self, run: Run, precision: str) -> None:
        for _ in range(_WARM_UP_RUNS):
            run()
        outputs = _on_host(run())
        if precision == "f32":
            tolerance.check(outputs, self._expected)
            return
        for got, peer, want in zip(
            outputs, _on_host(self.eager(precision)()), self._expected, strict=True
        ):
            ratio = np.linalg.norm(got - want) / np.linalg.norm(peer - want)
            if not ratio <= 2:  # NaN fails too.
                raise tolerance.MismatchError(f"the error is {ratio:.3g} times PyTorch eager's")

    def milliseconds(self, run: Run) -> float:
        times = []
        for _ in range(self._args.runs):
            start = time.perf_counter()
            run()
            if self._args.device.startswith("cuda"):
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)


def serve(args: argparse.Namespace, subject: Subject, connection: Connection) -> None:
    """Prepares and checks every engine, says so, and times them when it is told to."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(args, subject, Path(scratch))
        engines = [
            *(functools.partial(trial.heddle, target) for target in args.targets),
            *(getattr(trial, peer) for peer in args.peers),
        ]
        cells: Cells = {}
        runs = {}
        for precision in args.precisions:
            for title, engine in zip(titles(args), engines, strict=True):
                cells[precision, title] = ""
                try:
                    if run := engine(precision):
                        trial.check(run, precision)
                        runs[precision, title] = run
                except Exception as error:  # One engine's failure must not cost the others.
                    print(f"{title}, {subject}, {precision}: {error}", file=sys.stderr)
                    cells[precision, title] = (
                        "wrong" if isinstance(error, tolerance.MismatchError) else "failed"
                    )
    connection.send("ready")
    connection.recv()
    connection.send(cells | {key: f"{trial.milliseconds(run):.3f}" for key, run in runs.items()})
