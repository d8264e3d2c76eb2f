// Ops that pick some of a tensor's elements, or surround them with others.

#include <limits>

#include "frontends/common/axes.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

// No tensor is this long. Exporters write the limits of i64 for "to the end", which would
// overflow in arithmetic.
constexpr int64_t kInfinite = int64_t{1} << 61;

absl::StatusOr<Exprs> SliceOperand(NodeContext& c, int input, std::string_view attribute) {
  if (c.has_input(input) && !c.emitter().Known(c.input(input))) {
    return c.emitter().Read(Clamp(c.input(input).As(DType::kI64), -kInfinite, kInfinite));
  }
  ABSL_ASSIGN_OR_RETURN(Exprs values, c.Sizes(input, attribute));
  for (Expr& value : values) {
    if (value.AsInt()) value = Clamp(value, -kInfinite, kInfinite);
  }
  return values;
}

// Counts a slice's bound from the front, and clamps it to [low, high].
Expr SliceBound(const Expr& bound, const Expr& dim, const Expr& low, const Expr& high) {
  if (bound == kInfinite) return high;
  if (bound == -kInfinite) return low;
  return ir::Simplify(Clamp(Select(Lt(bound, 0), bound + dim, bound), low, high));
}

Term ConvertSlice(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(Exprs starts, SliceOperand(c, 1, "starts"));
  ABSL_ASSIGN_OR_RETURN(const Exprs ends, SliceOperand(c, 2, "ends"));
  ABSL_ASSIGN_OR_RETURN(Exprs axes, c.Sizes(3, "axes"));
  ABSL_ASSIGN_OR_RETURN(Exprs steps, SliceOperand(c, 4, ""));
  const size_t count = starts.size();
  if (axes.empty()) axes = AllAxes(static_cast<int>(count));
  if (steps.empty()) steps = Exprs(count, 1);
  if (ends.size() != count || axes.size() != count || steps.size() != count) {
    return Invalid("its starts, ends, axes and steps must be equally long");
  }
  ABSL_ASSIGN_OR_RETURN(axes, NormalizeAxes(c.emitter(), axes, x.rank()));

  Exprs extents;
  for (size_t k = 0; k < count; ++k) {
    ABSL_RETURN_IF_ERROR(c.Require(Ne(steps[k], 0), "a step must not be zero"));
    const Expr dim = Pick(x.shape(), axes[k]);
    const Expr backward = ir::Simplify(Lt(steps[k], 0));
    const Expr high = Select(backward, dim - 1, dim);
    starts[k] = SliceBound(starts[k], dim, Min(high, 0), high);
    const Expr end = SliceBound(ends[k], dim, Select(backward, -1, 0), high);
    const Expr span = Max(Select(backward, starts[k] - end, end - starts[k]), 0);
    extents.push_back(ir::Simplify(CeilDiv(span, Max(Max(steps[k], -steps[k]), 1))));
  }
  return Apply(ops::kSlice, {x},
               {{"starts", Replace(Exprs(x.rank(), 0), axes, starts)},
                {"steps", Replace(Exprs(x.rank(), 1), axes, steps)},
                {"shape", Replace(x.shape(), axes, extents)}});
}

// The border is left, top, right and bottom. A height and a width take the place of the last two.
Term ConvertCrop(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_ASSIGN_OR_RETURN(const Ints border, ReadWindowList(c, "border", 4, 0));
  ABSL_ASSIGN_OR_RETURN(const Ints size, ReadWindowList(c, "scale", 2, 0));
  Term y = c.input();
  for (int d = 0; d < 2; ++d) {
    const int64_t start = border[1 - d];
    ABSL_ASSIGN_OR_RETURN(
        const Expr extent,
        c.emitter().Extent(c.Has("scale") ? size[d] : y.dim(d + 2) - start - border[3 - d],
                           "the cropped size"));
    y = Slice(y, d + 2, start, extent);
  }
  return y;
}

Term ConvertUnfoldTensor(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("dim", x.rank()));
  ABSL_ASSIGN_OR_RETURN(const int64_t size, c.Count("size"));
  ABSL_ASSIGN_OR_RETURN(const int64_t step, c.Count("step"));
  ABSL_ASSIGN_OR_RETURN(const Expr slack,
                        c.emitter().Extent(x.dim(axis) - size, "the axis less the window"));
  const Shape shape = Join(Replace(x.shape(), {axis}, {FloorDiv(slack, step) + 1}), {size});
  return Compute({x}, shape, [&](TeInputs in, Exprs i) {
    i[axis] = i[axis] * step + i.back();
    i.pop_back();
    return in[0](i);
  });
}

// Bans each token that would end an n-gram which its sequence already has.
Term ConvertNGramRepeatBlock(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  ABSL_ASSIGN_OR_RETURN(const int64_t n, c.Count("ngram_size"));
  const Term& tokens = c.input(0);
  const Term scores = c.Shaped(1, {tokens.dim(0), c.input(1).dim(1)});
  const Expr grams = Max(tokens.dim(1) - n + 1, 0);
  const Term mismatches =
      Compute({tokens}, {tokens.dim(0), grams}, [&](TeInputs in, te::Indices i) {
        const ir::Axis k = ir::MakeAxis("k", n - 1);
        return te::Sum(Select(Eq(in[0]({i[0], i[1] + k.var}), in[0]({i[0], grams + k.var})), 0, 1),
                       {k});
      });
  const Term repeats =
      Compute({tokens, mismatches}, scores.shape(), [&](TeInputs in, te::Indices i) {
        const ir::Axis gram = ir::MakeAxis("gram", grams);
        return te::Reduce(ir::ExprKind::kAdd, Select(Eq(in[1]({i[0], gram.var}), 0), 1, 0), {gram},
                          Eq(in[0]({i[0], gram.var + (n - 1)}), i[1]));
      });
  return Select(Eq(repeats, 0), scores, -std::numeric_limits<double>::infinity());
}

Outputs ConvertSplit(NodeContext& c) {
  const Term& x = c.input();
  const int count = c.output_count();
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  ABSL_ASSIGN_OR_RETURN(Exprs extents, c.Sizes(1, "split", count));
  if (extents.empty()) {
    const Expr chunk = CeilDiv(x.dim(axis), count);
    extents.assign(count, chunk);
    if (c.version() >= 18) extents.back() = x.dim(axis) - chunk * (count - 1);
  }
  if (std::ssize(extents) != count || c.Int("num_outputs", count) != count) {
    return Invalid("it has ", count, " outputs, but asks for another number of parts");
  }
  Exprs starts = {0};
  for (Expr& extent : extents) {
    ABSL_ASSIGN_OR_RETURN(extent, c.emitter().Extent(extent, "the length of a part"));
    starts.push_back(starts.back() + extent);
  }
  ABSL_RETURN_IF_ERROR(c.Require(Eq(starts.back(), x.dim(axis)),
                                 absl::StrCat("the parts ", ir::ToString(extents),
                                              " must add up to the length of axis ", axis)));
  Terms parts;
  for (int i = 0; i < count; ++i) parts.push_back(Slice(x, axis, starts[i], extents[i]));
  return parts;
}

Term ConvertGather(NodeContext& c) {
  const Term& x = c.input(0);
  const Term& indices = c.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  // One index that is surely in range makes a view, which needs neither a copy nor a check.
  if (const auto known = indices.rank() == 0 ? c.emitter().Known(indices) : std::nullopt) {
    const Expr& index = known->front();
    const Expr position = Select(Lt(index, 0), index + x.dim(axis), index);
    if (CanProve(InRange(position, x.dim(axis)))) return At(x, axis, position);
  }
  return Gather(x, indices, axis);
}

Term ConvertGatherElements(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, c.Axis("axis", c.input().rank()));
  return Apply(ops::kGatherElements, c.inputs(), {{"axis", axis}});
}

Term ConvertGatherNd(NodeContext& c) {
  return Apply(ops::kGatherNd, c.inputs(), {{"batch_dims", c.Int("batch_dims")}});
}

Term ConvertArrayFeatureExtractor(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
  const int rank = std::max(c.input(0).rank(), 2);
  const Term rows = c.input(0).rank() == 1 ? InsertAxis(c.input(0), 0) : c.input(0);
  return Gather(rows, Reshape(c.input(1), {c.input(1).type().size()}), rank - 1);
}

// The position in [0, extent) that padding in this mode repeats at `position`.
Expr PaddingSource(std::string_view mode, const Expr& position, const Expr& extent) {
  if (mode == "edge") return Clamp(position, 0, extent - 1);
  if (mode == "wrap") return FloorMod(position, Max(extent, 1));
  const Expr period = Max(extent * 2 - 2, 1);
  const Expr phase = FloorMod(position, period);
  return Min(phase, period - phase);
}

Term PadFromData(NodeContext& c, std::string_view mode, const Exprs& before, const Exprs& after) {
  const Term& x = c.input();
  // Negative amounts crop first, and the padding repeats what is left.
  Shape kept;
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    kept.push_back(ir::Simplify(x.dim(d) + Min(before[d], 0) + Min(after[d], 0)));
    shape.push_back(ir::Simplify(x.dim(d) + before[d] + after[d]));
    ABSL_RETURN_IF_ERROR(
        c.Require(Or(Lt(0, kept[d]), Eq(shape[d], 0)),
                  absl::StrCat("an empty axis has nothing to pad with in mode ", mode)));
  }
  return Compute({x}, shape, [&](TeInputs in, te::Indices i) {
    Exprs source = i;
    for (int d = 0; d < x.rank(); ++d) {
      if (before[d] == 0 && after[d] == 0) continue;
      // The test lets a schedule give the interior simpler code.
      const Expr position = i[d] - Max(before[d], 0);
      source[d] =
          Select(InRange(position, kept[d]), position, PaddingSource(mode, position, kept[d])) -
          Min(before[d], 0);
    }
    return in[0](source);
  });
}

Term ConvertPad(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const std::string mode,
                        c.Choice("mode", {"constant", "edge", "reflect", "wrap"}));
  ABSL_ASSIGN_OR_RETURN(const Exprs pads,
                        c.Sizes(1, c.version() < 2 ? "paddings" : "pads", 2 * kMaxRank));
  ABSL_ASSIGN_OR_RETURN(Exprs axes, c.has_input(3) ? c.Sizes(3) : AllAxes(x.rank()));
  ABSL_ASSIGN_OR_RETURN(axes, NormalizeAxes(c.emitter(), axes, x.rank()));
  const int count = static_cast<int>(axes.size());
  if (pads.size() != 2 * axes.size()) {
    return Invalid("it needs ", 2 * count, " amounts of padding, but has ", pads.size());
  }
  const Exprs before = Replace(Exprs(x.rank(), 0), axes, Dims(pads, 0, count));
  const Exprs after = Replace(Exprs(x.rank(), 0), axes, Dims(pads, count, 2 * count));
  const double attribute = c.Float("value");
  if (mode != "constant") return PadFromData(c, mode, before, after);
  const Term value =
      c.has_input(2) ? AsScalar(c.input(2)) : c.emitter().Scalar(x.dtype(), attribute);
  return Apply(ops::kPad, {x, value}, {{"before", before}, {"after", after}});
}

Term ConvertTrilu(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  Emitter& emitter = c.emitter();
  const Term k = c.has_input(1) ? AsScalar(c.input(1)) : emitter.Size(0);
  const Term diagonal =
      emitter.Iota(x.dim(x.rank() - 1)) - AppendAxes(emitter.Iota(x.dim(x.rank() - 2)), 1);
  return Select(c.Flag("upper") ? Le(k, diagonal) : Le(diagonal, k), x, 0);
}

Term ConvertReverseSequence(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const int batch, c.Axis("batch_axis", 2));
  ABSL_ASSIGN_OR_RETURN(const int time, c.Axis("time_axis", 2));
  if (batch == time) return Invalid("the batch and time axes must differ");
  return Compute({x, c.Shaped(1, {x.dim(batch)})}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Expr length = in[1]({i[batch]});
    Exprs source = i;
    source[time] = Select(Lt(i[time], length), length - 1 - i[time], i[time]);
    return If(InRange(length, x.dim(time) + 1), in[0](source),
              ir::Fail(x.dtype(), "a sequence length is out of range"));
  });
}

// The updates are contiguous, so each element can tell which of them, if any, replaces it.
Schema CropSchema() {
  return MakeSchema({Reals("input")}, 1, {{"border", Ints()}, {"scale", Ints()}});
}

Schema DynamicSliceSchema() {
  return MakeSchema({Anything("data"), Integers("starts"), Integers("ends"), Integers("axes?")}, 1);
}

Schema GatherNdSchema() { return MakeSchema({Anything("data"), Integers("indices")}, 1); }

Schema NGramRepeatBlockSchema() {
  return MakeSchema({Typed("input_ids", {DType::kI64}), Reals("scores")}, 1, {}, {"ngram_size"});
}

Schema PadSchema() {
  return MakeSchema({Reals("data"), Integers("pads"), Reals("value?")}, 1,
                    {{"mode", std::string("constant")}});
}

Schema TriluSchema() {
  return MakeSchema({Anything("X"), Typed("k?", {DType::kI64})}, 1, {{"upper", int64_t{1}}});
}

Schema UnfoldTensorSchema() {
  return MakeSchema({Anything("input")}, 1, {{"dim", int64_t{-1}}, {"step", int64_t{1}}}, {"size"});
}

constexpr Converter kConverters[] = {
    {"Crop", ConvertCrop, CropSchema},
    {"DynamicSlice", ConvertSlice, DynamicSliceSchema},
    {"Gather", ConvertGather},
    {"GatherElements", ConvertGatherElements},
    {"GatherND", ConvertGatherNd},
    {"Pad", ConvertPad},
    {"ReverseSequence", ConvertReverseSequence},
    {"Slice", ConvertSlice},
    {"Split", ConvertSplit},
    {"Trilu", ConvertTrilu},
    {"ai.onnx.ml.ArrayFeatureExtractor", ConvertArrayFeatureExtractor},
    {"com.microsoft.GatherND", ConvertGatherNd, GatherNdSchema},
    {"com.microsoft.NGramRepeatBlock", ConvertNGramRepeatBlock, NGramRepeatBlockSchema},
    {"com.microsoft.Pad", ConvertPad, PadSchema},
    {"com.microsoft.Trilu", ConvertTrilu, TriluSchema},
    {"com.microsoft.UnfoldTensor", ConvertUnfoldTensor, UnfoldTensorSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
