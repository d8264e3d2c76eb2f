#pragma once

#include "absl/status/status.h"
#include "frontends/onnx/model.h"

namespace heddle::frontend::onnx_import {

// Checks a node against its schema, given the types of its inputs. After this, a converter can rely
// on the arity, the element types and the kinds of the attributes.
absl::Status CheckAgainstSchema(const Node& node, InputTypes inputs);

}  // namespace heddle::frontend::onnx_import
