// Random ops. An element is a hash of a seed and its position, so they are parallel, fuse, and give
// the same numbers on every target. Each time a node runs it draws a new seed: the next of the
// stream that its own seed starts, or else a random one.

#include <bit>
#include <cmath>
#include <numbers>

#include "frontends/common/host_call.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

Expr Bits(uint64_t value) { return ir::Int(DType::kU64, static_cast<int64_t>(value)); }
Expr ShiftRight(const Expr& x, int count) { return Make(ir::ExprKind::kShr, {x, Bits(count)}); }

// The output of the generator SplitMix64 after `steps` steps from `state`.
Expr SplitMix(const Expr& state, const Expr& steps) {
  const auto fold = [](const Expr& z, int shift) {
    return Make(ir::ExprKind::kXor, {z, ShiftRight(z, shift)});
  };
  const Expr z = state + steps * Bits(0x9e3779b97f4a7c15);
  return fold(fold(fold(z, 30) * Bits(0xbf58476d1ce4e5b9), 27) * Bits(0x94d049bb133111eb), 31);
}

Term Seed(NodeContext& c, bool is_integer) {
  Emitter& emitter = c.emitter();
  const bool is_seeded = c.Has("seed");
  ABSL_ASSIGN_OR_RETURN(const Terms drawn,
                        HostCall(emitter, is_seeded ? "next_in_stream" : "random_seed", {},
                                 {ir::Type{DType::kI64}}, ops::kStatefulHostCall));
  if (!is_seeded) return drawn[0];
  const int64_t seed = is_integer ? c.Int("seed") : std::bit_cast<int64_t>(c.Float("seed"));
  return Compute(drawn, {}, [&](TeInputs in, te::Indices) {
    // The step is odd and large, so the streams of like seeds do not run into each other.
    return ir::Cast(DType::kI64,
                    Bits(seed) + ir::Cast(DType::kU64, in[0]({})) * Bits(0xd1342543de82ef95));
  });
}

// Uniform numbers that are neither 0 nor 1, in f64 if that is `wanted` and otherwise in f32.
Term Uniform(const Term& seed, const Shape& shape, DType wanted) {
  const DType dtype = wanted == DType::kF64 ? wanted : DType::kF32;
  const int digits = dtype == DType::kF64 ? 52 : 23;
  // Hashing the seed keeps the streams of like seeds apart.
  const Term state = Compute({seed}, {}, [](TeInputs in, te::Indices) {
    return SplitMix(ir::Cast(DType::kU64, in[0]({})), Bits(1));
  });
  return Compute({state}, shape, [&](TeInputs in, te::Indices i) {
    const Expr bits = SplitMix(in[0]({}), ir::Cast(DType::kU64, FlattenIndex(i, shape)));
    return (ir::Cast(dtype, ShiftRight(bits, 64 - digits)) + ir::Float(dtype, 0.5)) *
           ir::Float(dtype, std::ldexp(1.0, -digits));
  });
}

Term DrawUniform(NodeContext& c, const Shape& shape, DType dtype) {
  const double low = c.Float("low");
  return Uniform(Seed(c, false), shape, dtype) * (c.Float("high") - low) + low;
}

// By the Box-Muller transform.
Term DrawNormal(NodeContext& c, const Shape& shape, DType dtype) {
  const Term u = Uniform(Seed(c, false), Join({2}, shape), dtype);
  const Term radius = Sqrt(Log(At(u, 0, 0)) * -2);
  const Term angle = At(u, 0, 1) * (2 * std::numbers::pi);
  return radius * Apply(ops::kCos, {angle}) * c.Float("scale") + c.Float("mean");
}

template <Term (*Draw)(NodeContext&, const Shape&, DType)>
Term ConvertRandom(NodeContext& c) {
  const bool like = c.has_input(0);
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("dtype", like ? c.input().dtype() : DType::kF32));
  if (!IsFloat(dtype)) return Invalid("the result must hold floats, not ", Name(dtype));
  ABSL_ASSIGN_OR_RETURN(const Shape shape, like ? c.input().shape() : c.Sizes(0, "shape"));
  for (const Expr& dim : shape) ABSL_RETURN_IF_ERROR(c.emitter().Extent(dim, "a size").status());
  return Draw(c, shape, dtype).As(dtype);
}

Term ConvertBernoulli(NodeContext& c) {
  const Term& p = c.input();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("dtype", p.dtype()));
  return Lt(Uniform(Seed(c, false), p.shape(), p.dtype()), Widen(p)).As(dtype);
}

// With Gumbel noise added to the logits, each class is the greatest with just its probability.
Term ConvertMultinomial(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  const Term& logits = c.input();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("dtype", DType::kI32));
  ABSL_ASSIGN_OR_RETURN(const Expr samples, c.emitter().Extent(c.Int("sample_size"), "the size"));
  const Term u = Uniform(Seed(c, false), {logits.dim(0), samples, logits.dim(1)}, logits.dtype());
  const Term best =
      Apply(ops::kArgReduce, {InsertAxis(Widen(logits), 1) - Log(-Log(u))},
            {{"combiner", std::string("max")}, {"axis", int64_t{2}}, {"last", int64_t{0}}});
  return RemoveAxis(best, 2).As(dtype);
}

Outputs ConvertDropout(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  const DType mask = c.version() < 10 ? x.dtype() : DType::kBool;
  const double attribute = c.Float("ratio", 0.5);
  const Term training = c.has_input(2)
                            ? AsScalar(c.input(2))
                            : emitter.Scalar(DType::kBool, c.version() < 7 && !c.Flag("is_test"));
  if (emitter.Known(training) == Exprs{0}) {
    c.Ignore("seed");
    return Terms{x, BroadcastTo(emitter.Scalar(mask, 1), x.shape())};
  }
  const DType wide = Widened(x.dtype());
  const Term given = c.has_input(1) ? AsScalar(c.input(1)) : emitter.Scalar(wide, attribute);
  const Term ratio = Select(training, given.As(wide), 0);
  const Term keep = Lt(ratio, Uniform(Seed(c, true), x.shape(), wide));
  return Terms{Select(keep, Widen(x) / (1 - ratio), 0).As(x.dtype()), keep.As(mask)};
}

constexpr Converter kConverters[] = {
    {"Bernoulli", ConvertBernoulli},
    {"Dropout", ConvertDropout},
    {"Multinomial", ConvertMultinomial},
    {"RandomNormal", ConvertRandom<DrawNormal>},
    {"RandomNormalLike", ConvertRandom<DrawNormal>},
    {"RandomUniform", ConvertRandom<DrawUniform>},
    {"RandomUniformLike", ConvertRandom<DrawUniform>},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
