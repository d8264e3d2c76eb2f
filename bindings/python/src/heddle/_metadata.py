import dataclasses
import mmap
import os

from heddle._options import Path
from heddle._protobuf import Message

_NO_VERSION = 2**63 - 1  # As ONNX Runtime has it.


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    """What an ONNX model says of itself. Any other kind of model says nothing."""

    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


def read(source: Path | bytes) -> ModelMetadata:
    data = source if isinstance(source, bytes) else _map(source)
    # An ONNX model starts with its IR version. The numbers are those of onnx.proto.
    model = Message(data if data[:1] == b"\x08" else b"")
    graph = model.message(7)
    return ModelMetadata(
        producer_name=model.text(2),
        domain=model.text(4),
        version=model.integer(5, _NO_VERSION),
        description=model.text(6),
        graph_name=graph.text(2),
        graph_description=graph.text(10),
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.messages(14)},
    )


def _map(path: Path) -> bytes | memoryview:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
