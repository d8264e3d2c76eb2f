#include "targets/roofline/roofline.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "ir/expr_walk.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle {
namespace {

using ir::Expr;
using ir::ExprKind;

// About the length of a polynomial approximation.
constexpr double kMathFunctionOperations = 10;

// Index arithmetic counts for nothing, since schedules hoist it.
double Operations(const Expr& e) {
  if (!e.node().touches_data || e.is(ExprKind::kRead)) return 0;
  return ir::IsMathFunction(e.kind()) ? kMathFunctionOperations : 1;
}

double Elements(const te::Tensor& tensor) {
  return static_cast<double>(ir::Estimate(ir::Product(tensor.shape())));
}

}  // namespace

double Roofline::Seconds(const te::Program& program) const {
  double operations = 0;
  absl::flat_hash_map<te::Tensor, double> reads;
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    const auto iterations = static_cast<double>(ir::Estimate(te::Iterations(compute)));
    for (const Expr& e : ir::PostOrder(compute.body())) {
      operations += iterations * Operations(e);
      if (e.is(ExprKind::kRead)) reads[te::Tensor::ReadBy(e)] += iterations;
    }
  }
  // Caches are taken to be perfect, so an element is fetched once if at all.
  double bits = 0;
  for (const te::Tensor& input : program.inputs) {
    bits += std::min(Elements(input), reads[input]) * BitWidth(input.dtype());
  }
  for (const te::Tensor& output : program.outputs) {
    bits += Elements(output) * BitWidth(output.dtype());
  }
  return launch_seconds + std::max(operations / operations_per_second, bits / 8 / bytes_per_second);
}

double BusCopySeconds(const ir::Target&, int64_t bytes) {
  constexpr double kLatency = 10e-6;
  constexpr double kBytesPerSecond = 12e9;
  return kLatency + static_cast<double>(bytes) / kBytesPerSecond;
}

bool UsesType(const te::Program& program, DType dtype) {
  const auto has_type = [&](const auto& typed) { return typed.dtype() == dtype; };
  return std::ranges::any_of(program.inputs, has_type) ||
         std::ranges::any_of(te::Computes(program.outputs), [&](const te::Tensor& compute) {
           return std::ranges::any_of(ir::PostOrder(compute.body()), has_type);
         });
}

}  // namespace heddle
