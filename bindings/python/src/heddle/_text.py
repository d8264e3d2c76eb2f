"""Text as the C API has it. Bytes that are not UTF-8 survive the round trip."""


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
