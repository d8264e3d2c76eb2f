// An op that is defined by its tensor expression alone. Its result's type, its code on every target
// and its gradient all follow from that.

#include <vector>

#include "plugins/sdk.h"

namespace {

namespace ir = heddle::ir;
namespace te = heddle::te;

// Spreads each pixel over its eight neighbours, with Gaussian weights. Outside the image is zero.
ir::Tensors DefineBlur(ir::OpContext& context) {
  const te::Tensor& x = context.input();
  const double sigma = context.attr<double>("sigma");
  if (x.rank() < 2 || !IsFloat(x.dtype()) || !(sigma > 0)) {
    return absl::InvalidArgumentError("blur needs an image of floats and a positive sigma");
  }
  const auto number = [&](double value) { return ir::Float(x.dtype(), value); };
  const auto bell = [&](const ir::Expr& tap) {
    return Exp(Cast(x.dtype(), (tap - 1) * (tap - 1)) * number(-0.5 / (sigma * sigma)));
  };
  const ir::Expr total = bell(0) + bell(1) + bell(2);
  const te::Tensor weights = te::Compute(
      "weights", {3, 3}, [&](te::Indices t) { return bell(t[0]) * bell(t[1]) / (total * total); });

  return std::vector{te::Compute("blur", x.shape(), [&](std::vector<ir::Expr> pixel) {
    std::vector<ir::Axis> taps;
    ir::Expr inside = ir::Bool(true);
    for (const int axis : {x.rank() - 2, x.rank() - 1}) {
      pixel[axis] = pixel[axis] + taps.emplace_back(ir::MakeAxis("tap", 3)).var - 1;
      inside = And(inside, InRange(pixel[axis], x.shape()[axis]));
    }
    return te::Sum(If(inside, x(pixel), number(0)) * weights(Vars(taps)), taps);
  })};
}

const ir::OpDef kBlur = {
    .name = "blur",
    .description = "A 3 by 3 Gaussian blur over the last two axes.",
    .arity = {1},
    .attrs = {{"sigma", ir::AttrKind::kFloat}},
    .fusion = ir::FusionKind::kReduction,
    .define = DefineBlur,
};

}  // namespace

HEDDLE_PLUGIN("blur", heddle::Entry(kBlur));
