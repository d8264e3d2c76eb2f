"""Runs clang-tidy as one action per source file, so that Bazel caches and schedules it.

    ./bazelw build --config=tidy //runtime/...

It is a newer clang than the compiler, for that skips the system's headers and takes half the time.
So it needs its own copy of each precompiled header.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "use_cpp_toolchain")
load("@heddle_lint//:tools.bzl", "CLANG", "CLANG_TIDY")
load(":compile_flags.bzl", "compile_flags", "environment")
load(":prelude.bzl", "precompile")

visibility("private")

_PreludeInfo = provider("A precompiled header that clang-tidy can read.", fields = ["file"])

def _flags(ctx, context = None):
    copts = [
        ctx.expand_make_variables("copts", copt, {})
        for copt in ctx.rule.attr.copts
        if not copt.startswith("-include-pch ")
    ]
    return compile_flags(ctx, copts, context) + [
        "--gcc-toolchain=" + environment(ctx),
        "--sysroot=" + environment(ctx) + "/x86_64-conda-linux-gnu/sysroot",
        "-isystem" + environment(ctx) + "/include",
    ]

def _tidy_impl(target, ctx):
    if ctx.rule.kind == "prelude":
        output = ctx.actions.declare_file("_tidy/{}.pch".format(target.label.name))
        precompile(ctx, CLANG, _flags(ctx), ctx.rule.attr.headers, output)
        return [_PreludeInfo(file = output)]
    if CcInfo not in target or not hasattr(ctx.rule.attr, "copts"):
        return []

    libraries = [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [library[CcInfo].compilation_context for library in libraries],
    )
    local_defines = target[CcInfo].compilation_context.local_defines
    inputs = getattr(ctx.rule.attr, "additional_compiler_inputs", [])
    preludes = [input[_PreludeInfo].file for input in inputs if _PreludeInfo in input]
    reports = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        report = ctx.actions.declare_file("_tidy/{}/{}.txt".format(target.label.name, source.path))
        arguments = ctx.actions.args()
        arguments.add_all([report, CLANG_TIDY, "--quiet", source, "--"] + _flags(ctx, context))
        arguments.add_all(local_defines, format_each = "-D%s")
        arguments.add_all(preludes, before_each = "-include-pch")
        ctx.actions.run_shell(
            # clang-tidy counts suppressed warnings aloud, so its output is shown only on failure.
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [arguments],
            inputs = depset([source] + preludes + ctx.files._config, transitive = [context.headers]),
            outputs = [report],
            mnemonic = "ClangTidy",
            progress_message = "Running clang-tidy on " + source.short_path,
        )
        reports.append(report)
    return [OutputGroupInfo(tidy = reports)]

tidy = aspect(
    implementation = _tidy_impl,
    attr_aspects = ["additional_compiler_inputs"],
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_files = True)},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
