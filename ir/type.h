#pragma once

#include <string>

#include "absl/status/status.h"
#include "ir/expr.h"

namespace heddle::ir {

struct Type {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  // The number of elements, simplified.
  Expr size() const;
  // The bytes that they take, simplified.
  Expr bytes() const;

  friend bool operator==(const Type&, const Type&) = default;
};

// Fails unless each dimension is an i64 that is not a negative constant, and the shape is within
// Heddle's limits on rank, elements and nesting.
absl::Status CheckType(const Type& type);

// As "f32[n,3]".
std::string ToString(const Type& type);

}  // namespace heddle::ir
