"""Rules that build the Python package."""

load("//bazel:isolate.bzl", "isolated")

visibility("private")

def extension(name, srcs, suffix, python_headers, defines = []):
    """Builds the module `_native` for one ABI, as `_native<suffix>`.

    Args:
      name: The target's name.
      srcs: The module's sources and headers.
      suffix: One of the interpreter's extension suffixes.
      python_headers: Those of the interpreter.
      defines: Macros that choose the ABI.
    """
    native.cc_library(
        name = name + "_nanobind",
        srcs = ["@heddle_python//:nanobind/src/nb_combined.cpp"],
        copts = ["-fno-strict-aliasing", "-w"],
        # The domain keeps this copy's tables apart from other packages', such as onnx's.
        defines = defines + ["NB_COMPACT_ASSERTIONS", "NB_DOMAIN=heddle"],
        deps = [python_headers, "@heddle_python//:nanobind"],
    )
    native.cc_library(
        name = name + "_module",
        srcs = srcs,
        copts = ["-fvisibility=hidden"],
        deps = [name + "_nanobind", "//bindings/c:headers"],
    )
    native.cc_shared_library(
        name = name + "_linked",
        additional_linker_inputs = ["extension.lds"],
        dynamic_deps = ["//:heddle_compiler", "//:heddle_runtime"],
        user_link_flags = ["-Wl,--version-script=$(location extension.lds)"],
        deps = [name + "_module"],
    )
    isolated(name = name, src = name + "_linked", out = "_native" + suffix, rpath = "$ORIGIN/lib")

def _site_impl(ctx):
    files = {
        file.short_path.partition("src/heddle/")[2] or file.basename: file
        for file in ctx.files.modules
    }
    for file in ctx.files.installation:
        path = file.short_path.partition("install/")[2]
        if path.startswith(("bin/", "share/licenses/")) or file.extension == "so":
            files[path] = file
    for file in ctx.files.notices:
        files["share/licenses/" + file.short_path.rpartition("licenses/")[2]] = file

    links = []
    for path, file in files.items():
        links.append(ctx.actions.declare_file("{}/heddle/{}".format(ctx.label.name, path)))
        ctx.actions.symlink(output = links[-1], target_file = file)
    return [DefaultInfo(files = depset(links))]

site = rule(
    doc = "Lays the package out, as links, in a folder of the target's name that suits PYTHONPATH.",
    implementation = _site_impl,
    attrs = {
        "installation": attr.label(doc = "Supplies the command and libraries.", mandatory = True),
        "notices": attr.label_list(doc = "Further licences.", allow_files = True),
        "modules": attr.label_list(doc = "src/heddle's files, and extensions.", allow_files = True),
    },
)

def _wheel_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    site = "/".join([ctx.bin_dir.path, ctx.attr.site.label.package, ctx.attr.site.label.name])
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-B", "-m", "bindings.python.make_wheel", site, folder.path],
        inputs = ctx.files.site + ctx.files.srcs,
        outputs = [folder],
        mnemonic = "HeddleWheel",
    )
    return [DefaultInfo(files = depset([folder]))]

wheel = rule(
    doc = "Writes a folder that holds the wheel, whose name depends on its contents.",
    implementation = _wheel_impl,
    attrs = {
        "site": attr.label(mandatory = True),
        "srcs": attr.label_list(doc = "make_wheel.py and what it reads.", allow_files = True),
        "_python": attr.label(default = "@heddle_python//:python", allow_single_file = True),
    },
)
