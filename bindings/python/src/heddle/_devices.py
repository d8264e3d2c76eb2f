import functools

from heddle import _native, _options
from heddle._error import Error

_PROBE = b"func @main(%x: f32[1]) { %y = add(%x, %x) return %y }"


def gpu_target(kind: str, ordinal: object) -> str:
    return f"{kind}:device={ordinal}"


@functools.cache
def is_usable(target: str) -> bool:
    """Whether this machine has the target's plugins, its vendor's libraries and its device."""
    options = _options.spell(target=target, cache="off")
    try:
        _native.compile_memory(_PROBE, b"probe.hir", options, None).create_context([])
    except Error:
        return False
    return True
