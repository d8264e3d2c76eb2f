// Imports a graph of PyTorch's Core ATen ops, as the Python package writes one. The form is private
// to the two. Its types and expressions are those of the text IR:
//
//   aten graph
//   size "n": signed(s1)                   # An input that holds the value of a symbol.
//   input "x": f32[s0,3] order [1, 0]      # The caller gives the axes in this order.
//   weight "w": f32[3,4]
//   require s0 <= 64 "the batch is too large"
//   node "y" "aten.mm.default" (self = %"x"[0], mat2 = %"w"[0]) -> [f32[s0,4]]
//   output "output_0" = %"y"[0]
//
// A zero byte ends the text, and the weights' elements follow in order. A node names every argument
// of its op, and gives the type of each result, or `none` for one that nothing uses.
//
// A text that starts with `aten survey` asks which nodes can be imported. Its module has no inputs,
// and returns a string for each node: empty, or why it cannot.

#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "plugins/importer.h"

namespace heddle::frontend::aten {

bool LooksLikeGraph(std::string_view contents);

absl::StatusOr<ir::Module> ImportGraph(const std::filesystem::path& path, std::string_view contents,
                                       const ImportOptions& options);

}  // namespace heddle::frontend::aten
