"""Lets a shared library depend on others without building them."""

def _library_interface_impl(ctx):
    libraries = [library[CcSharedLibraryInfo] for library in ctx.attr.libraries]
    return [CcSharedLibraryInfo(
        dynamic_deps = depset(),
        exports = [label for library in libraries for label in library.exports],
        link_once_static_libs = [
            label
            for library in libraries
            for label in library.link_once_static_libs
        ],
        linker_input = ctx.attr.stand_in[CcSharedLibraryInfo].linker_input,
    )]

library_interface = rule(
    doc = "In `dynamic_deps`, provides all that `libraries` do, but links `stand_in` instead.",
    implementation = _library_interface_impl,
    attrs = {
        "libraries": attr.label_list(providers = [CcSharedLibraryInfo], mandatory = True),
        "stand_in": attr.label(
            doc = "An empty library with the soname of the one that loads the others.",
            providers = [CcSharedLibraryInfo],
            mandatory = True,
        ),
    },
)
