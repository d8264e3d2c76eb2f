// Tensors that are stored as small integers, and stand for floats.

#pragma once

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace heddle::passes {

// Whether this is an integer type of at most 8 bits.
bool IsCodeType(DType dtype);
// The codes that `value` casts to a wider type, or null.
ir::Value* WidenedCodes(const ir::Value* value);

// The f32 tensor (cast(codes) - zero) * scale, which has the shape of `codes`.
struct Dequantized {
  ir::Value* codes = nullptr;
  ir::Value* zero = nullptr;   // Whole numbers that the codes' type can hold. Null means 0.
  ir::Value* scale = nullptr;  // Null means 1.

  static std::optional<Dequantized> Match(ir::Value* value);

  // Whether the codes have one type, and the parameters are the same values or equal constants.
  bool HasParametersOf(const Dequantized& other) const;

  // cast(codes) - zero, as f32 or i32.
  ir::Result Centered(DType dtype, ir::Builder& b) const;
  ir::Result Emit(ir::Builder& b) const;
};

// The casts that widen codes on their way into a contraction. To fold one would widen a weight.
absl::flat_hash_set<const ir::Node*> FindWidenedFactors(const ir::Module& module);

}  // namespace heddle::passes
