#include "runtime/format/sizes.h"

#include <algorithm>
#include <limits>

namespace heddle::runtime {
namespace {

using Kind = Size::Kind;

// No operation on two int64_t values overflows this.
using Wide = __int128;

Wide FloorDiv(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

Wide ExactValue(const Size& size, int64_t old_value, std::span<const int64_t> values) {
  const int operands = OperandCount(size.kind);
  const Wide a = operands > 0 ? values[size.operands[0]] : 0;
  const Wide b = operands > 1 ? values[size.operands[1]] : 0;
  switch (size.kind) {
    case Kind::kConstant:
      return size.value;
    case Kind::kVariable:
      return old_value;
    case Kind::kAdd:
      return a + b;
    case Kind::kSub:
      return a - b;
    case Kind::kMul:
      return a * b;
    case Kind::kDiv:
      return b == 0 ? 0 : a / b;
    case Kind::kFloorDiv:
      return b == 0 ? 0 : FloorDiv(a, b);
    case Kind::kFloorMod:
      return b == 0 ? 0 : a - FloorDiv(a, b) * b;
    case Kind::kMin:
      return std::min(a, b);
    case Kind::kMax:
      return std::max(a, b);
    case Kind::kEq:
      return a == b;
    case Kind::kLt:
      return a < b;
    case Kind::kSelect:
      return a != 0 ? b : values[size.operands[2]];
  }
}

}  // namespace

int OperandCount(Kind kind) {
  if (kind == Kind::kConstant || kind == Kind::kVariable) return 0;
  return kind == Kind::kSelect ? 3 : 2;
}

void EvaluateSize(std::span<const Size> sizes, SizeId id, std::span<int64_t> values) {
  using Limits = std::numeric_limits<int64_t>;
  const Wide exact = ExactValue(sizes[id], values[id], values);
  values[id] = static_cast<int64_t>(std::clamp<Wide>(exact, Limits::min(), Limits::max()));
}

void EvaluateSizes(std::span<const Size> sizes, std::span<int64_t> values) {
  for (SizeId id = 0; id < std::ssize(sizes); ++id) EvaluateSize(sizes, id, values);
}

}  // namespace heddle::runtime
