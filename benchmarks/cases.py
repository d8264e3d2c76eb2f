"""Models on disk, as folders in ONNX's test layout."""

import dataclasses
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import numpy_helper

from benchmarks.tensors import Tensors


def cache_root() -> Path:
    """The folder that holds every exported model."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heddle/benchmarks"


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns a folder in the cache, which `fill` makes on first use."""
    folder = cache_root() / name
    if not folder.exists():
        print(f"Preparing {name}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name only when it is complete, so interrupted work is redone.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
            draft = Path(scratch) / folder.name
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


@dataclasses.dataclass(frozen=True)
class Case:
    """A folder with model.onnx and one or more test_data_set_K folders."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    def data_sets(self) -> range:
        return range(len(list(self.folder.glob("test_data_set_*"))))

    def inputs(self, data_set: int = 0) -> Tensors:
        return self._read(data_set, "input")

    def outputs(self, data_set: int = 0) -> Tensors:
        return self._read(data_set, "output")

    def write(self, data_set: int, inputs: Tensors, outputs: Tensors) -> None:
        folder = self._data_folder(data_set)
        folder.mkdir()
        for kind, tensors in (("input", inputs), ("output", outputs)):
            for index, (name, array) in enumerate(tensors.items()):
                proto = numpy_helper.from_array(array, name)
                onnx.save_tensor(proto, folder / f"{kind}_{index}.pb")

    def _data_folder(self, data_set: int) -> Path:
        return self.folder / f"test_data_set_{data_set}"

    def _read(self, data_set: int, kind: str) -> Tensors:
        folder = self._data_folder(data_set)
        count = len(list(folder.glob(f"{kind}_*.pb")))
        protos = [onnx.load_tensor(folder / f"{kind}_{index}.pb") for index in range(count)]
        return {proto.name: numpy_helper.to_array(proto).copy() for proto in protos}
