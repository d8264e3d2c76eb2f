// A converter says what one ONNX op means in core ops. Each file in ops/ has a family of them,
// and nothing else needs to know of it:
//
//   constexpr Converter kConverters[] = {{"Reciprocal", [](NodeContext& c) { return 1 / c.input();
//   }}}; const Registration kRegistration(kConverters);

#pragma once

#include <map>
#include <span>
#include <string_view>
#include <variant>

#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

struct Converter {
  std::string_view op;
  // Gives the one output, or the outputs in order. Optional ones at the end may be left off.
  std::variant<Term (*)(NodeContext&), Outputs (*)(NodeContext&), ValueOutputs (*)(NodeContext&)>
      convert;
  // Only for an op that the standard does not define (contrib_schema.h).
  Schema (*schema)() = nullptr;
};

// Adds converters while the plugin loads. They must last for good.
struct Registration {
  explicit Registration(std::span<const Converter> converters);
};

// By op.
using Converters = std::map<std::string_view, const Converter*>;
const Converters& AllConverters();

}  // namespace heddle::frontend::onnx_import
