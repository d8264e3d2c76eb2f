"""Rules that lay out an installation and let C and C++ targets link it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

visibility("//...")

def _installed_files_impl(ctx):
    outputs = []
    for source in ctx.files.srcs:
        path = source.path.rpartition("/" + ctx.attr.below)[2]
        output = ctx.actions.declare_file(ctx.attr.folder + path)
        ctx.actions.symlink(output = output, target_file = source)
        outputs.append(output)
    return [DefaultInfo(files = depset(outputs))]

installed_files = rule(
    doc = "Puts files in a folder as they are.",
    implementation = _installed_files_impl,
    attrs = {
        "below": attr.string(doc = "A folder of the sources, below which they keep their paths."),
        "folder": attr.string(doc = "With a final slash, as is `below`.", mandatory = True),
        "srcs": attr.label_list(allow_files = True),
    },
)

def _installed_library_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)

    # A program opens a library through a link, and the library looks for others beside that link.
    def link(file):
        return cc_common.create_library_to_link(
            actions = ctx.actions,
            feature_configuration = features,
            cc_toolchain = toolchain,
            dynamic_library = file,
            dynamic_library_symlink_path = "heddle/" + file.basename,
        )

    library = link(ctx.file.library)
    companions = [link(file).dynamic_library for file in ctx.files.companions]
    own = CcInfo(linking_context = cc_common.create_linking_context(
        linker_inputs = depset([cc_common.create_linker_input(
            owner = ctx.label,
            libraries = depset([library]),
            additional_inputs = depset(companions),
        )]),
    ))
    files = ctx.files.library + ctx.files.companions
    runfiles = ctx.runfiles(files + companions + [library.dynamic_library] + ctx.files.data)
    return [
        cc_common.merge_cc_infos(cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps]),
        DefaultInfo(
            files = depset(files),
            runfiles = runfiles.merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps]),
        ),
    ]

installed_library = rule(
    doc = "Offers an isolated library to any toolchain.",
    implementation = _installed_library_impl,
    attrs = {
        "companions": attr.label_list(doc = "Libraries that it loads and programs do not link."),
        "data": attr.label_list(doc = "Plugins."),
        "deps": attr.label_list(providers = [CcInfo]),
        "library": attr.label(allow_single_file = True, mandatory = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def _installed_command_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.program, is_executable = True)
    runfiles = ctx.runfiles(ctx.files.data).merge(ctx.attr.program[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = link, runfiles = runfiles)]

installed_command = rule(
    doc = "A link to an isolated program, for `bazel run`.",
    implementation = _installed_command_impl,
    attrs = {
        "data": attr.label_list(doc = "Its libraries and plugins."),
        "program": attr.label(allow_single_file = True, mandatory = True),
    },
    executable = True,
)
