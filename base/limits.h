// What Heddle refuses, so that a damaged or hostile file fails quickly instead of exhausting the
// stack or memory. Each limit is far above any real model. docs/limits.md lists them for users.

#pragma once

#include <cstdint>

namespace heddle {

// The axes of a tensor. NumPy has the same limit.
inline constexpr int kMaxRank = 64;

// The elements of a tensor, and the terms of a reduction, as far as constant dimensions tell. An
// empty axis counts as 1. So no count of bits and no stride overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 54;

// How deeply blocks and calls, or the brackets of a text, may nest.
inline constexpr int kMaxNesting = 200;

// The operations on one path through an expression, such as a dimension.
inline constexpr int kMaxExprDepth = 1000;

// The functions of a module. Those of an ONNX model are inlined as it is read, and do not count.
inline constexpr int kMaxFunctions = 1000;

// The nodes of a model, once its functions are inlined.
inline constexpr int64_t kMaxNodes = 1'000'000;

}  // namespace heddle
