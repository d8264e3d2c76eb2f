#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/plugin_set.h"
#include "ir/device.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {

enum class Shapes : uint8_t {
  kAsWritten,
  kFixed,  // Symbols take their values from the first run when compiling. Only that run is made.
};

// Compiles a case for `target`, with the verifier on, and runs it between guard bytes and between
// fences (fences.h). Fails unless every run agrees with the interpreter's on the graph as it is
// written, which no pass has seen. The code is kUnavailable only if the case compiles but this
// machine cannot run the result.
absl::Status Check(const Case& test, const PluginSet& plugins, const ir::Target& target,
                   Shapes shapes = Shapes::kAsWritten);

}  // namespace heddle::conformance
