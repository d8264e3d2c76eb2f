"""Runs tests on simulated GPUs."""

SIMULATOR = [
    "//tests/simulator:libsimulator.so",
    "@heddle_gpu_environment//:libraries.txt",
]

def simulated_test(name, program, args = [], data = [], **kwargs):
    """Runs a program under with_simulator.sh.

    Args:
      name: The test's name.
      program: An executable, or a test that is tagged "manual". Its own `data` comes along.
      args: The program's arguments.
      data: Further files that it reads.
      **kwargs: Passed on to `sh_test`, such as `env` and `shard_count`.
    """
    native.sh_test(
        name = name,
        size = "large",
        srcs = ["//tests/simulator:with_simulator.sh"],
        args = ["$(rootpath {})".format(program)] + args,
        data = [program] + SIMULATOR + data,
        # A sanitizer would not follow the threads from stack to stack.
        target_compatible_with = select({
            "//bazel:sanitized": ["@platforms//:incompatible"],
            "//conditions:default": [],
        }),
        **kwargs
    )
