"""The compiler's flags, for rules that run clang's tools themselves."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

visibility("private")

def environment(ctx):
    """Returns the path of the conda environment that holds the compiler and the libraries."""
    return find_cpp_toolchain(ctx).compiler_executable.removesuffix("/bin/clang")

def compile_flags(ctx, copts, context = None):
    """Tells how a C++ file would be compiled.

    Args:
      ctx: The context of a rule or an aspect that uses the C++ toolchain.
      copts: The target's own flags.
      context: Its `CompilationContext`, if it has dependencies.

    Returns:
      The flags, less the input and the output.
    """
    context = context or cc_common.create_compilation_context()
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = CPP_COMPILE_ACTION_NAME,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = context.defines,
            use_pic = True,
        ),
    )
