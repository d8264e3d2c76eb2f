#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/te.h"

namespace heddle::passes {

// Emits `program` as a `compute` node. `values` has one for each of its inputs, and those that it
// reads become the operands.
absl::StatusOr<ir::Node*> EmitCompute(te::Program program, std::span<ir::Value* const> values,
                                      ir::Builder& builder);

}  // namespace heddle::passes
