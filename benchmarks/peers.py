"""ONNX Runtime and OpenVINO, in float32 on a given number of threads.

Each can load an ONNX file, or restore what it has saved in the form from which it starts soonest.
An engine is imported where it is used, so that a timed process holds only its own.
"""

from pathlib import Path
from typing import Any

from benchmarks.tensors import Runner

# OpenVINO reads the second and its oneDNN kernels the first. ONNX Runtime has no such switch.
AVX2_ENVIRONMENT = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}


def load_onnxruntime(model: Path, threads: int = 0) -> Runner:
    """Loads a model with all graph optimisations. Zero threads means one per core."""
    return _start_onnxruntime(model, _onnxruntime_options(threads))


def load_onnxruntime_without_saturation(model: Path, threads: int = 0) -> Runner:
    """Without VNNI, the default int8 kernels clip each sum of two products to 16 bits."""
    options = _onnxruntime_options(threads)
    options.add_session_config_entry("session.x64quantprecision", "1")
    return _start_onnxruntime(model, options)


def save_onnxruntime(model: Path, folder: Path) -> None:
    """Saves the optimised graph, and packed weights in a file that can be mapped."""
    options = _onnxruntime_options(threads=0)
    options.log_severity_level = 3  # It warns that the result suits only this machine.
    options.optimized_model_filepath = str(folder / "model.onnx")
    set_entry = options.add_session_config_entry
    set_entry("session.optimized_model_external_initializers_file_name", "weights")
    set_entry("session.save_external_prepacked_constant_initializers", "1")
    _start_onnxruntime(model, options)


def restore_onnxruntime(folder: Path, threads: int) -> Runner:
    import onnxruntime

    options = _onnxruntime_options(threads)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return _start_onnxruntime(folder / "model.onnx", options)


def _onnxruntime_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return options


def _start_onnxruntime(model: Path, options: Any) -> Runner:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: list(session.run(names, inputs))


def load_openvino(model: Path, threads: int, **settings: str) -> Runner:
    import openvino

    config = {
        "INFERENCE_PRECISION_HINT": "f32",  # The default is bfloat16 where the CPU has it.
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        **settings,
    }
    request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()
    return lambda inputs: list(
        request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
    )


def save_openvino(model: Path, folder: Path) -> None:
    """Makes a model cache, which the first load at each thread count fills."""
    (folder / "source").symlink_to(model)


def restore_openvino(folder: Path, threads: int) -> Runner:
    return load_openvino((folder / "source").readlink(), threads, CACHE_DIR=str(folder))
