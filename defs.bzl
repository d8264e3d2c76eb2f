"""All that another workspace loads from Heddle. See docs/bazel.md."""

load("//bazel:stand_ins.bzl", _heddle_stand_ins = "heddle_stand_ins")
load("//bindings/bazel:model.bzl", _heddle_model = "heddle_model")
load("//bindings/bazel:plugin.bzl", _heddle_plugin = "heddle_plugin")
load("//third_party:repositories.bzl", _heddle_dependencies = "heddle_dependencies")

# For BUILD files.
heddle_model = _heddle_model
heddle_plugin = _heddle_plugin

# For WORKSPACE.
heddle_dependencies = _heddle_dependencies
heddle_stand_ins = _heddle_stand_ins
