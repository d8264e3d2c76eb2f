"""Rules for Heddle's libraries, plugins and tests.

The last two use the runtime and the core (the IR) as shared libraries, so that a process has
one copy of each however many plugins it loads.
"""

visibility("//...")

_CORE = Label("//:heddle_core")
_CORE_INTERFACE = Label("//bazel:core_interface")
_EXPORTS = Label("//bazel:plugin.lds")
_RUNTIME = Label("//:heddle_runtime")

_SMALL = ["-flto", "-fno-plt", "-fno-asynchronous-unwind-tables", "-fvisibility-inlines-hidden"]

# libheddle_runtime.so has a size limit. These are copts for its code that runs on every call, and
# for what runs only on loading, on a new shape or beside far slower work.
WARM = ["-Os"] + _SMALL
COLD = ["-Oz"] + _SMALL

def _prelude(copts, testonly):
    if WARM[0] in copts:
        return "//bazel:warm_prelude"
    if COLD[0] in copts:
        return "//bazel:cold_prelude"
    return "//bazel:test_prelude" if testonly else "//bazel:prelude"

def cc_library(name, srcs = [], copts = [], testonly = None, **kwargs):
    """Bazel's `cc_library`, with the headers that most files include precompiled.

    Its sources may include only the headers of its direct dependencies.

    Args:
      name: The library's name.
      srcs: C++ sources.
      copts: Flags, which must leave the language and the processor as they are.
      testonly: Whether only tests may use it. If so, GoogleMock is precompiled too.
      **kwargs: Passed on.
    """
    if srcs and native.repo_name() == _CORE.repo_name:
        prelude = _prelude(copts, testonly)
        copts = copts + ["-include-pch $(execpath {})".format(prelude)]
        kwargs["additional_compiler_inputs"] = [prelude]
        kwargs["features"] = ["layering_check"]
    native.cc_library(name = name, srcs = srcs, copts = copts, testonly = testonly, **kwargs)

def heddle_library(name, **kwargs):
    """Builds one of the shared libraries that users' programs link.

    Args:
      name: The library is lib<name>.so.
      **kwargs: Passed on to `cc_shared_library`.
    """
    exports = Label("//bindings/c:exports.lds")
    native.cc_shared_library(
        name = name,
        additional_linker_inputs = [exports],
        user_link_flags = [
            "-Wl,-soname,lib{}.so".format(name),
            "-Wl,--version-script=$(location {})".format(exports),
            "-Wl,--icf=all",
            # Inlining across files would add more bytes than speed.
            "-Wl,-mllvm,-inline-threshold=0",
            "-Wl,-Bsymbolic-functions",
            # The shared thread pool outlives a dlclose.
            "-Wl,-z,nodelete",
        ],
        **kwargs
    )

def linked_plugin(name, srcs = [], deps = [], runtime_only = False, tags = [], testonly = False, visibility = None, **kwargs):
    """Builds lib<name>.so, which exports `heddle_plugin_table` alone.

    Tests load this file. An installation loads its isolated copy (isolate.bzl).

    A plugin in another repository does not build the core. It finds the core's symbols when it is
    loaded, so a missing one is a load error instead of a link error.

    Args:
      name: The target to list in a `heddle_plugin_folder`.
      srcs: Sources, one of which defines the table.
      deps: Libraries. Those of the core are used dynamically, and all others are linked in.
      runtime_only: Whether it has only drivers and host functions. Programs that have no compiler
        load no other plugins.
      tags: Bazel's tags.
      testonly: Whether only tests may use the plugin.
      visibility: Who may use the plugin. The default is the installation and the tests.
      **kwargs: Passed on to the `cc_library` that compiles `srcs`.
    """
    is_outside = native.repo_name() != _CORE.repo_name
    if runtime_only:
        libraries = [] if is_outside else [_RUNTIME]
    else:
        libraries = [_CORE_INTERFACE if is_outside else _CORE]
    cc_library(
        name = name + "_table",
        srcs = srcs,
        deps = deps,
        linkstatic = True,
        tags = tags,
        testonly = testonly,
        visibility = ["//visibility:private"],
        **kwargs
    )
    native.cc_shared_library(
        name = name,
        deps = [name + "_table"],
        dynamic_deps = libraries,
        additional_linker_inputs = [_EXPORTS],
        user_link_flags = ["-Wl,--version-script=$(location {})".format(_EXPORTS)] + select({
            # The sanitizer's runtime is in the executable.
            Label("//bazel:sanitized"): [],
            "//conditions:default": [] if is_outside else ["-Wl,--no-undefined"],
        }),
        tags = tags,
        testonly = testonly,
        visibility = visibility or [Label("//bazel/layers:assembly")],
    )

def _linked_test(name, srcs, deps, tags = [], **kwargs):
    # Only a library can have a precompiled header.
    if srcs:
        cc_library(
            name = name + "_sources",
            srcs = srcs,
            deps = deps,
            alwayslink = True,
            linkstatic = True,
            tags = tags,
            testonly = True,
            visibility = ["//visibility:private"],
        )
    native.cc_test(
        name = name,
        deps = [name + "_sources"] if srcs else deps,
        dynamic_deps = [_CORE, _RUNTIME],
        linkstatic = True,
        tags = tags,
        **kwargs
    )

def heddle_test(name, deps = [], srcs = None, size = "small", **kwargs):
    """Builds a GoogleTest program. One that loads the built-in plugins has //:plugins in `data`.

    Args:
      name: The test's name.
      deps: Libraries other than GoogleTest.
      srcs: Sources. The default is <name>.cc.
      size: Bazel's test size, which sets the time limit.
      **kwargs: Passed on to `cc_test`.
    """
    _linked_test(
        name = name,
        srcs = [name + ".cc"] if srcs == None else srcs,
        deps = depset(deps + ["//third_party:gtest"]).to_list(),
        size = size,
        **kwargs
    )

def heddle_fuzzer(name, seeds, deps = [], data = [], **kwargs):
    """Builds <name>.cc for libFuzzer. As a test it replays its seeds; tests/fuzz/run fuzzes it.

    Args:
      name: The test's name.
      seeds: Inputs to start from.
      deps: Libraries.
      data: Other files that it reads.
      **kwargs: Passed on to `cc_test`.
    """
    native.genrule(
        name = name + "_seeds",
        srcs = seeds,
        outs = [name + ".seeds"],
        cmd = "echo -n {} | tr ' ' , >$@".format(" ".join(["$(rootpaths %s)" % s for s in seeds])),
        testonly = True,
    )
    _linked_test(
        name = name,
        srcs = [name + ".cc"],
        deps = deps,
        args = ["-runs=0", "-seed_inputs=@$(rootpath {}.seeds)".format(name)],
        data = data + seeds + [name + ".seeds"],
        linkopts = ["-fsanitize=fuzzer"],
        size = "small",
        **kwargs
    )

def _plugin_folder_impl(ctx):
    copies = []
    for plugin in ctx.files.plugins:
        copy = ctx.actions.declare_file(ctx.attr.folder + "/" + plugin.basename)

        # Not a symbolic link, so that the folder can be copied elsewhere.
        ctx.actions.run(
            executable = "cp",
            arguments = [plugin.path, copy.path],
            inputs = [plugin],
            outputs = [copy],
            execution_requirements = {"no-cache": "1"},
            mnemonic = "InstallPlugin",
            use_default_shell_env = True,
        )
        copies.append(copy)
    return [DefaultInfo(files = depset(copies), runfiles = ctx.runfiles(copies))]

heddle_plugin_folder = rule(
    doc = "Gathers plugins in one folder.",
    implementation = _plugin_folder_impl,
    attrs = {
        "folder": attr.string(doc = "A path relative to the package.", mandatory = True),
        "plugins": attr.label_list(doc = "`linked_plugin` targets.", allow_files = [".so"]),
    },
)
