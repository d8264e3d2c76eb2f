"""Compiles a model at build time into a C++ library."""

load("//install:plugins.bzl", "COMPILER_PLUGINS", "RUNTIME_PLUGINS", "installed")

visibility("//...")

def _compile_impl(ctx):
    output = ctx.outputs.out
    arguments = ["compile", ctx.file.src.path, "-o", output.path] + ctx.attr.options
    if ctx.files.calibration:
        arguments.append("--calibration=" + ctx.files.calibration[0].dirname.rpartition("/")[0])

    # A plugin's own folder may hold other libraries.
    links = []
    for index, plugin in enumerate(ctx.files.plugins):
        link = ctx.actions.declare_file("{}/{}/{}".format(ctx.label.name, index, plugin.basename))
        ctx.actions.symlink(output = link, target_file = plugin)
        links.append(link)
        arguments.append("--plugin-path=" + link.dirname)

    ctx.actions.run(
        executable = ctx.file._program,
        arguments = arguments,
        inputs = ctx.files.src + ctx.files.external_data + ctx.files.calibration + links,
        tools = ctx.files._libraries + ctx.files.built_in_plugins,
        outputs = [output],
        # What a target does not say of its processor is taken from this machine.
        execution_requirements = {"no-cache": "1", "no-remote": "1"},
        mnemonic = "HeddleCompile",
        progress_message = "Compiling the model " + ctx.file.src.short_path,
        use_default_shell_env = True,
    )

# The tools are in the target's configuration, since the execution platform's would build all of
# Heddle a second time.
_compile = rule(
    implementation = _compile_impl,
    attrs = {
        "built_in_plugins": attr.label_list(),
        "calibration": attr.label_list(allow_files = True),
        "external_data": attr.label_list(allow_files = True),
        "options": attr.string_list(),
        "out": attr.output(),
        "plugins": attr.label_list(allow_files = [".so"]),
        "src": attr.label(allow_single_file = True),
        "_libraries": attr.label(default = "//install:libraries"),
        "_program": attr.label(default = "//install:program", allow_single_file = True),
    },
)

def _bindings_impl(ctx):
    header, source = ctx.outputs.header, ctx.outputs.source
    ctx.actions.run(
        executable = ctx.file._generator,
        arguments = [ctx.file.compiled.path, ctx.attr.namespace, header.path, source.path],
        inputs = [ctx.file.compiled],
        tools = ctx.files._runtime,
        outputs = [header, source],
        mnemonic = "HeddleBindings",
    )

_bindings = rule(
    implementation = _bindings_impl,
    attrs = {
        "compiled": attr.label(allow_single_file = True),
        "header": attr.output(),
        "namespace": attr.string(),
        "source": attr.output(),
        "_generator": attr.label(default = "//install:bindings_generator", allow_single_file = True),
        "_runtime": attr.label(default = "//install:runtime"),
    },
)

def _needed(plugins, uses):
    return [installed(plugin) for plugin, use in plugins.items() if use in uses]

def _spell_size(size):
    return "{}..{}".format(*size) if type(size) in ("tuple", "list") else size

def heddle_model(
        name,
        src,
        targets = ["llvm"],
        *,
        dim = {},
        rank = {},
        host = None,
        default_device = None,
        place = {},
        placement = None,
        precision = None,
        keep_float = [],
        calibration = [],
        wrt = [],
        of = [],
        replaceable = [],
        state = {},
        last = {},
        pass_option = {},
        plugins = [],
        external_data = [],
        namespace = None,
        **kwargs):
    """Makes a `cc_library` that holds a compiled model and declares it in <name>.h.

    The compiled file is also a target, <name>.heddle. The arguments from `targets` to `pass_option`
    are options of `heddle compile`.

    Args:
      name: The library's name.
      src: An .onnx or .hir file, or a .heddle file, which is used as it is.
      targets: Such as "llvm:cpu=x86-64-v3" or "cuda:arch=sm_90".
      dim: By the name of a symbolic dimension, its size, or the least and the most to tune for.
      rank: Ranks for the inputs that declare none, by name.
      host: The target of the code that steers the devices.
      default_device: Where unpinned nodes run.
      place: Devices, by globs over the names of nodes. The last match wins.
      placement: "auto" places the unpinned nodes by cost.
      precision: "bf16", "f16" or "int8" rounds the float32 operands of contractions.
      keep_float: Globs over the names of the nodes that `precision` leaves alone.
      calibration: For int8, the files of one folder's test_data_set_N.
      wrt: Inputs and weights by which to also compute the gradient.
      of: The outputs to differentiate.
      replaceable: Weights that a context may replace.
      state: Outputs that a context keeps as inputs of its next run: {"present.*": "past.*"},
        or "auto".
      last: By the name of an output, an axis along which to compute only its last entry.
      pass_option: Values for the options of the passes in `plugins`, by name.
      plugins: `heddle_plugin` targets to compile with.
      external_data: The files that `src` refers to.
      namespace: The C++ namespace. The default is `name`.
      **kwargs: Passed on to the `cc_library`.
    """
    options = {
        "default-device": [default_device] if default_device else [],
        "dim": ["{}={}".format(symbol, _spell_size(size)) for symbol, size in dim.items()],
        "host": [host] if host else [],
        "keep-float": keep_float,
        "last": ["{}={}".format(*entry) for entry in last.items()],
        "of": of,
        "pass-option": ["{}={}".format(*option) for option in pass_option.items()],
        "place": ["{}={}".format(*pin) for pin in place.items()],
        "placement": [placement] if placement else [],
        "precision": [precision] if precision else [],
        "rank": ["{}={}".format(*entry) for entry in rank.items()],
        "replaceable": replaceable,
        "state": [state] if state == "auto" else ["{}={}".format(*tie) for tie in state.items()],
        "target": targets,
        "wrt": wrt,
    }
    extension = "." + native.package_relative_label(src).name.rpartition(".")[2]

    # A label that names a rule does not show the format of its file.
    uses = ["always", extension if extension in [".heddle", ".hir"] else ".onnx"]
    uses += [target.partition(":")[0] for target in targets + options["host"]]
    uses += [option for option, values in options.items() if values]
    uses += ["state"] if last else []
    common = {key: kwargs[key] for key in ["tags", "testonly"] if key in kwargs}

    compiled = src
    if extension != ".heddle":
        compiled = name + ".heddle"
        _compile(
            name = name + "_compile",
            src = src,
            out = compiled,
            options = ["--{}={}".format(key, value) for key in options for value in options[key]],
            built_in_plugins = _needed(COMPILER_PLUGINS | RUNTIME_PLUGINS, uses),
            plugins = plugins,
            calibration = calibration,
            external_data = external_data,
            visibility = kwargs.get("visibility"),
            **common
        )
    elif plugins or [key for key in options if options[key] and key != "target"]:
        fail("{} is already compiled, so it takes no plugins and no option but `targets`".format(src))

    _bindings(
        name = name + "_bindings",
        compiled = compiled,
        namespace = namespace or name,
        header = name + ".h",
        source = name + "_bindings.S",
        visibility = ["//visibility:private"],
        **common
    )
    native.cc_library(
        name = name,
        srcs = [name + "_bindings.S"],
        hdrs = [name + ".h"],
        additional_compiler_inputs = [compiled],
        data = kwargs.pop("data", []) + _needed(RUNTIME_PLUGINS, uses),
        deps = [Label(":typed")],
        **kwargs
    )
