import collections
import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from heddle import _native, _options, _ports, _text, _values
from heddle._error import Error
from heddle._options import Path
from heddle._ports import Port


class Model:
    """A compiled model, from `compile` or `load`. It never changes, so threads may share it."""

    def __init__(
        self, native: _native.Model, threads: int | None, plugin_path: Path | Sequence[Path]
    ) -> None:
        self._native = native
        self._threads = threads
        self._plugin_path = plugin_path
        self._inputs = _ports.from_native(native.inputs())
        self._outputs = _ports.from_native(native.outputs())
        self._weights = {port.name: port for port in _ports.from_native(native.weights())}
        self._states = _ports.from_native(native.states())
        self._maps = [i for i, port in enumerate(self._outputs) if port.key_dtype]
        self._initializers = _ports.from_native(native.initializers())
        self._feedable = {port.name: port for port in self._initializers if port.is_optional}
        self._feedable |= self._weights
        # What every context starts with, for an `InferenceSession` that overrides initializers.
        self._preset: dict[str, object] = {}
        self._input_names = tuple(port.name for port in self._inputs)
        # A call borrows a context. One cannot forget a replaced weight, so it serves only calls
        # that replace the same ones.
        self._idle: dict[tuple[str, ...], list[_native.Context]] = collections.defaultdict(list)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    @property
    def weights(self) -> tuple[Port, ...]:
        """Those that a call may replace."""
        return tuple(self._weights.values())

    @property
    def states(self) -> tuple[Port, ...]:
        """The inputs that a `Context` keeps from call to call."""
        return self._states

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Runs the model without the GIL, and returns its output, or a tuple if it has several.

        Inputs go by position or by name, and weights to replace for this call by name. The outputs
        are tensors of the first input's library, or else NumPy's. Any state starts afresh.
        """
        outputs = self._run(inputs, named, like_first_input=True)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def context(self) -> "Context":
        """Starts a series of calls that hand on the state, such as one text's key-value cache."""
        return Context(self, self._create_context())

    def save(self, path: Path) -> None:
        """Writes a compiled file, atomically."""
        self._native.save(os.fsencode(path))

    def explain(self, format: Literal["text", "json", "html"] = "text") -> str:
        """Describes kernels, copies and memory, and after `explain=True` why a node is there."""
        return _text.from_bytes(self._native.explain(format.encode()))

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes], dict[str, object]]:
        loader = functools.partial(load, threads=self._threads, plugin_path=self._plugin_path)
        return loader, (self._native.save_memory(),), {"_preset": self._preset}

    def __repr__(self) -> str:
        return f"<heddle.Model ({_signature(self._inputs)}) -> ({_signature(self._outputs)})>"

    def _run(
        self,
        inputs: Sequence[object],
        named: Mapping[str, object],
        like_first_input: bool = False,
        caller: "Context | None" = None,
    ) -> list[Any]:
        replaced: tuple[str, ...] = ()
        if named or len(inputs) != len(self._inputs):
            inputs, replaced = self._bind(inputs, named)
        encoded = list(map(_values.encode, self._inputs, inputs))

        context = caller._native if caller else self._borrow_context(replaced)
        try:
            for name in replaced:
                self._set_weight(context, name, named[name])
            outputs = context.run(encoded, caller is None)
        finally:
            if caller is None:
                self._idle[replaced].append(context)

        from_dlpack = _values.library_of(inputs[0]) if like_first_input and inputs else None
        results = [_values.decode(output, from_dlpack) for output in outputs]
        for i in self._maps:
            results[i] = _values.to_dicts(self._outputs[i], results[i])
        return results

    def _set_weight(self, context: _native.Context, name: str, value: object) -> None:
        context.set_weight(_text.to_bytes(name), _values.encode(self._feedable[name], value))

    def _borrow_context(self, replaced: tuple[str, ...] = ()) -> _native.Context:
        try:
            return self._idle[replaced].pop()  # Atomic, unlike a test and then a pop.
        except IndexError:
            return self._create_context()

    def _create_context(self) -> _native.Context:
        context = self._native.create_context(_options.spell(threads=self._threads))
        for name, value in self._preset.items():
            self._set_weight(context, name, value)
        return context

    def _bind(
        self, inputs: Sequence[object], named: Mapping[str, object]
    ) -> tuple[list[object], tuple[str, ...]]:
        """Returns all of the inputs in order, and the names of the weights that are given."""
        if len(inputs) > len(self._inputs):
            raise self._misuse(f"got {len(inputs)} inputs")
        rest = self._input_names[len(inputs) :]
        replaced = tuple(sorted(named.keys() - rest))
        for name in replaced:
            if name in self._input_names:
                raise self._misuse(f'got "{name}" twice')
            if name not in self._feedable:
                raise self._misuse(f'"{name}" is neither an input nor a replaceable weight')
        return [*inputs, *map(named.get, rest)], replaced

    def _misuse(self, cause: str) -> Error:
        return Error(f"{cause}: the model takes ({_signature(self._inputs)})")


class Context:
    """A model with state of its own, from `Model.context`. It serves one call at a time."""

    def __init__(self, model: Model, native: _native.Context) -> None:
        self._model = model
        self._native = native

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Calls the model, and advances the state unless that fails. Weights stay replaced."""
        outputs = self._model._run(inputs, named, like_first_input=True, caller=self)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def reset(self) -> None:
        """Starts the state afresh."""
        self._native.reset()

    def get_state(self) -> dict[str, Any]:
        """Copies the states, by name. Before the first call there are none."""
        values = zip(self._model.states, self._native.get_state(), strict=True)
        return {port.name: _values.decode(value, None) for port, value in values if value}

    def set_state(self, state: Mapping[str, object]) -> None:
        """Takes what `get_state` gives."""
        ports = self._model.states if state else ()
        if odd := state.keys() ^ {port.name for port in ports}:
            raise Error(f'"{min(odd)}" is {"no state" if min(odd) in state else "missing"}')
        self._native.set_state([_values.encode(port, state[port.name]) for port in ports])

    def save_state(self, path: Path) -> None:
        """Writes the state to a file, atomically."""
        self._native.save_state(os.fsencode(path))

    def restore_state(self, path: Path) -> None:
        """Reads a file that a context of the same model saved."""
        self._native.restore_state(os.fsencode(path))

    def fork(self) -> "Context":
        """Makes a context that goes on from here, and shares the memory of the state so far."""
        return Context(self._model, self._native.fork())

    def rewind(self, count: int) -> None:
        """Drops the last entries of each state, such as the keys of `count` tokens."""
        self._native.rewind(count)

    def reorder(self, rows: Iterable[int]) -> None:
        """Makes the batch of the sequences at `rows`, which may repeat some or leave some out."""
        self._native.reorder([operator.index(row) for row in rows])

    def join(self, other: "Context") -> None:
        """Adds the sequences of `other` to the batch. Shorter ones are padded at their start."""
        self._native.join(other._native)

    def cancel(self) -> None:
        """Makes the call in progress raise `CancelledError`, or else the next. For any thread."""
        self._native.cancel()


def load(
    file: Path | bytes,
    *,
    threads: int | None = None,
    plugin_path: Path | Sequence[Path] = (),
    map: bool = False,
) -> Model:
    """Loads a compiled file, or its bytes. It holds native code: trust it as you would a library.

    Args:
        threads: For each call. By default all calls share a thread for each CPU.
        plugin_path: Folders of further plugins.
        map: Whether processes share the file's memory. Nothing may then write into the file.
    """
    options = _options.spell(plugin_path=plugin_path, map=map)
    if isinstance(file, bytes):
        return Model(_native.load_memory(file, options), threads, plugin_path)
    return Model(_native.load(os.fsencode(file), options), threads, plugin_path)


def _signature(ports: Sequence[Port]) -> str:
    return ", ".join(f"{port.name}: {_type_name(port)}" for port in ports)


def _type_name(port: Port) -> str:
    name = f"dict[{port.key_dtype}, {port.dtype}]" if port.key_dtype else port.dtype
    if port.is_sequence:
        name = f"list[{name}]"
    elif not port.key_dtype:
        name += "[...]" if port.shape is None else f"[{', '.join(map(str, port.shape))}]"
    return f"{name} | None" if port.is_optional else name
