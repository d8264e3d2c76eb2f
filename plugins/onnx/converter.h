// A converter says what one ONNX op means in core ops. Each file in ops/ has a family of them,
// which support.cc lists.

#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "plugins/onnx/context.h"

namespace heddle::onnx_import {

struct Converter {
  std::string_view op;
  // Gives the one output, or the outputs in order. Optional ones at the end may be left off.
  std::variant<Term (*)(Context&), Outputs (*)(Context&), ValueOutputs (*)(Context&)> convert;
};

using Converters = std::span<const Converter>;

}  // namespace heddle::onnx_import
