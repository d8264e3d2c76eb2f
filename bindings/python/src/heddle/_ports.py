import dataclasses

from heddle import _dtypes, _native, _text


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port:
    """An input, an output or a replaceable weight of a model."""

    name: str
    dtype: str
    """As NumPy or ml_dtypes names it: "float32", "bfloat16", "str"."""
    shape: tuple[int | str, ...] | None
    """A dimension that varies is its name or formula. None for a sequence, map or open rank."""
    is_sequence: bool = False
    is_optional: bool = False
    key_dtype: str | None = None
    """For a map or a sequence of maps, "int64" or "str"."""


def from_native(ports: "list[_native._Port]") -> tuple[Port, ...]:
    return tuple(
        Port(
            name=_text.from_bytes(name),
            dtype=_dtypes.BY_DLPACK[dtype].name,
            shape=None if dims is None else tuple(map(_dimension, dims)),
            is_sequence=is_sequence,
            is_optional=is_optional,
            key_dtype=_dtypes.BY_DLPACK[keys].name if keys else None,
        )
        for name, dtype, dims, is_sequence, is_optional, keys in ports
    )


def _dimension(dim: int | bytes) -> int | str:
    return dim if isinstance(dim, int) else _text.from_bytes(dim)
