"""The built-in plugins, each with what makes a `heddle_model` need it.

That is "always", a kind of target, the extension of the model's file, or an argument of the macro.
"""

visibility("//...")

COMPILER_PLUGINS = {
    "//passes/autodiff": "wrt",
    "//passes/bucket": "always",
    "//passes/device_planning": "always",
    "//passes/fuse": "always",
    "//passes/placement": "always",
    "//passes/precision": "precision",
    "//passes/simplify": "always",
    "//passes/state": "state",
    "//passes/te_inline": "always",
    "//frontends/aten:aten_importer": ".aten",
    "//frontends/onnx:onnx_importer": ".onnx",
    "//targets/opencl": "opencl",
    "//targets/cuda:cuda_target": "cuda",
    "//targets/interpreter": "interpreter",
    "//targets/llvm": "always",  # The host of any other target.
    "//targets/rocm:rocm_target": "rocm",
}

RUNTIME_PLUGINS = {
    "//runtime/functions:host_functions": "always",
    "//runtime/drivers/opencl:opencl_driver": "opencl",
    "//runtime/drivers/cuda:cuda_driver": "cuda",
    "//runtime/drivers/rocm:rocm_driver": "rocm",
}

def installed(plugin):
    """Returns the label of the installed copy of one of the plugins above."""
    return Label(":{}_plugin".format(Label(plugin).name))
