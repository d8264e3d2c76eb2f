"""Three other compilers, each set up for this CPU as its guide says, with no tuning run.

Each `compile_*` fills a folder that the matching `load_*` runs from.
"""

import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.commands import output_of
from benchmarks.tensors import Array, Runner, Tensors


def compile_torch(model: Path, folder: Path) -> None:
    """Only records which network this is, since PyTorch compiles a module at its first run."""
    (folder / "network").write_text(model.parent.name.rpartition("-")[0])


def load_torch(folder: Path, threads: int) -> Runner:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    os.environ["TORCHINDUCTOR_FREEZING"] = "1"  # Folds and packs the weights, as the rest do.
    import torch

    from benchmarks import networks

    torch.set_num_threads(threads)
    network = networks.BUILDERS[(folder / "network").read_text()]()
    compiled = torch.compile(network.module.eval())
    networks.run(compiled, network.data_sets[0])
    return lambda inputs: networks.run(compiled, inputs)


def compile_tvm(model: Path, folder: Path) -> None:
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu})
    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(model)))
    pipeline = tvm.relax.get_default_pipeline(target)  # Unlike tvm.compile's own, it fuses.
    tvm.compile(module, target, relax_pipeline=pipeline).export_library(str(folder / "model.so"))


def load_tvm(folder: Path, threads: int) -> Runner:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    import tvm

    library = tvm.runtime.load_module(str(folder / "model.so"))
    main = tvm.relax.VirtualMachine(library, tvm.cpu())["main"]

    def run(inputs: Tensors) -> list[Array]:
        result = main(*map(tvm.runtime.tensor, inputs.values()))
        return [x.numpy() for x in ([result] if isinstance(result, tvm.runtime.Tensor) else result)]

    return run


def compile_iree(model: Path, folder: Path) -> None:
    tools, source = Path(sys.executable).parent, folder / "model.mlir"
    output_of(tools / "iree-import-onnx", model, "-o", source)
    output_of(
        tools / "iree-compile",
        source,
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        "--iree-llvmcpu-stack-allocation-limit=131072",  # The default refuses BERT's embeddings.
        "-o",
        folder / "model.vmfb",
    )
    source.unlink()


def load_iree(folder: Path, threads: int) -> Runner:
    import iree.runtime

    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    driver = "local-task" if threads > 1 else "local-sync"
    module = iree.runtime.load_vm_flatbuffer_file(str(folder / "model.vmfb"), driver=driver)

    def run(inputs: Tensors) -> list[Array]:
        result = module.main_graph(*inputs.values())
        return [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]

    return run
