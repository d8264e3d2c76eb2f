// The spellings of names and numbers in the text form (docs/text-ir.md). This library also defines
// the ToString functions of expr.h and te.h.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/dtype.h"
#include "ir/expr.h"

namespace heddle::ir {

// Whether `text` is a letter or an underscore, followed by any of those and digits.
bool IsIdentifier(std::string_view text);

// `text` in double quotes, with C's escapes.
std::string Quote(std::string_view text);

// The shortest decimal that reads back as `value`, or "inf" or "nan" with its sign. The 16-bit
// types print as the f32 that holds them.
std::string FormatFloat(DType dtype, double value);

// Returns a function that prints expressions, with one name for each variable in all of them. No
// variable gets the name of one of `symbols`.
std::function<std::string(const Expr&)> PrinterOfOneScope(std::span<const Expr> symbols);

// An integer or bool, given in its wide form.
std::string FormatInt(DType dtype, int64_t value);

}  // namespace heddle::ir
