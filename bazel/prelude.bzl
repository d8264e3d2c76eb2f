"""Precompiled headers. Without them, most of a file's time goes to the standard library's."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load(":compile_flags.bzl", "compile_flags", "environment")

visibility("private")

def precompile(ctx, compiler, flags, headers, output):
    """Precompiles headers of the environment.

    Args:
      ctx: The context of a rule or an aspect.
      compiler: The path of clang.
      flags: Flags that agree with those of the files that will use the result.
      headers: As they are written in an #include.
      output: The file to make.
    """
    arguments = ctx.actions.args()
    arguments.add_all(flags)
    arguments.add_all(headers, before_each = "-include")
    arguments.add_all(["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"])

    # The result holds its main file's path, so that cannot be one of ours, in the sandbox.
    main = environment(ctx) + "/include/absl/base/config.h"
    arguments.add_all(["-c", "-x", "c++-header", main, "-o", output])
    ctx.actions.run(
        executable = compiler,
        arguments = [arguments],
        outputs = [output],
        mnemonic = "Precompile",
        progress_message = "Precompiling %{output}",
        use_default_shell_env = True,
    )

def _prelude_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    compiler = find_cpp_toolchain(ctx).compiler_executable

    # The files that use it get this flag from `layering_check`.
    flags = compile_flags(ctx, ctx.attr.copts + ["-fmodules-strict-decluse"])
    precompile(ctx, compiler, flags, ctx.attr.headers, output)
    return [DefaultInfo(files = depset([output]))]

prelude = rule(
    doc = "A precompiled header, for `cc_library` in defs.bzl.",
    implementation = _prelude_impl,
    attrs = {"copts": attr.string_list(), "headers": attr.string_list()},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
