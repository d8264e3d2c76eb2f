// Ops that interpolate a tensor at fractional positions.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// How much a sample counts, by its distance from the position that is wanted.
struct Filter {
  bool cubic = false;
  double a = -0.75;  // The cubic's free coefficient.

  int radius() const { return cubic ? 2 : 1; }

  Term Weight(const Term& offset) const {
    const Term d = Abs(offset);
    if (!cubic) return Max(1 - d, 0);
    const Term near = (d * (a + 2) - (a + 3)) * d * d + 1;
    const Term far = (((d - 5) * d + 8) * d - 4) * a;
    return Select(Le(d, 1), near, Select(Lt(d, 2), far, 0));
  }
};

// The 2 * radius whole numbers around each position, along a new last axis.
Term Neighbors(Emitter& emitter, const Term& positions, const Expr& radius) {
  ABSL_RETURN_IF_ERROR(positions.status());
  const Term offsets = emitter.Iota(radius * 2) - emitter.Size(radius - 1);
  return AppendAxes(Floor(positions), 1) + offsets.As(positions.dtype());
}

DType RealType(DType dtype) { return IsFloat(dtype) ? Widened(dtype) : DType::kF64; }

Term FromReal(const Term& y, DType dtype) { return (IsFloat(dtype) ? y : Round(y)).As(dtype); }

// Resizes one axis at a time, which gives the same result as all at once for far less work.
// Positions are computed in f32, as other engines do, so that ties round alike.
class Resizer {
 public:
  explicit Resizer(NodeContext& c) : c_(c), emitter_(c.emitter()), legacy_(c.version() < 11) {}

  Term Run() {
    ABSL_RETURN_IF_ERROR(ReadAttributes());
    ABSL_ASSIGN_OR_RETURN(const std::vector<Stretch> stretches,
                          IsGiven(kSizes) ? FromSizes() : FromScales());
    const DType dtype = c_.input().dtype();
    Term y = nearest_ ? c_.input() : c_.input().As(RealType(dtype));
    for (const Stretch& stretch : stretches) {
      ABSL_RETURN_IF_ERROR(c_.Require(Or(Lt(0, Input(stretch.index)), Eq(stretch.extent, 0)),
                                      "an empty axis cannot grow"));
      y = ResizeAxis(y, stretch);
    }
    return nearest_ ? y : FromReal(y, dtype);
  }

 private:
  static constexpr int kRoi = 1;
  static constexpr int kSizes = 3;

  struct Stretch {
    int index;  // Into axes_.
    Expr extent;
    Term scale;
    Term length;  // The extent, before it is rounded.
  };

  absl::Status ReadAttributes() {
    ABSL_ASSIGN_OR_RETURN(const std::string mode,
                          c_.Choice("mode", {"nearest", "linear", "cubic"}));
    nearest_ = mode == "nearest";
    filter_ = {.cubic = mode == "cubic", .a = c_.Float("cubic_coeff_a", -0.75)};
    ABSL_ASSIGN_OR_RETURN(transform_, c_.Choice("coordinate_transformation_mode",
                                                {"asymmetric", "align_corners", "half_pixel",
                                                 "half_pixel_symmetric", "pytorch_half_pixel",
                                                 "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
    ABSL_ASSIGN_OR_RETURN(
        rounding_,
        c_.Choice("nearest_mode", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"}));
    ABSL_ASSIGN_OR_RETURN(
        policy_, c_.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
    antialias_ = c_.Flag("antialias");
    exclude_outside_ = c_.Flag("exclude_outside");
    extrapolation_ = c_.Float("extrapolation_value");
    crops_ = transform_ == "tf_crop_and_resize";
    if (crops_ && !IsGiven(kRoi)) return Invalid("cropping needs the input roi");

    const int rank = c_.input().rank();
    for (const int64_t given : c_.Get("axes", AxisRange(0, rank))) {
      ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
      if (std::ranges::count(axes_, axis) > 0) return Invalid("the axis ", axis, " is repeated");
      axes_.push_back(axis);
    }
    return absl::OkStatus();
  }

  // An empty tensor stands for an input that is left out.
  bool IsGiven(int input) const {
    return c_.has_input(input) && c_.input(input).type().size() != 0;
  }
  int count() const { return static_cast<int>(axes_.size()); }
  Expr Input(int index) const { return c_.input().dim(axes_[index]); }
  Term Real(const Expr& size) const { return emitter_.Size(size).As(DType::kF32); }

  Term Scales() {
    if (c_.Has("scales")) {
      const auto scales = c_.Get<Floats>("scales");
      if (std::ssize(scales) != count()) return Invalid("it needs a scale per dimension");
      return emitter_.Constant(Tensor::FromFloats(DType::kF32, {count()}, scales));
    }
    const int input = legacy_ ? 1 : 2;
    if (!IsGiven(input)) return Invalid("it needs either scales or sizes");
    return c_.Shaped(input, {count()});
  }

  absl::StatusOr<std::vector<Stretch>> FromScales() {
    const Term scales = Scales();
    ABSL_RETURN_IF_ERROR(scales.status());
    const std::optional<Floats> known = emitter_.KnownNumbers(scales);
    std::vector<Stretch> stretches;
    for (int k = 0; k < count(); ++k) {
      const double number = known ? (*known)[k] : 0;
      if (number == 1 && !crops_) continue;
      const Term scale = At(scales, 0, k);
      const Term length = scale * Real(Input(k));
      ABSL_ASSIGN_OR_RETURN(const Expr extent, ScaledExtent(Input(k), number, length));
      stretches.push_back({k, extent, scale, length});
    }
    return stretches;
  }

  // The usual scales keep a dynamic dimension an expression, which others can be matched with.
  absl::StatusOr<Expr> ScaledExtent(const Expr& input, double scale, const Term& length) {
    const auto is_whole = [](double x) { return x >= 1 && x <= INT32_MAX && x == std::floor(x); };
    if (is_whole(scale)) return input * static_cast<int64_t>(scale);
    if (scale > 0 && is_whole(1 / scale)) return FloorDiv(input, static_cast<int64_t>(1 / scale));
    return ReadExtent(length);
  }

  absl::StatusOr<Expr> ReadExtent(const Term& length) {
    ABSL_ASSIGN_OR_RETURN(const Expr extent, emitter_.ReadScalar(Floor(length)));
    return emitter_.Extent(extent, "a scaled size");
  }

  absl::StatusOr<std::vector<Stretch>> FromSizes() {
    if (IsGiven(2)) return Invalid("it takes either scales or sizes, but not both");
    ABSL_ASSIGN_OR_RETURN(const Exprs sizes, emitter_.Read(c_.Shaped(kSizes, {count()})));
    std::vector<Stretch> stretches;
    for (int k = 0; k < count(); ++k) {
      ABSL_ASSIGN_OR_RETURN(const Expr extent, emitter_.Extent(sizes[k], "a size"));
      if (extent == Input(k) && policy_ == "stretch" && !crops_) continue;
      stretches.push_back({k, extent, Real(extent) / Real(Input(k)), Real(extent)});
    }
    if (policy_ == "stretch" || stretches.empty()) return stretches;

    Term scale = stretches.front().scale;
    for (const Stretch& stretch : stretches) {
      scale = policy_ == "not_larger" ? Min(scale, stretch.scale) : Max(scale, stretch.scale);
    }
    for (Stretch& stretch : stretches) {
      stretch.scale = scale;
      stretch.length = scale * Real(Input(stretch.index));
      ABSL_ASSIGN_OR_RETURN(stretch.extent, ReadExtent(stretch.length + 0.5));
    }
    return stretches;
  }

  // Where each element of the result lies in the input.
  Term Positions(const Stretch& s) {
    const Term x = emitter_.Iota(s.extent).As(DType::kF32);
    const Term input = Real(Input(s.index));
    if (transform_ == "asymmetric") return x / s.scale;
    if (transform_ == "tf_half_pixel_for_nn") return (x + 0.5) / s.scale;
    if (transform_ == "align_corners") {
      return Select(Le(s.length, 1), 0, x * (input - 1) / (s.length - 1));
    }
    if (crops_) {
      const Term roi = c_.Shaped(kRoi, {2 * count()}).As(DType::kF32);
      const Term start = At(roi, 0, s.index) * (input - 1);
      const Term span = At(roi, 0, count() + s.index) * (input - 1) - start;
      return start + Select(Le(s.length, 1), span / 2, x * span / (s.length - 1));
    }
    Term centered = (x + 0.5) / s.scale - 0.5;
    if (transform_ == "pytorch_half_pixel") return Select(Le(s.length, 1), 0, centered);
    if (transform_ == "half_pixel") return centered;
    return centered + input / 2 * (1 - Real(s.extent) / s.length);
  }

  Term Nearest(const Term& positions, const Stretch& s) const {
    if (legacy_) return Select(Lt(s.scale, 1), Ceil(positions), Floor(positions));
    if (rounding_ == "floor") return Floor(positions);
    if (rounding_ == "ceil") return Ceil(positions);
    return rounding_ == "round_prefer_floor" ? Ceil(positions - 0.5) : Floor(positions + 0.5);
  }

  // Positions outside the input repeat its edge.
  Term Indices(const Term& positions, const Stretch& s) const {
    return Clamp(positions.As(DType::kI64), 0, emitter_.Size(Input(s.index) - 1));
  }

  Term IsInside(const Term& positions, const Stretch& s) const {
    return And(Le(0, positions), Le(positions, Real(Input(s.index) - 1)));
  }

  Term Interpolate(const Term& x, const Term& positions, const Stretch& s) {
    // Antialiasing widens the filter by as much as the axis shrinks.
    const Term narrowing = antialias_ ? Min(s.scale, 1) : Real(1);
    ABSL_ASSIGN_OR_RETURN(const Expr radius, ReadExtent(Ceil(filter_.radius() / narrowing)));
    const Term neighbors = Neighbors(emitter_, positions, radius);
    Term weights = filter_.Weight((neighbors - AppendAxes(positions, 1)) * narrowing);
    if (exclude_outside_) weights = Select(IsInside(neighbors, s), weights, 0);
    if (exclude_outside_ || antialias_) {
      const Term total = Reduce(weights, "add", {1});
      weights = weights / Select(Eq(total, 0), 1, total);
    }

    const int axis = axes_[s.index];
    Shape shape = x.shape();
    shape[axis] = s.extent;
    const Terms operands = {x, Indices(neighbors, s), weights.As(x.dtype())};
    return Compute(operands, shape, [&](TeInputs in, te::Indices i) {
      const ir::Axis tap = ir::MakeAxis("tap", in[1].shape()[1]);
      Exprs source = i;
      source[axis] = in[1]({i[axis], tap.var});
      return te::Sum(in[0](source) * in[2]({i[axis], tap.var}), {tap});
    });
  }

  // A gather whose indices need no check.
  static Term Pick(const Term& x, const Term& indices, int axis) {
    Shape shape = x.shape();
    shape[axis] = indices.dim(0);
    return Compute({x, indices}, shape, [&](TeInputs in, Exprs i) {
      i[axis] = in[1]({i[axis]});
      return in[0](i);
    });
  }

  Term ResizeAxis(const Term& x, const Stretch& s) {
    ABSL_RETURN_IF_ERROR(x.status());
    const int axis = axes_[s.index];
    const Term positions = Positions(s);
    Term y =
        nearest_ ? Pick(x, Indices(Nearest(positions, s), s), axis) : Interpolate(x, positions, s);
    if (!crops_) return y;
    const Term outside = emitter_.Scalar(DType::kF32, extrapolation_).As(x.dtype());
    return Select(AppendAxes(IsInside(positions, s), x.rank() - axis - 1), y, outside);
  }

  NodeContext& c_;
  Emitter& emitter_;
  const bool legacy_;  // Upsample, or Resize before it had a choice of transforms.
  std::vector<int> axes_;
  bool nearest_ = false;
  Filter filter_;
  std::string transform_;
  std::string rounding_;
  std::string policy_;
  bool crops_ = false;
  bool antialias_ = false;
  bool exclude_outside_ = false;
  double extrapolation_ = 0;
};

Term ConvertResize(NodeContext& c) { return Resizer(c).Run(); }

// The position in [0, extent) that GridSample reads for `position`. For zero padding it is any.
Expr PaddedIndex(const Expr& position, const Expr& extent, bool reflect, bool align_corners) {
  if (!reflect) return Clamp(position, 0, extent - 1);
  // The mirrors stand on the outermost elements if corners are aligned, and else just beyond.
  const Expr period = Max(align_corners ? extent * 2 - 2 : extent * 2, 1);
  const Expr phase = FloorMod(position, period);
  return Min(phase, (align_corners ? period : period - 1) - phase);
}

Term ConvertGridSample(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const Term& x = c.input();
  const int spatial = x.rank() - 2;
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, x.rank()));
  ABSL_ASSIGN_OR_RETURN(const std::string mode,
                        c.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}));
  ABSL_ASSIGN_OR_RETURN(const std::string padding,
                        c.Choice("padding_mode", {"zeros", "border", "reflection"}));
  const bool align_corners = c.Flag("align_corners");
  const Filter filter = {.cubic = mode.ends_with("cubic")};
  const Shape points = Dims(c.input(1).shape(), 1, spatial + 1);
  const Term grid = Widen(c.Shaped(1, Join(Join({x.dim(0)}, points), {spatial})));
  const DType real = RealType(x.dtype());

  // The image, then the indices and the weights of the taps along each axis.
  Terms operands = {x.As(real)};
  for (int d = 0; d < spatial; ++d) {
    ABSL_RETURN_IF_ERROR(c.Require(Lt(0, x.dim(d + 2)), "the image must not be empty"));
    const Term unit = At(grid, spatial + 1, spatial - 1 - d) + 1;
    const Term extent = unit.Like(x.dim(d + 2));
    const Term position = align_corners ? unit / 2 * (extent - 1) : (unit * extent - 1) / 2;
    // Keeps the index arithmetic from overflowing.
    const Term bounded = Clamp(position, -INT32_MAX, INT32_MAX);
    const Term center = mode == "nearest" ? Round(bounded) : bounded;
    const Term taps =
        mode == "nearest" ? AppendAxes(center, 1) : Neighbors(c.emitter(), center, filter.radius());
    operands.push_back(taps.As(DType::kI64));
    operands.push_back(filter.Weight(taps - AppendAxes(center, 1)).As(real));
  }

  const auto element = [&](TeInputs in, te::Indices i) {
    std::vector<ir::Axis> taps;
    Exprs source = {i[0], i[1]};
    Expr weight = ir::Constant(real, 1);
    Expr counts = ir::Bool(true);
    for (int d = 0; d < spatial; ++d) {
      taps.push_back(ir::MakeAxis("tap", in[1].shape().back()));
      const Exprs at = Join(Join({i[0]}, Dims(i, 2, x.rank())), {taps.back().var});
      const Expr position = in[2 * d + 1](at);
      source.push_back(PaddedIndex(position, x.dim(d + 2), padding == "reflection", align_corners));
      weight = weight * in[2 * d + 2](at);
      if (padding == "zeros") counts = And(counts, InRange(position, x.dim(d + 2)));
    }
    return te::Sum(Select(counts, in[0](source) * weight, ir::Constant(real, 0)), taps);
  };
  return Compute(operands, Join({x.dim(0), x.dim(1)}, points), element).As(x.dtype());
}

Term ConvertAffineGrid(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_ASSIGN_OR_RETURN(Shape size, c.Sizes(1));
  if (size.size() != 4 && size.size() != 5) return Invalid("the size must have 4 or 5 entries");
  for (Expr& dim : size) {
    ABSL_ASSIGN_OR_RETURN(dim, emitter.Extent(dim, "a size"));
  }
  const int spatial = static_cast<int>(size.size()) - 2;
  const Term matrices = Widen(c.Shaped(0, {size[0], spatial, spatial + 1}));
  const Shape column_shape = Join(Join({size[0]}, Shape(spatial, 1)), {spatial});
  const auto column = [&](int k) { return Reshape(At(matrices, 2, k), column_shape); };

  // Coordinate k runs from -1 to 1 along the k-th axis from the last.
  Term grid = column(spatial);
  for (int k = 0; k < spatial; ++k) {
    const Expr& extent = size[size.size() - 1 - k];
    const Term i = emitter.Iota(extent).As(Widened(c.input().dtype()));
    const Term unit =
        c.Flag("align_corners") ? i * 2 / i.Like(Max(extent - 1, 1)) : (i * 2 + 1) / i.Like(extent);
    grid = grid + AppendAxes(unit - 1, k + 1) * column(k);
  }
  return grid.As(c.input().dtype());
}

Schema GridSampleSchema() {
  return MakeSchema({Reals("X"), Reals("Grid")}, 1,
                    {{"align_corners", kNo},
                     {"mode", std::string("bilinear")},
                     {"padding_mode", std::string("zeros")}});
}

constexpr Converter kConverters[] = {
    {"AffineGrid", ConvertAffineGrid},
    {"GridSample", ConvertGridSample},
    {"Resize", ConvertResize},
    {"Upsample", ConvertResize},
    {"com.microsoft.GridSample", ConvertGridSample, GridSampleSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
