"""The types that models take and return."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Tensors = dict[str, Array]  # By name, in graph order.
Runner = Callable[[Tensors], list[Array]]  # Its outputs are valid until the next call.
