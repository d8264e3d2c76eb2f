"""Each engine as a decoder that keeps its key-value cache in the best way that it has."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from benchmarks.tensors import Array

STATE = {"present.*": "past_key_values.*"}
CAPACITY = 1024  # The positions in ONNX Runtime's buffers.
_HEADS, _FEATURES = 3, 64


class Decoder(Protocol):
    def reset(self) -> None: ...

    def __call__(self, inputs: dict[str, Array]) -> Array:
        """Takes input_ids and attention_mask, and returns the logits."""


class Text:
    """A text that grows, with its cache."""

    def __init__(self, decoder: Decoder):
        decoder.reset()
        self._decoder = decoder
        self._length = 0

    def extend(self, tokens: list[int]) -> int:
        """Returns the likeliest token to follow."""
        self._length += len(tokens)
        mask = np.ones((1, self._length), np.int64)
        logits = self._decoder({"input_ids": np.array([tokens], np.int64), "attention_mask": mask})
        return int(logits[0, -1].argmax())


class Heddle:
    def __init__(self, compiled: Path, threads: int):
        import heddle

        self._context = heddle.load(compiled, threads=threads, map=True).context()
        self.reset: Callable[[], None] = self._context.reset

    def __call__(self, inputs: dict[str, Array]) -> Array:
        logits: Array = self._context(**inputs)
        return logits


class OnnxRuntime:
    """Binds one buffer as both past and present, which GroupQueryAttention updates in place."""

    def __init__(self, folder: Path, threads: int):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self._binding = self._session.io_binding()
        self._buffers = []
        self._binding.bind_output("logits")
        for output in self._session.get_outputs()[1:]:
            zeros = np.zeros((1, _HEADS, CAPACITY, _FEATURES), np.float32)
            self._buffers.append(onnxruntime.OrtValue.ortvalue_from_numpy(zeros))
            self._binding.bind_ortvalue_input(_past_of(output.name), self._buffers[-1])
            self._binding.bind_ortvalue_output(output.name, self._buffers[-1])

    def reset(self) -> None:
        """The mask alone says how much of the buffers is in use."""

    def __call__(self, inputs: dict[str, Array]) -> Array:
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output("logits")
        self._session.run_with_iobinding(self._binding)
        logits: Array = self._binding.get_outputs_as_ortvaluevector()[0].numpy()
        return logits


class OpenVino:
    """Makes PyTorch's export stateful as Optimum Intel does, so that its attention is fused."""

    def __init__(self, folder: Path, threads: int, int8_activations: bool = False):
        import openvino

        config: dict[str, Any] = {
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_PRECISION_HINT": "f32",
        }
        if not int8_activations:  # By default it rounds both the activations and the cache.
            config |= {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0, "KV_CACHE_PRECISION": "f32"}
        self._request = (
            openvino.Core()
            .compile_model(_stateful(folder / "model.onnx"), "CPU", config)
            .create_infer_request()
        )
        self.reset: Callable[[], None] = self._request.reset_state

    def __call__(self, inputs: dict[str, Array]) -> Array:
        end = inputs["attention_mask"].shape[1]
        positions = np.arange(end - inputs["input_ids"].shape[1], end)[None]
        more = {"position_ids": positions, "beam_idx": np.zeros(1, np.int32)}
        logits: Array = self._request.infer(inputs | more, share_inputs=True, share_outputs=True)[0]
        return logits


def _past_of(present: str) -> str:
    return present.replace("present", "past_key_values")


def _stateful(path: Path) -> Any:
    import openvino
    from openvino import opset13 as ops
    from openvino._offline_transformations import apply_make_stateful_transformation

    model = openvino.Core().read_model(path)
    presents = [name for out in model.outputs for name in out.names if name.startswith("present")]
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    beams.output(0).set_names({"beam_idx"})
    model.add_parameters([beams])
    for name in presents:
        past = model.input(_past_of(name))
        readers = past.get_target_inputs()
        reordered = ops.gather(past, beams, ops.constant(0))
        for reader in readers:
            reader.replace_source_output(reordered.output(0))
    model.validate_nodes_and_infer_types()
    apply_make_stateful_transformation(model, {_past_of(name): name for name in presents})

    batch = ops.gather(ops.shape_of(model.input("input_ids")), ops.constant([0]), ops.constant(0))
    shape = ops.concat([batch, ops.constant(np.array([_HEADS, 0, _FEATURES]))], 0)
    for op in model.get_ops():
        if op.get_type_name() == "ReadValue":
            op.set_arguments([ops.broadcast(ops.constant(0.0, np.float32), shape)])
    model.validate_nodes_and_infer_types()
    return model
