"""Turns what the linker wrote into what is installed. isolate.sh says how, and why."""

load(":transition.bzl", "heddle_configuration")

visibility("//...")

_TOOLS = {
    name: attr.label(default = label, allow_single_file = True)
    for name, label in {
        "_isolate": ":isolate.sh",
        "_names": ":third_party_names",
        "_nm": "@heddle_environment//:llvm-nm",
        "_patchelf": "@heddle_patchelf//:patchelf",
        "_strip": "@heddle_environment//:llvm-strip",
    }.items()
}

def _isolate(ctx, source, path, rpath, loads = []):
    output = ctx.actions.declare_file(path)
    shared = [ctx.file._strip, ctx.file._nm, ctx.file._patchelf, ctx.file._names]
    ctx.actions.run(
        executable = ctx.file._isolate,
        arguments = [file.path for file in shared] + [rpath, source.path, output.path] + loads,
        inputs = shared + [source],
        outputs = [output],
        execution_requirements = {"no-cache": "1"},  # It is quick, and its outputs are large.
        mnemonic = "HeddleIsolate",
        progress_message = "Isolating %{output}",
        use_default_shell_env = True,
    )
    return output

def _with_runfiles(ctx, files):
    return [DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))]

def _isolated_impl(ctx):
    source = ctx.file.src
    path = ctx.attr.out + source.basename if ctx.attr.out.endswith("/") else ctx.attr.out
    loads = [library.basename for library in ctx.files.loads]
    return _with_runfiles(ctx, [_isolate(ctx, source, path, ctx.attr.rpath, loads)])

isolated = rule(
    doc = "Builds a program or a shared library with Heddle's toolchain, and isolates it.",
    implementation = _isolated_impl,
    attrs = _TOOLS | {
        "loads": attr.label_list(doc = "Isolated libraries to load with it, needed or not."),
        "out": attr.string(doc = "A file, or a folder with a final slash.", mandatory = True),
        "rpath": attr.string(doc = "Where the installed libraries are.", default = "$ORIGIN"),
        "src": attr.label(allow_single_file = True, cfg = heddle_configuration, mandatory = True),
    },
)

def _isolated_third_party_impl(ctx):
    outputs = []
    for source in ctx.files.srcs:
        name = source.basename.removeprefix("lib").partition(".so")[0]
        outputs.append(_isolate(ctx, source, "lib/libheddle-{}.so".format(name), "$ORIGIN"))
    return _with_runfiles(ctx, outputs)

isolated_third_party = rule(
    doc = "Puts private copies of third-party libraries in lib/.",
    implementation = _isolated_third_party_impl,
    attrs = _TOOLS | {"srcs": attr.label_list(allow_files = True)},
)
