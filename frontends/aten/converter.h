// A converter says what an ATen op means in core ops. Each file in ops/ has a family of them, and
// nothing else needs to know of it.
//
// PyTorch has worked out the types of the results, and each is cast and reshaped to its own. So a
// converter may compute in a wider type, and need not mind axes of extent 1. If it fails, the node
// is left to PyTorch.

#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "frontends/aten/node_context.h"

namespace heddle::frontend::aten {

struct Converter {
  // With spaces between them, as in "add.Tensor add.Scalar". "aten." and ".default" are left off.
  std::string_view overloads;
  std::variant<Term (*)(const NodeContext&), Outputs (*)(const NodeContext&)> convert;
};

// Adds converters while the plugin loads. They must last for good.
struct Registration {
  explicit Registration(std::span<const Converter> converters);
};

// Gives a term for each of the node's result types. `op` is such as "aten.mm.default".
Outputs Convert(std::string_view op, const NodeContext& context);

// Stands for a result that nothing uses.
inline Term Unused() { return Unsupported("one of its results is not supported"); }

}  // namespace heddle::frontend::aten
