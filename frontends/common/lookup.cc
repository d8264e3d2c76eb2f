#include "frontends/common/lookup.h"

#include <bit>
#include <cmath>

#include "absl/status/status_macros.h"
#include "frontends/common/cast.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {
namespace {

constexpr int64_t kNanKey = -1;  // The bits of one of them.

}  // namespace

Term KeysOf(const Term& x) {
  ABSL_RETURN_IF_ERROR(x.status());
  if (x.dtype() == DType::kString) return Bitcast(x, DType::kI64);
  if (!IsFloat(x.dtype())) return x.As(DType::kI64);
  return Select(Eq(x, x), Select(Eq(x, 0), 0, Bitcast(x.As(DType::kF64), DType::kI64)), kNanKey);
}

int64_t KeyAt(const Tensor& tensor, int64_t index) {
  if (!IsFloat(tensor.dtype())) return tensor.IntAt(index);
  const double value = tensor.FloatAt(index);
  if (std::isnan(value)) return kNanKey;
  return value == 0 ? 0 : std::bit_cast<int64_t>(value);
}

Term Lookup(const LookupTable& table, const Term& keys, int64_t missing) {
  ABSL_RETURN_IF_ERROR(keys.status());
  Emitter& emitter = keys.emitter();
  if (table.empty()) return BroadcastTo(emitter.Size(missing), keys.shape());
  Ints sorted;
  Ints values;
  for (const auto& [key, value] : table) {
    sorted.push_back(key);
    values.push_back(value);
  }
  const int64_t count = std::ssize(table);
  const Terms operands = {keys, emitter.Constant(Tensor::FromInts(DType::kI64, {count}, sorted)),
                          emitter.Constant(Tensor::FromInts(DType::kI64, {count}, values))};
  return Compute(operands, keys.shape(), [&](TeInputs in, te::Indices i) {
    const Expr key = in[0](i);
    Expr position = 0;
    for (uint64_t step = std::bit_floor<uint64_t>(count - 1); step > 0; step /= 2) {
      const Expr further = Min(position + step, count - 1);
      position = Select(Le(in[1]({further}), key), further, position);
    }
    return Select(Eq(in[1]({position}), key), in[2]({position}), missing);
  });
}

}  // namespace heddle::frontend
