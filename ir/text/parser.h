#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "ir/ops/registry.h"

namespace heddle::ir {

// Reads a module in the text form (docs/text-ir.md), and verifies it:
//
//   func @main(%x: f32[n,3], %w: f32[3,4]) {
//     %a = matmul(%x, %w)
//     %b = transpose(%a, perm = [1, 0])
//     return %b
//   }
//
// In the entry point, a symbol in `fixed_dims` reads as its value. An error starts with
// "line:column: ".
absl::StatusOr<Module> Parse(std::string_view text, const OpRegistry& ops,
                             const std::map<std::string, int64_t>& fixed_dims = {});

}  // namespace heddle::ir
