"""Checks and times Heddle on a GPU beside PyTorch and ONNX Runtime, and prints a Markdown table.

Every engine is checked against PyTorch in float64 before it is timed. In float32 none uses TF32. In
16 bits, Heddle has --precision and PyTorch has autocast, and an engine's error may be twice that of
PyTorch eager. A time is the median milliseconds from inputs on the host to outputs on the host.
"""

import argparse
import copy
import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from benchmarks import gpu_networks, heddle_cli, models, networks, tolerance
from benchmarks.cases import cache_root
from benchmarks.tensors import Array

WARM_UP_RUNS = 5  # torch.compile records its CUDA graph within these.
GPU_PROVIDERS = {"CUDAExecutionProvider": {"use_tf32": 0}, "MIGraphXExecutionProvider": {}}
PRECISIONS = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


class Autocast(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Runs a module in mixed precision, and returns float32."""

    def __init__(self, module: torch.nn.Module, device: str, dtype: torch.dtype):
        super().__init__()
        self._module = module
        self._device_type = torch.device(device).type
        self._dtype = dtype

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast(self._device_type, self._dtype):
            outputs = self._module(*inputs)
        return tuple(t.float() for t in (outputs if isinstance(outputs, tuple) else [outputs]))


class Subject:
    """One network at one batch size, and what it should compute."""

    def __init__(self, name: str, batch: int, device: str, folder: Path):
        network = gpu_networks.build(name, batch)
        self.model = folder / "model.onnx"
        network.export(self.model, dynamo=True)
        self.module = network.module.eval().to(device)
        self.inputs = network.data_sets[0]
        wide = {
            name: array.astype(np.float64) if array.dtype == np.float32 else array
            for name, array in self.inputs.items()
        }
        exact = networks.run(copy.deepcopy(self.module).double(), wide, device)
        self.expected = [array.astype(np.float32) for array in exact]


class Trial:
    """A subject in one precision. Each engine's method checks it and returns its time, if any."""

    def __init__(self, args: argparse.Namespace, subject: Subject, precision: str):
        self._args = args
        self._subject = subject
        self._precision = precision
        self._inputs = subject.inputs
        self._module = subject.module
        if precision != "f32":
            self._module = Autocast(subject.module, args.device, PRECISIONS[precision])

    def heddle(self, target: str) -> float:
        options = ["--target", target, "--precision", self._precision]
        with heddle_cli.compiled(self._args.heddle, self._subject.model, *options) as program:
            self._check(program.run(self._inputs))
            return program.median_ms(self._inputs, None, self._args.runs)

    def eager(self) -> float:
        return self._time(lambda: networks.run(self._module, self._inputs, self._args.device))

    def torch_compile(self) -> float:
        torch.compiler.reset()  # Or the next batch size would be compiled as a dynamic one.
        module = torch.compile(self._module, mode="reduce-overhead")
        return self._time(lambda: networks.run(module, self._inputs, self._args.device))

    def onnxruntime(self, provider: str) -> float | None:
        if self._precision != "f32":
            return None  # It would need another model.
        session = onnxruntime.InferenceSession(
            self._subject.model, providers=[(provider, GPU_PROVIDERS[provider])]
        )
        if provider not in session.get_providers():
            raise RuntimeError(f"{provider} did not start")
        return self._time(lambda: session.run(None, self._inputs))

    def _check(self, outputs: list[Array]) -> None:
        if self._precision == "f32":
            tolerance.check(outputs, self._subject.expected)
            return
        eager = networks.run(self._module, self._inputs, self._args.device)
        for got, peer, want in zip(outputs, eager, self._subject.expected, strict=True):
            ratio = np.linalg.norm(got - want) / np.linalg.norm(peer - want)
            if not ratio <= 2:  # NaN fails too.
                raise tolerance.MismatchError(f"the error is {ratio:.3g} times PyTorch eager's")

    def _time(self, run: Callable[[], list[Array]]) -> float:
        for _ in range(WARM_UP_RUNS):
            run()
        self._check(run())
        times = []
        for _ in range(self._args.runs):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)


Engine = Callable[[Trial], float | None]


def _engines(args: argparse.Namespace) -> dict[str, Engine]:
    engines: dict[str, Engine] = {
        f"Heddle {target}": functools.partial(Trial.heddle, target=target)
        for target in args.targets
    }
    if "eager" in args.peers:
        engines["PyTorch eager"] = Trial.eager
    if "compile" in args.peers:
        engines["torch.compile"] = Trial.torch_compile
    if "onnxruntime" in args.peers:
        available = [p for p in onnxruntime.get_available_providers() if p in GPU_PROVIDERS]
        if available:
            engines["ONNX Runtime"] = functools.partial(Trial.onnxruntime, provider=available[0])
        else:
            print("ONNX Runtime has no GPU provider, so it is left out.", file=sys.stderr)
    return engines


def _cell(engine: Engine, trial: Trial, title: str) -> str:
    try:
        milliseconds = engine(trial)
    except Exception as error:  # One engine's failure must not cost the others.
        print(f"{title}: {error}", file=sys.stderr)
        return "wrong" if isinstance(error, tolerance.MismatchError) else "failed"
    return "" if milliseconds is None else f"{milliseconds:.3f}"


def _passes_checks(args: argparse.Namespace, target: str) -> bool:
    commands = []
    if args.cases:
        commands.append([args.heddle, "check", "--target", target, *sorted(args.cases.iterdir())])
    if args.conformance:
        commands.append([args.conformance, "--gtest_brief=1"])
    env = {**os.environ, "HEDDLE_CONFORMANCE_TARGET": target}
    return not any([subprocess.call(command, stdout=sys.stderr, env=env) for command in commands])


def _parse_arguments() -> argparse.Namespace:
    peers = ["eager", "compile", "onnxruntime"]
    targets = ["rocm"] if torch.version.hip else ["cuda", "cuda:libraries=off"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heddle", type=Path, default=heddle_cli.DEFAULT_BINARY)
    parser.add_argument("--cases", type=Path, help="a folder of test folders to check first")
    parser.add_argument("--conformance", type=Path, help="the conformance suite, to run first")
    parser.add_argument("--skip-checks", action="store_true", help="leave out those two")
    parser.add_argument("--targets", nargs="*", default=targets, help="default: %(default)s")
    parser.add_argument("--models", nargs="*", choices=models.NAMES, default=list(models.NAMES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--device", default="cuda", help="PyTorch's device")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    return args


def main() -> None:
    args = _parse_arguments()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    cache_root().mkdir(parents=True, exist_ok=True)
    failed = not args.skip_checks and not all([_passes_checks(args, t) for t in args.targets])

    engines = _engines(args)
    device = torch.cuda.get_device_name(args.device) if args.device.startswith("cuda") else "CPU"
    print(f"{device}, PyTorch {torch.__version__}\n")
    print(f"| Model | Batch | Precision | {' | '.join(engines)} |")
    print(f"|---|--:|---|{'--:|' * len(engines)}")
    for name, batch in itertools.product(args.models, args.batches):
        with tempfile.TemporaryDirectory(dir=cache_root()) as scratch:
            subject = Subject(name, batch, args.device, Path(scratch))
            for precision in args.precisions:
                trial = Trial(args, subject, precision)
                cells = [
                    _cell(engine, trial, f"{title}, {name}, batch {batch}, {precision}")
                    for title, engine in engines.items()
                ]
                failed |= "wrong" in cells or "failed" in cells
                print(f"| {name} | {batch} | {precision} | {' | '.join(cells)} |")
    sys.exit(failed)


if __name__ == "__main__":
    main()
