"""Tells, without reading a tensor, whether its elements may have changed.

A version counter would miss writes through `.data`, NumPy or DLPack. So the tensor's storage is
marked copy-on-write, with no copy. PyTorch takes that mark off, at no cost, before it hands anyone
a pointer that can write. That leaves the pointers that are already out, so a tensor whose memory
anything else holds is not watched.
"""

import weakref
from collections.abc import Mapping

import torch

Stamp = tuple[object, int]

# A new object for each time that a storage is marked, since several graphs may watch one.
_marks: weakref.WeakKeyDictionary[torch.UntypedStorage, object] = weakref.WeakKeyDictionary()


def start(tensors: Mapping[int, torch.Tensor]) -> dict[int, Stamp]:
    """Returns the stamps of those that can be watched."""
    files = _private_file_mappings() if tensors else []
    return {key: stamp(x) for key, x in tensors.items() if stamp(x)[0] or _mark(x, files)}


def stamp(x: torch.Tensor) -> Stamp:
    """While it stays the same, so do the elements."""
    mark = _marks.get(x.untyped_storage()) if torch._C._is_cow_tensor(x) else None
    return mark, x.storage_offset()


def _mark(x: torch.Tensor, files: list[range]) -> bool:
    storage = x.untyped_storage()
    if torch._C._storage_Use_Count(storage._cdata) > 2:  # The tensor, and `storage`.
        return False
    # PyTorch marks only memory of its own, so the weights of a mapped checkpoint are moved there.
    address = x.const_data_ptr()
    if any(address in file for file in files):
        storage._swap_data_ptr_(storage.clone())
    try:
        torch._lazy_clone(x.detach())
    except RuntimeError:
        return False
    _marks[storage] = object()
    return True


def _private_file_mappings() -> list[range]:
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.split() for line in maps]
    spans = (row[0] for row in rows if row[1] == b"rw-p" and row[4] != b"0")
    return [range(*(int(end, 16) for end in span.split(b"-"))) for span in spans]
