#include "ir/type.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "base/limits.h"
#include "ir/index.h"

namespace heddle::ir {

Expr Type::size() const { return Simplify(Product(shape)); }

Expr Type::bytes() const { return Simplify(CeilDiv(size() * BitWidth(dtype), 8)); }

absl::Status CheckType(const Type& type) {
  if (type.rank() > kMaxRank) {
    return Invalid("a tensor has ", type.rank(), " axes, but the limit is ", kMaxRank);
  }
  int64_t elements = 1;
  for (const Expr& dim : type.shape) {
    if (!dim || dim.dtype() != DType::kI64 || dim.lanes() != 1 || dim.AsInt().value_or(0) < 0) {
      return Invalid(ToString(dim), " is not a valid dimension");
    }
    if (dim.node().depth > kMaxExprDepth) {
      return Invalid("a dimension is an expression more than ", kMaxExprDepth, " deep");
    }
  }
  for (const Expr& dim : type.shape) {
    const int64_t extent = std::max<int64_t>(dim.AsInt().value_or(1), 1);
    if (extent > kMaxElements / elements) {
      return Invalid(ToString(type), " is too large: the limit is ", kMaxElements, " elements");
    }
    elements *= extent;
  }
  return absl::OkStatus();
}

std::string ToString(const Type& type) {
  return absl::StrCat(Name(type.dtype), ToString(type.shape));
}

}  // namespace heddle::ir
