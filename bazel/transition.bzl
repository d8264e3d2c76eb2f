"""Builds a dependency as Heddle is built, whatever the toolchain and the flags of the workspace."""

visibility("//...")

_IS_MAIN_REPOSITORY = not Label("//:heddle").repo_name

# What .bazelrc sets, less the warnings.
_OPTIONS = {"//command_line_option:" + name: value for name, value in {
    "collect_code_coverage": False,
    "compilation_mode": "opt",
    "conlyopt": [],
    "copt": [],
    "cxxopt": [],
    "extra_toolchains": [str(Label("@heddle_environment//:toolchain"))],
    "features": ["-supports_dynamic_linker"],
    "force_pic": True,
    "linkopt": [],
    "per_file_copt": [],
}.items()}

def _heddle_configuration_impl(_settings, _attr):
    # Heddle's own workspace needs no second configuration, and a sanitizer must reach everything.
    return {} if _IS_MAIN_REPOSITORY else _OPTIONS

heddle_configuration = transition(
    implementation = _heddle_configuration_impl,
    inputs = [],
    outputs = _OPTIONS.keys(),
)
