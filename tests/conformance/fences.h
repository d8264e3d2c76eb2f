// Guard bytes show a stray write, and a stray read only if its value is used. This shows them all.

#pragma once

#include <memory>
#include <optional>

#include "runtime/exec/executable.h"
#include "runtime/format/program.h"

namespace heddle::conformance {

// Returns a program that does what `executable` does, but first tries each launch on copies of its
// buffers and its scratch: once with an unmapped page just past each, and once just before. A
// kernel that strays by even one byte then ends the process with a segmentation fault.
//
// There is none if the program uses a device, or has control flow, in which a buffer's size is
// known only to the executor.
std::optional<runtime::Program> Fenced(std::shared_ptr<const runtime::Executable> executable);

}  // namespace heddle::conformance
