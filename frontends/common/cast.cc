#include "frontends/common/cast.h"

namespace heddle::frontend {
namespace {

double LargestOf(DType narrow_float) {
  switch (narrow_float) {
    case DType::kF4E2M1:
      return 6;
    case DType::kF8E4M3FN:
      return 448;
    case DType::kF8E4M3FNUZ:
      return 240;
    default:
      return 57344;
  }
}

}  // namespace

Term Bitcast(const Term& x, DType to) {
  if (!x.ok() || x.dtype() == to) return x;
  return Compute({x}, x.shape(),
                 [&](TeInputs in, te::Indices i) { return ir::Bitcast(to, in[0](i)); });
}

Term SaturatingCast(const Term& x, DType to) {
  return Clamp(Widen(x), -LargestOf(to), LargestOf(to)).As(to);
}

}  // namespace heddle::frontend
