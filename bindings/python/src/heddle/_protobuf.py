"""Just enough of protobuf's wire format to look into an ONNX file without the `onnx` package."""

import collections

from heddle import _text

_VARINT, _EIGHT_BYTES, _LENGTH_AND_BYTES = 0, 1, 2


class Message:
    """A message's fields by number. Nothing is copied, and nested messages are read on demand."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._numbers: dict[int, int] = {}
        self._contents: dict[int, list[memoryview]] = collections.defaultdict(list)
        rest = memoryview(data)
        while rest:
            tag, rest = _take_varint(rest)
            if tag & 7 == _VARINT:
                self._numbers[tag >> 3], rest = _take_varint(rest)
            elif tag & 7 == _LENGTH_AND_BYTES:
                size, rest = _take_varint(rest)
                self._contents[tag >> 3].append(rest[:size])
                rest = rest[size:]
            else:
                rest = rest[8 if tag & 7 == _EIGHT_BYTES else 4 :]

    def integer(self, number: int, default: int) -> int:
        return (self._numbers.get(number, default) + 2**63) % 2**64 - 2**63

    def texts(self, number: int) -> list[str]:
        return [_text.from_bytes(bytes(contents)) for contents in self._contents[number]]

    def text(self, number: int) -> str:
        return ["", *self.texts(number)][-1]

    def messages(self, number: int) -> list["Message"]:
        return [Message(contents) for contents in self._contents[number]]

    def message(self, number: int) -> "Message":
        return [Message(b""), *self.messages(number)][-1]


def field(number: int, contents: bytes) -> bytes:
    """A field of a message: its tag, its length in groups of 7 bits, and itself."""
    size = len(contents)
    groups = [size >> shift & 0x7F for shift in range(0, max(size.bit_length(), 1), 7)]
    tag = number << 3 | _LENGTH_AND_BYTES
    return bytes([tag, *(group | 0x80 for group in groups[:-1]), groups[-1]]) + contents


def _take_varint(data: memoryview) -> tuple[int, memoryview]:
    number = 0
    for index, byte in enumerate(data):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, data[index + 1 :]
    raise ValueError("the message is truncated")
