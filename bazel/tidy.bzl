"""Runs clang-tidy as one action per source file, so that Bazel caches and schedules it.

    ./bazelw build --config=tidy //runtime/...
"""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _compile_flags(ctx, context):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    copts = [ctx.expand_make_variables("copts", copt, {}) for copt in ctx.rule.attr.copts]
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = CPP_COMPILE_ACTION_NAME,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = depset(transitive = [context.defines, context.local_defines]),
        ),
    )

def _tidy_impl(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.attr, "copts"):
        return []
    context = target[CcInfo].compilation_context
    reports = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        report = ctx.actions.declare_file("_tidy/{}/{}.txt".format(target.label.name, source.path))
        ctx.actions.run_shell(
            # clang-tidy counts suppressed warnings aloud, so its output is shown only on failure.
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [report.path, ctx.file._clang_tidy.path, "--quiet", source.path, "--"] +
                        _compile_flags(ctx, context),
            inputs = depset([source] + ctx.files._config, transitive = [context.headers]),
            tools = [ctx.file._clang_tidy],
            outputs = [report],
            mnemonic = "ClangTidy",
            progress_message = "Running clang-tidy on " + source.short_path,
        )
        reports.append(report)
    return [OutputGroupInfo(tidy = reports)]

tidy = aspect(
    implementation = _tidy_impl,
    attrs = {
        "_clang_tidy": attr.label(
            default = "@heddle_environment//:clang-tidy",
            allow_single_file = True,
        ),
        "_config": attr.label(default = "//:.clang-tidy", allow_files = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
