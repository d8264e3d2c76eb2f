#include "frontends/common/quantization.h"

#include "absl/status/status_macros.h"
#include "frontends/common/cast.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {

// A cast to an integer always saturates.
Term Quantize(const Term& scaled, const Term& zero_point, bool saturate) {
  ABSL_RETURN_IF_ERROR(StatusOf({scaled, zero_point}));
  const DType dtype = zero_point.dtype();
  const Term offset = zero_point.As(Widened(scaled.dtype()));
  if (!IsFloat(dtype)) return (Round(Widen(scaled)) + offset).As(dtype);
  const Term y = Widen(scaled) + offset;
  return saturate ? SaturatingCast(y, dtype) : y.As(dtype);
}

Term Dequantize(const Term& x, const Term& scale, const std::optional<Term>& zero_point) {
  const Term wide = x.As(DType::kF32);
  return (zero_point ? wide - zero_point->As(DType::kF32) : wide) * scale.As(DType::kF32);
}

Outputs QuantizeDynamically(const Term& x) {
  // Rows first, since threads can share those.
  const auto extreme = [&](const char* combiner) {
    const int last = std::max(x.rank() - 1, 0);
    const Term rows = Reduce(x, combiner, AxisRange(last, x.rank()));
    return AsScalar(Reduce(rows, combiner, AxisRange(0, last)));
  };
  const Term low = Min(extreme("min"), 0);
  const Term range = Max(extreme("max"), 0) - low;
  const Term scale = Select(Eq(range, 0), 1, range / 255);
  const Term zero_point = Round(-low / scale).As(DType::kU8);
  const Term codes = Quantize(x / scale, zero_point);
  ABSL_RETURN_IF_ERROR(codes.status());
  return Terms{codes, scale, zero_point};
}

Term PerSlice(const Term& parameter, int trailing) {
  if (IsSingle(parameter)) return AsScalar(parameter);
  return parameter.rank() == 1 ? AppendAxes(parameter, trailing) : parameter;
}

Term PerBlock(const Term& parameter, const Shape& shape, int axis, int64_t block) {
  return Compute({parameter}, shape, [&](TeInputs in, Exprs i) {
    i[axis] = FloorDiv(i[axis], block);
    return in[0](i);
  });
}

}  // namespace heddle::frontend
