"""Runs the conformance suite on a target."""

load("//bazel:defs.bzl", "heddle_test")

def conformance_test(name, target, must_run = True, deps = [], data = [], env = {}, size = "medium", **kwargs):
    """Checks that a target computes what the interpreter does.

    Args:
      name: The test's name.
      target: As `--target` takes it, such as "llvm:cpu=x86-64-v3".
      must_run: If false, the cases need only compile on a machine that cannot run them.
      deps: More libraries.
      data: What the target needs beside the built-in plugins.
      env: More environment variables, such as HEDDLE_PLUGIN_PATH.
      size: Bazel's test size, which sets the time limit.
      **kwargs: Passed on to `cc_test`.
    """
    heddle_test(
        name = name,
        srcs = [],
        deps = deps + ["//tests/conformance:suite"],
        data = data + ["//:plugins"],
        env = env | {
            "HEDDLE_CONFORMANCE_MUST_RUN": "1" if must_run else "0",
            "HEDDLE_CONFORMANCE_TARGET": target,
        },
        size = size,
        **kwargs
    )
