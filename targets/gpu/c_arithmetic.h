// Scalar arithmetic in the C that all GPU dialects share. It must agree with
// ir/analysis/arithmetic.h.
//
// A 16-bit float is held as its bits and widened for each operation, so no header is needed.

#pragma once

#include <span>
#include <string>

#include "ir/expr.h"

namespace heddle::gpu {

// The functions that the rest call. $0 precedes each one's type.
std::string_view HelperFunctions();

// The types of a value in a variable and in memory. C converts between the two.
std::string ValueType(DType dtype);
std::string StoredType(DType dtype);

// A value as an unsigned integer of its width, and back.
std::string ToBits(DType dtype, const std::string& value);
std::string FromBits(DType dtype, const std::string& bits);

std::string Literal(const ir::Expr& constant);

// Computes `e` from variables or literals. An i64 may be held in an i32.
std::string Arithmetic(const ir::Expr& e, std::span<const std::string> operands);

// The `value` of the thread at `distance`; see loop::Shuffle.
std::string Shuffled(DType dtype, const std::string& value, int distance);

}  // namespace heddle::gpu
