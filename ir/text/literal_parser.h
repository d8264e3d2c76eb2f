// Parsers of the parts of the text form that mention no names.

#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "base/dtype.h"
#include "base/strings.h"
#include "base/tensor.h"
#include "ir/text/lexer.h"

namespace heddle::ir::text {

absl::StatusOr<DType> ParseElementType(Lexer& lexer);

// Parse a value of `dtype` into its wide form. One that the type cannot hold is an error.
absl::StatusOr<int64_t> ParseInt(Lexer& lexer, DType dtype = DType::kI64);
absl::StatusOr<double> ParseFloat(Lexer& lexer, DType dtype = DType::kF64);

// As `f32[2] {1, 0.5}`, `u8[3] base64 "AQID"` or `string[] {"a"}`. Adds any texts to `strings`.
absl::StatusOr<Tensor> ParseTensor(Lexer& lexer, StringTable& strings);

}  // namespace heddle::ir::text
