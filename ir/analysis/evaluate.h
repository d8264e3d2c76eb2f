// The plain evaluator, which constant folding, weight packing and the interpreter share. It
// computes tensor expressions as they are written, so it is the reference for every schedule.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "ir/te.h"

namespace heddle::te {

using SymbolValues = absl::flat_hash_map<Expr, int64_t>;

// Fills `outputs` from `inputs`, both dense and row-major. The program's requirements must hold.
// The error of a kFail is its text.
absl::Status Evaluate(const Program& program, std::span<const void* const> inputs,
                      std::span<void* const> outputs, const SymbolValues& symbols);

// Evaluates a program that has no symbols into new tensors.
absl::StatusOr<std::vector<heddle::Tensor>> Evaluate(const Program& program,
                                                     std::span<const heddle::Tensor> inputs);

}  // namespace heddle::te
