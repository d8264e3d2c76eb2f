"""Checks Heddle's gradients against PyTorch's autograd, and times the two.

The check is by the input and by every weight, in float64 and in float32. The timing is of a forward
pass plus the gradient by the image, or by MiniLM's embedding table.
"""

import argparse
import contextlib
import functools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch.fx.experimental.optimization import fuse

from benchmarks import heddle_cli, models, networks, report, stopwatch, timing, tolerance
from benchmarks.cases import Case
from benchmarks.commands import CommandError
from benchmarks.tensors import Array, Tensors

# What each model is timed by.
TIMED_BY = {
    "resnet50": "image",
    "mobilenetv2": "image",
    "minilm": "model.embeddings.word_embeddings.weight",
}


class Twin:
    """An exported model, and a PyTorch module that holds the very same weights."""

    def __init__(self, name: str):
        self.name = name
        self.case: Case = models.get(name, "dynamo")
        self.proto = onnx.load(self.case.model)
        module = networks.BUILDERS[name]().module.eval()
        # The exporter folds batch norm into the convolutions, so PyTorch gets that too.
        self.module = fuse(module) if "image" in self.case.inputs() else module
        self.weights = dict(self._tie_weights())
        random = np.random.default_rng(0)
        self.heads = {
            f"{name}_grad": random.standard_normal(output.shape, dtype=np.float32)
            for name, output in self.case.outputs().items()
        }

    def _tie_weights(self) -> Iterator[tuple[str, tuple[torch.Tensor, bool]]]:
        """Yields each initializer's parameter, and whether it is transposed there.

        The exporter renames the weights that it changes, so they are found by value.
        """
        waiting = list(self.module.parameters())
        for initializer in self.proto.graph.initializer:
            value = torch.from_numpy(numpy_helper.to_array(initializer).copy())
            views = [(value, False), *([(value.T, True)] if value.ndim == 2 else [])]
            matches = (
                (index, view, transposed)
                for view, transposed in views
                for index, parameter in enumerate(waiting)
                if (parameter.shape, parameter.dtype) == (view.shape, view.dtype)
                and torch.allclose(parameter, view, rtol=1e-4, atol=1e-5)
            )
            if match := next(matches, None):
                index, view, transposed = match
                parameter = waiting.pop(index)
                parameter.data.copy_(view)
                yield initializer.name, (parameter, transposed)

    def inputs(self, dtype: str) -> Tensors:
        """The model's own inputs and then the heads."""
        arrays = self.case.inputs() | self.heads
        return {name: a.astype(dtype) if a.dtype.kind == "f" else a for name, a in arrays.items()}

    def autograd(self, inputs: Tensors, wrt: list[str]) -> list[Array]:
        tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
        leaves = [self.weights.get(name) or (tensors[name], False) for name in wrt]
        self.module.requires_grad_(False)
        for leaf, _ in leaves:
            leaf.requires_grad_()
        outputs = self.module(*(t for name, t in tensors.items() if name not in self.heads))
        heads = [tensors[name] for name in self.heads]
        gradients = torch.autograd.grad(outputs, [leaf for leaf, _ in leaves], heads)
        return [
            gradient.numpy().T if transposed else gradient.numpy()
            for gradient, (_, transposed) in zip(gradients, leaves, strict=True)
        ]


@contextlib.contextmanager
def in_float64(model: onnx.ModelProto) -> Iterator[Path]:
    """Saves a copy of a model that has no subgraphs, with every float32 widened."""
    wide = onnx.ModelProto()
    wide.CopyFrom(model)
    graph = wide.graph
    del graph.value_info[:]
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(a.t for a in attributes if a.HasField("t"))]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = onnx.TensorProto.DOUBLE
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            value.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(wide, Path(scratch) / "model.onnx")
        yield Path(scratch) / "model.onnx"


def _relative_error(actual: list[Array], expected: list[Array]) -> float:
    """The length of the difference over the length of `expected`, all tensors as one vector."""
    difference = sum(np.square(a - e).sum() for a, e in zip(actual, expected, strict=True))
    return float(np.sqrt(difference / sum(np.square(e).sum() for e in expected)))


def check(twin: Twin, binary: Path) -> list[str]:
    """Returns a row of the accuracy table, and raises if float64 is outside the tolerance."""
    wrt = [name for name, a in twin.case.inputs().items() if a.dtype.kind == "f"] + [*twin.weights]
    flags = [word for name in wrt for word in ("--wrt", name)]

    def both(model: Path, dtype: str) -> tuple[list[Array], list[Array]]:
        twin.module.to(getattr(torch, dtype))
        with heddle_cli.compiled(binary, model, *flags) as program:
            ours = program.run(twin.inputs(dtype))[-len(wrt) :]
        return ours, twin.autograd(twin.inputs(dtype), wrt)

    with in_float64(twin.proto) as model:
        wide, exact = both(model, "float64")
    ours, theirs = both(twin.case.model, "float32")
    errors = [_relative_error(gradients, exact) for gradients in (wide, ours, theirs)]
    # A gradient that is zero in theory, as a key bias's is, holds only rounding.
    largest = max(np.abs(gradient).max() for gradient in exact)
    for name, got, want in zip(wrt, wide, exact, strict=True):
        try:
            if max(np.abs(got).max(), np.abs(want).max()) > 1e-12 * largest:
                tolerance.check([got], [want])
        except tolerance.MismatchError as error:
            raise tolerance.MismatchError(f"the gradient by {name}: {error}") from error
    return [twin.name, str(len(wrt)), *(f"{error:.0e}" for error in errors)]


def time_rows(twin: Twin, args: argparse.Namespace) -> Iterator[list[str]]:
    wrt = TIMED_BY[twin.name]
    inputs = twin.inputs("float32")
    with (
        heddle_cli.compiled(args.heddle, twin.case.model) as forward,
        heddle_cli.compiled(args.heddle, twin.case.model, "--wrt", wrt) as gradient,
    ):
        for threads in args.threads:
            torch.set_num_threads(threads)
            error = _relative_error(
                gradient.run(inputs, threads)[-1:], twin.autograd(inputs, [wrt])
            )
            pytorch = functools.partial(twin.autograd, inputs, [wrt])
            timers: list[timing.Timer] = [
                timing.heddle_timer(forward, twin.case.inputs(), threads, args.seconds),
                timing.heddle_timer(gradient, inputs, threads, args.seconds),
                functools.partial(stopwatch.median_ms, pytorch, args.seconds),
            ]
            alone, ours, theirs = timing.alternate(timers, args.rounds)
            yield [
                twin.name,
                str(threads),
                *(f"{ms:.1f}" for ms in (alone, ours, theirs)),
                *(f"{ratio:.2f}" for ratio in (ours / alone, theirs / ours)),
                f"{error:.0e}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run gradients", description=__doc__)
    names = list(TIMED_BY)
    parser.add_argument("--models", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--only", choices=["check", "time"], help="default: both")
    timing.add_arguments(parser)
    args = parser.parse_args()
    twins = [Twin(name) for name in args.models]
    try:
        if args.only != "time":
            header = ["Model", "Tensors", "Heddle, float64", "Heddle, float32", "PyTorch, float32"]
            print(report.table(header, [check(twin, args.heddle) for twin in twins]), end="\n\n")
        if args.only != "check":
            header = ["Model", "Threads", "Forward, ms", "With gradient, ms", "PyTorch, ms"]
            header += ["Over forward", "Speed vs PyTorch", "Difference"]
            print(f"{report.cpu_name()}. PyTorch {torch.__version__}.\n")
            print(report.table(header, [row for twin in twins for row in time_rows(twin, args)]))
    except (CommandError, tolerance.MismatchError) as error:
        sys.exit(f"FAILED: {error}")


if __name__ == "__main__":
    main()
