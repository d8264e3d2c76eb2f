"""Runs ONNX Runtime beside Heddle, and prints how far they differ, where, and how fast each is."""

import argparse
import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import heddle
from heddle import _dtypes, _protobuf, _text

Values = dict[str, Any]

_ROUNDS = 3
_PAUSE_SECONDS = 0.1  # Lets the other engine's threads stop spinning.


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    try:
        return 0 if _compare(args) else 1
    except ModuleNotFoundError as error:
        print(f"heddle: compare needs a package: pip install {error.name}", file=sys.stderr)
    except Exception as error:  # ONNX Runtime's have no base class of their own.
        is_theirs = type(error).__module__.startswith("onnxruntime")
        print(f"heddle: {'ONNX Runtime: ' * is_theirs}{error}", file=sys.stderr)
    return 1


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="heddle compare", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an ONNX file, or a test folder")
    add("--input", action="append", default=[], metavar="[NAME=]FILE", help=".npy, .npz or .pb")
    add("--tolerance", type=float, default=1e-3, help="of the largest element (%(default)s)")
    add("--runs", type=int, default=20, metavar="N", help="how many runs to time (%(default)s)")
    add("--threads", type=int, metavar="N", help="for each engine")
    add("--target", action="append", default=[], help="Heddle's")
    add("--precision", help="Heddle's")
    args = parser.parse_args(arguments)
    if args.runs < 1 or not args.tolerance >= 0:
        parser.error("--runs must be 1 or more, and --tolerance 0 or more")
    return args


def _compare(args: argparse.Namespace) -> bool:
    path = args.model / "model.onnx" if args.model.is_dir() else args.model
    model, session = _load(path, args)
    feed = _gather_inputs(model, args)
    ours, theirs = _run(model, session, feed)
    differences = {name: _difference(ours[name], theirs[name]) for name in theirs}
    for name, difference in differences.items():
        print(f"{name}: {_describe(ours[name], theirs[name], difference)}")

    calls = [lambda: model(**feed), lambda: session.run(None, feed)]
    our_ms, their_ms = _median_ms(calls, args.runs)
    print(f"ONNX Runtime  {their_ms:.3f} ms")
    print(f"Heddle        {our_ms:.3f} ms, {their_ms / our_ms:.2f} times as fast")

    agree = all(difference <= args.tolerance for difference in differences.values())
    print("They agree." if agree else _find_parting(path, feed, args))
    return agree


def _load(path: Path, args: argparse.Namespace, exposed: bytes = b"") -> tuple[heddle.Model, Any]:
    """Both engines. `exposed` is further outputs, which protobuf merges into the file's graph."""
    onnxruntime = importlib.import_module("onnxruntime")  # It has no types to check.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = args.threads or 0
    source: Path | bytes = path
    if exposed:
        source = path.read_bytes() + _protobuf.field(7, exposed)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(path.parent)
        )
    model = heddle.compile(
        source,
        target=args.target,
        precision=args.precision,
        threads=args.threads,
        external_data=path.parent if exposed else None,
    )
    return model, onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def _run(model: heddle.Model, session: Any, feed: Values) -> tuple[Values, Values]:
    names = [port.name for port in model.outputs]
    ours = model(**feed)
    return (
        dict(zip(names, ours if len(names) > 1 else [ours], strict=True)),
        dict(zip(names, session.run(names, feed), strict=True)),
    )


def _gather_inputs(model: heddle.Model, args: argparse.Namespace) -> Values:
    """From `--input`, or else a test folder's first data set, or else as `bench` makes them up."""
    ports = {port.name: port for port in model.inputs}
    feed: Values = {}
    for text in args.input:
        name, _, file = text.partition("=") if "=" in text else ("", "", text)
        if file.endswith(".npz"):
            with np.load(file) as archive:
                by_place = {f"arr_{i}": n for i, n in enumerate(ports) if f"arr_{i}" not in ports}
                keys = [name] if name else list(archive)
                feed |= {by_place.get(key, key): archive[key] for key in keys}
        elif name or len(ports) == 1:
            feed[name or next(iter(ports))] = _read_tensor(Path(file))
        else:
            raise heddle.Error(f"--input {file}: write NAME=FILE, with one of {list(ports)}")
    random = np.random.default_rng(0)
    for index, (name, port) in enumerate(ports.items()):
        dtype = _dtypes.to_numpy(_dtypes.BY_NAME[port.dtype].dlpack)
        if name in feed:
            feed[name] = _convert(name, feed[name], dtype)
        elif files := sorted(args.model.glob(f"test_data_set_0/input_{index}.*")):
            feed[name] = _read_tensor(files[0])
        elif port.shape is not None and all(isinstance(size, int) for size in port.shape):
            values = random.uniform(-1, 1, [int(size) for size in port.shape])
            feed[name] = np.asarray(values * ("float" in port.dtype), dtype)
        elif not port.is_optional:
            raise heddle.Error(f'input "{name}" has no fixed shape. Give it with --input')
    return feed


def _read_tensor(path: Path) -> Any:
    if path.suffix != ".pb":
        return np.load(path)
    import onnx

    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def _convert(name: str, array: Any, dtype: np.dtype[Any]) -> Any:
    with np.errstate(over="raise"):
        converted = array.astype(dtype, casting="same_kind")
    if dtype.kind in "iu" and not np.array_equal(converted, array):
        raise heddle.Error(f'input "{name}" has an element that {dtype} cannot hold')
    return converted


def _difference(ours: Any, theirs: Any) -> float:
    """The largest error of a float, as a part of the largest element. Any other is infinite."""
    if isinstance(theirs, dict):
        same_keys = ours.keys() == theirs.keys()
        mine = np.array([ours.get(key) for key in theirs])
        return _difference(mine, np.array([*theirs.values()])) if same_keys else math.inf
    if isinstance(theirs, list):
        same_length = len(ours) == len(theirs)
        return max(map(_difference, ours, theirs), default=0) if same_length else math.inf
    a, b = np.asarray(ours), np.asarray(theirs)
    if a.shape != b.shape or b.dtype.kind != "f":
        return 0 if np.array_equal(a, b) else math.inf
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return math.inf
    error = float(np.abs(a[finite].astype(np.float64) - b[finite]).max(initial=0))
    largest = float(np.abs(b[finite]).max(initial=0))
    return error / largest if largest else math.inf if error else 0


def _describe(ours: Any, theirs: Any, difference: float) -> str:
    if math.isfinite(difference):
        return f"differs by {difference:.1e} of its largest element" if difference else "the same"
    if not isinstance(theirs, np.ndarray):
        return "differs"
    if ours.shape != theirs.shape:
        return f"has the shape {list(ours.shape)}, and in ONNX Runtime {list(theirs.shape)}"
    count = np.count_nonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
    return f"differs in {count} of {theirs.size} elements"


def _median_ms(calls: list[Callable[[], object]], runs: int) -> list[float]:
    """The engines take turns, so that a drift in the machine's speed touches both."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(_ROUNDS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(_PAUSE_SECONDS)
            call()
            for _ in range(math.ceil(runs / _ROUNDS)):
                start = time.perf_counter()
                call()
                own.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def _find_parting(path: Path, feed: Values, args: argparse.Namespace) -> str:
    """Runs both again with every node's results as outputs. The numbers are onnx.proto's."""
    graph = _protobuf.Message(path.read_bytes()).message(7)
    nodes = [node for node in graph.messages(1) if node.text(4) != "Constant"]
    producers = {name: node for node in nodes for name in node.texts(2) if name}
    listed = {output.text(1) for output in graph.messages(12)}
    exposed = b"".join(
        _protobuf.field(12, _protobuf.field(1, _text.to_bytes(name)))
        for name in producers
        if name not in listed
    )
    ours, theirs = _run(*_load(path, args, exposed), feed)
    differences = {name: _difference(ours[name], theirs[name]) for name in producers}
    parted = [name for name, difference in differences.items() if difference > args.tolerance]
    for name in parted:
        node = producers[name]
        if set(node.texts(1)).isdisjoint(parted):  # A file's nodes may be out of order.
            title = node.text(3) or f"{node.text(4)}_{next(filter(None, node.texts(2)))}"
            how = _describe(ours[name], theirs[name], differences[name])
            return f'They part at node "{title}" ({node.text(4)}), whose result "{name}" {how}.'
    return "They agree node by node, so they part only where one of them fuses or rewrites nodes."
