// Activation functions by name, for the ops that have one built in.

#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "frontends/common/term.h"

namespace heddle::frontend::onnx_import {

// Gives a parameter by the name of the attribute that the function's own op has for it.
using ActivationParameter = absl::FunctionRef<double(std::string_view name)>;

// `function` is an op's name, such as "LeakyRelu".
Term Activate(std::string_view function, const Term& x, ActivationParameter parameter);

}  // namespace heddle::frontend::onnx_import
