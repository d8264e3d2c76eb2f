"""Builds a C++ program for AArch64, and a script that runs it under QEMU."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_SourcesInfo = provider("A library's sources, with those of its dependencies.", fields = ["files"])

def _sources_impl(target, ctx):
    own = [] if target.label.repo_name else getattr(ctx.rule.files, "srcs", [])
    deps = [dep[_SourcesInfo].files for dep in getattr(ctx.rule.attr, "deps", [])]
    return [_SourcesInfo(files = depset(own, transitive = deps))]

_sources = aspect(implementation = _sources_impl, attr_aspects = ["deps"])

# The arguments are the file that names the environment, Clang, and Clang's own.
_CLANG = """p=$(<"$1"); exec "$2" --driver-mode=g++ --no-default-config -Qunused-arguments \\
  --target=aarch64-conda-linux-gnu --sysroot="$p/aarch64-conda-linux-gnu/sysroot" \\
  --gcc-toolchain="$p" "${@:3}" -isystem "$p/include" -L"$p/lib" -Wl,-rpath,"$p/lib" \\
  -Wl,--as-needed "$p"/lib/libabsl_*.so -lglog"""

_SCRIPT = """printf '#!/bin/sh\\nexec "%s/bin/qemu-execve-aarch64" -cpu max -L "%s" "$0.elf" "$@"\\n' \\
  "$(<"$1")" "$(<"$2")/aarch64-conda-linux-gnu/sysroot" >"$3" && chmod +x "$3"
"""

def _emulated_binary_impl(ctx):
    headers = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    files = depset(ctx.files.srcs, transitive = [dep[_SourcesInfo].files for dep in ctx.attr.deps])

    def clang(output, arguments, inputs):
        ctx.actions.run_shell(
            command = _CLANG,
            arguments = [ctx.file._libraries.path, find_cpp_toolchain(ctx).compiler_executable] +
                        arguments + ["-o", output.path],
            inputs = depset([ctx.file._libraries] + inputs, transitive = [headers.headers]),
            outputs = [output],
            mnemonic = "CrossCompile",
        )
        return output

    flags = ["-c", "-std=c++20", "-O1", "-DNDEBUG", "-DGLOG_USE_GLOG_EXPORT", "-I."] + ctx.attr.copts
    flags += ["-isystem" + folder for folder in headers.system_includes.to_list()]
    included = [file for file in files.to_list() if file.extension == "h"]
    objects = [
        clang(ctx.actions.declare_file(source.short_path + ".o"), flags + [source.path], included + [source])
        for source in files.to_list()
        if source.extension == "cc"
    ]
    program = ctx.actions.declare_file(ctx.label.name + ".elf")
    clang(program, ["-fuse-ld=lld", "-Wl,--disable-new-dtags"] + [o.path for o in objects], objects)

    script = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(
        command = _SCRIPT,
        arguments = [ctx.file._qemu.path, ctx.file._libraries.path, script.path],
        inputs = [ctx.file._qemu, ctx.file._libraries],
        outputs = [script],
    )
    return [DefaultInfo(files = depset([script]), runfiles = ctx.runfiles([script, program]))]

emulated_binary = rule(
    implementation = _emulated_binary_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(aspects = [_sources], doc = "Compiled again, and linked whole."),
        "srcs": attr.label_list(allow_files = True),
        "_libraries": attr.label(default = "@heddle_aarch64//:prefix.txt", allow_single_file = True),
        "_qemu": attr.label(default = "@heddle_qemu//:prefix.txt", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
