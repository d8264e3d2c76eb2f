"""Builds a plugin that any installation of this version of Heddle loads."""

load("//bazel:defs.bzl", "linked_plugin")
load("//bazel:isolate.bzl", "isolated")

visibility("//...")

def heddle_plugin(name, srcs = [], deps = [], *, runtime_only = False, **kwargs):
    """Builds lib<name>.so against the SDK, with Heddle's toolchain. Heddle itself is not built.

    Args:
      name: The target to list in the `plugins` of a `heddle_model`.
      srcs: Sources, one of which defines the plugin's table.
      deps: Libraries other than the SDK.
      runtime_only: Whether it has only drivers and host functions, which need no compiler.
      **kwargs: `tags`, `testonly` and `visibility`, and attributes of `cc_library` for `srcs`.
    """
    common = {key: kwargs.pop(key) for key in ["tags", "visibility"] if key in kwargs}
    sdk = Label(":runtime_sdk" if runtime_only else ":compiler_sdk")

    # A folder of its own keeps it off a plugin path that has the finished file.
    linked = "_linked/" + name
    linked_plugin(
        name = linked,
        srcs = srcs,
        deps = [sdk] + deps,
        runtime_only = runtime_only,
        # Or another workspace's `//...` would give it to that workspace's toolchain.
        tags = [] if native.repo_name() == sdk.repo_name else ["manual"],
        visibility = ["//visibility:private"],
        **kwargs
    )
    isolated(
        name = name,
        src = linked,
        out = "lib{}.so".format(name),
        testonly = kwargs.get("testonly"),
        **common
    )
