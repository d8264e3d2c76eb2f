workspace(name = "heddle")

load("//bazel:stand_ins.bzl", "heddle_stand_ins")

heddle_stand_ins()

load("//third_party:repositories.bzl", "heddle_dependencies")

heddle_dependencies()

register_toolchains("@heddle_environment//:toolchain")

load("//tests/onnx:suites.bzl", "onnx_suites")

onnx_suites(name = "onnx_suites")

load("//third_party:gpu.bzl", "gpu_environment")

gpu_environment(name = "heddle_gpu_environment")

load("//third_party:lint.bzl", "lint_repository")

lint_repository(name = "heddle_lint")

load("//third_party:python.bzl", "python_repositories")

python_repositories()

load("//third_party:aarch64.bzl", "aarch64_repositories")

aarch64_repositories()
