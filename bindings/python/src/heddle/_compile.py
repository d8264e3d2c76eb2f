import contextlib
import importlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from heddle import _native, _options, _text
from heddle._model import Model
from heddle._options import Path


class OnnxModel(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class ExportedProgram(Protocol):
    """A `torch.export.ExportedProgram`."""

    def run_decompositions(self) -> object: ...


Source = Path | bytes | OnnxModel | ExportedProgram


def compile(
    model: Source,
    *,
    target: str | Sequence[str] = (),
    host: str | None = None,
    default_device: str | None = None,
    place: Mapping[str, str] | None = None,
    placement: Literal["auto", "default"] | None = None,
    precision: Literal["f32", "bf16", "f16", "int8"] | None = None,
    keep_float: str | Sequence[str] = (),
    calibration: Path | Iterable[Sequence[ArrayLike]] | None = None,
    dim: Mapping[str, int | tuple[int, int]] | None = None,
    rank: Mapping[str, int] | None = None,
    external_data: Path | None = None,
    wrt: str | Sequence[str] = (),
    of: str | Sequence[str] = (),
    replaceable: str | Sequence[str] = (),
    state: Mapping[str, str] | Literal["auto"] | None = None,
    last: Mapping[str, int] | None = None,
    pass_option: Mapping[str, object] | None = None,
    threads: int | None = None,
    plugin_path: Path | Sequence[Path] = (),
    cache: bool | Path | None = None,
    cache_limit: int | str | None = None,
    explain: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
) -> Model:
    """Compiles a model without the GIL. The options are those of the command line.

    Args:
        model: Any path that the command line takes, an `onnx.ModelProto`, the bytes of one, or a
            `torch.export.ExportedProgram`.
        target: Such as "llvm:cpu=x86-64-v3" or "cuda". The default is this CPU.
        host: The host's target.
        default_device: The type of device for nodes that `place` leaves.
        place: Devices by patterns of node names, as in {"/encoder/*": "cuda:0"}. The last wins.
        placement: "auto" places the other nodes by cost.
        precision: What the float32 operands of contractions are rounded to.
        keep_float: Patterns for the names of nodes that `precision` leaves alone.
        calibration: Typical inputs for int8: each run's arrays in order, or a test folder.
        dim: For symbolic dimensions, a value, or the least and the most to tune for.
        rank: Ranks for inputs that declare none.
        external_data: The folder of the model's external data. Bytes have none unless it is given.
        wrt: Inputs or weights to differentiate by. Each adds an output NAME_grad.
        of: Outputs to differentiate, by default all floats. Each adds an input NAME_grad.
        replaceable: Weights that a call may replace, beside those of `wrt`.
        state: Outputs that a `Context` keeps as inputs of its next call: {"present.*": "past.*"}.
            "auto" finds a decoder's by their names.
        last: Outputs of which to compute only the last entry along an axis: {"logits": 1}.
        pass_option: Values for the options of plugins' passes, by name.
        threads: For compiling, and for each call. By default all calls share a thread for each CPU.
        plugin_path: Folders of further plugins.
        cache: Whether to use the compile cache, or a folder for it. By default only paths do.
        cache_limit: The most that the cache holds: a number of bytes, or such as "4GiB".
        explain: Whether to keep the graph and the reasons for its placement, for `Model.explain`.
        progress: Told a step, how many of its parts are done, and of how many, or 0 if that is
            unknown. An exception that it raises ends the compilation.
    """
    options = _options.spell(
        target=target,
        host=host,
        default_device=default_device,
        place=place,
        placement=placement,
        precision=precision,
        keep_float=keep_float,
        dim={name: _options.spell_size(size) for name, size in (dim or {}).items()},
        rank=rank,
        external_data=external_data,
        wrt=wrt,
        of=of,
        replaceable=replaceable,
        state=state,
        last=last,
        pass_option=pass_option,
        threads=threads,
        plugin_path=plugin_path,
        cache=cache if cache is None or isinstance(cache, bool) else os.path.abspath(cache),
        cache_limit=cache_limit,
        explain=explain,
    )
    with _as_folder(calibration) as folder:
        options += _options.spell(calibration=folder)
        if isinstance(model, str | os.PathLike):
            native = _native.compile(os.fsencode(model), options, progress)
        else:
            native = _native.compile_memory(*_serialize(model), options, progress)
    for warning in native.warnings():
        warnings.warn(_text.from_bytes(warning), stacklevel=2)
    return Model(native, threads, plugin_path)


@contextlib.contextmanager
def _as_folder(runs: Path | Iterable[Sequence[ArrayLike]] | None) -> Iterator[Path | None]:
    if runs is None or isinstance(runs, str | os.PathLike):
        yield runs
        return
    import tempfile  # It loads the libraries for compressed archives.

    with tempfile.TemporaryDirectory(prefix="calibration_") as folder:
        for number, inputs in enumerate(runs):
            if not isinstance(inputs, tuple | list):
                raise TypeError("each run of `calibration` must be a list or tuple of its inputs")
            os.mkdir(data_set := os.path.join(folder, f"test_data_set_{number}"))
            for index, value in enumerate(inputs):
                np.save(os.path.join(data_set, f"input_{index}.npy"), value, allow_pickle=False)
        yield folder


def _serialize(model: bytes | OnnxModel | ExportedProgram) -> tuple[bytes, bytes]:
    """Also gives a name for messages."""
    if isinstance(model, bytes):
        return model, b"model.onnx"
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString(), b"model.onnx"
    if hasattr(model, "run_decompositions"):
        # A plain import would have type checkers read all of PyTorch.
        return importlib.import_module("heddle._torch.export").serialize(model), b"model"
    raise TypeError(
        "expected a path, bytes, an onnx.ModelProto or a torch.export.ExportedProgram, "
        f"not {type(model).__name__}"
    )
