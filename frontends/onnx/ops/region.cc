// Pools over regions of interest, which divide a box of an image into a grid of cells.

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

// The index of each region's image, checked.
Term Images(NodeContext& c, const Term& indices) {
  const Expr& count = c.input().dim(0);
  return Compute({indices.As(DType::kI64)}, {c.input(1).dim(0)}, [&](TeInputs in, te::Indices i) {
    return If(InRange(in[0](i), count), in[0](i),
              ir::Fail(DType::kI64, "a region's batch index is out of range"));
  });
}

// The greatest of some counts, as an extent that a reduction over any of them fits.
absl::StatusOr<Expr> Most(const Term& counts) {
  ABSL_RETURN_IF_ERROR(counts.status());
  ABSL_ASSIGN_OR_RETURN(
      const Expr most,
      counts.emitter().ReadScalar(Max(Reduce(counts, "max", AxisRange(0, counts.rank())), 0)));
  return Max(most, 0);
}

// Where RoiAlign samples along one axis of the image. Each sample has two taps.
struct Samples {
  Term count;    // [regions], in each cell.
  Term indices;  // [regions, cells, most samples, 2]
  Term weights;  // The same.
};

absl::StatusOr<Samples> PlaceSamples(NodeContext& c, const Term& start, const Term& length,
                                     int64_t cells, const Expr& extent) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(StatusOf({start, length}));
  ABSL_RETURN_IF_ERROR(c.Require(Lt(0, extent), "the image must not be empty"));
  const DType real = start.dtype();
  const int64_t ratio = c.Int("sampling_ratio");
  const Term cell = length / static_cast<double>(cells);
  const Term count = ratio > 0 ? BroadcastTo(emitter.Size(ratio), start.shape())
                               : Max(Ceil(cell).As(DType::kI32), 0).As(DType::kI64);
  ABSL_ASSIGN_OR_RETURN(const Expr most, ratio > 0 ? Expr(ratio) : Most(count));

  const Term corner =
      AppendAxes(start, 2) + AppendAxes(emitter.Iota(cells).As(real), 1) * AppendAxes(cell, 2);
  const Term position = corner + (emitter.Iota(most).As(real) + 0.5) * AppendAxes(cell, 2) /
                                     AppendAxes(Max(count, 1).As(real), 2);
  const Term inside = And(Le(-1, position), Le(position, start.Like(extent)));
  const Term clamped = AppendAxes(Select(inside, Clamp(position, 0, start.Like(extent - 1)), 0), 1);
  const Term taps = Floor(clamped) + emitter.Iota(2).As(real);
  return Samples{count, Min(taps.As(DType::kI64), emitter.Size(extent - 1)),
                 Select(AppendAxes(inside, 1), 1 - Abs(taps - clamped), 0)};
}

Term ConvertRoiAlign(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"avg", "max"}));
  ABSL_ASSIGN_OR_RETURN(const std::string transform, c.Choice("coordinate_transformation_mode",
                                                              {"output_half_pixel", "half_pixel"}));
  const bool centered = transform == "half_pixel";
  Ints cells(2);
  ABSL_ASSIGN_OR_RETURN(cells[0], c.Count("output_height"));
  ABSL_ASSIGN_OR_RETURN(cells[1], c.Count("output_width"));
  const Expr& regions = c.input(1).dim(0);
  const Term boxes =
      Widen(c.Shaped(1, {regions, 4})) * c.Float("spatial_scale") - (centered ? 0.5 : 0);

  Terms operands = {Widen(x), Images(c, c.Shaped(2, {regions}))};
  Terms counts;
  for (int d = 0; d < 2; ++d) {
    const Term start = At(boxes, 1, 1 - d);
    const Term length = At(boxes, 1, 3 - d) - start;
    ABSL_ASSIGN_OR_RETURN(
        const Samples samples,
        PlaceSamples(c, start, centered ? length : Max(length, 1), cells[d], x.dim(d + 2)));
    operands.insert(operands.end(), {samples.count, samples.indices, samples.weights});
    counts.push_back(samples.count);
  }
  const auto element = [&](TeInputs in, te::Indices i) {
    std::vector<ir::Axis> axes;
    Exprs source = {in[1]({i[0]}), i[1]};
    Expr weight = ir::Constant(in[0].dtype(), 1);
    Expr exists = ir::Bool(true);
    for (int d = 0; d < 2; ++d) {
      const te::Tensor& indices = in[3 * d + 3];
      const ir::Axis sample = ir::MakeAxis("sample", indices.shape()[2]);
      const ir::Axis tap = ir::MakeAxis("tap", 2);
      axes.insert(axes.end(), {sample, tap});
      const Exprs at = {i[0], i[d + 2], sample.var, tap.var};
      source.push_back(indices(at));
      weight = weight * in[3 * d + 4](at);
      exists = And(exists, Lt(sample.var, in[3 * d + 2]({i[0]})));
    }
    // The standard takes the maximum of the weighted taps, and not of the samples.
    return te::Reduce(mode == "avg" ? ir::ExprKind::kAdd : ir::ExprKind::kMax,
                      weight * in[0](source), axes, exists);
  };
  const Term y = Compute(operands, {regions, x.dim(1), cells[0], cells[1]}, element);
  const Term count = AppendAxes(counts[0] * counts[1], 3).As(Widened(x.dtype()));
  return (mode == "avg" ? y / Max(count, 1) : Select(Lt(0, count), y, 0)).As(x.dtype());
}

Term ConvertMaxRoiPool(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  const Term& x = c.input();
  const DType real = Widened(x.dtype());
  ABSL_ASSIGN_OR_RETURN(const Ints cells, ReadWindowList(c, "pooled_shape", 2, 1));
  const Expr& regions = c.input(1).dim(0);
  const Term rois = Widen(c.Shaped(1, {regions, 5}));
  const Term scaled = rois * c.Float("spatial_scale");
  const Term boxes = Select(Lt(scaled, 0), Ceil(scaled - 0.5), Floor(scaled + 0.5));

  // Along each axis, every cell's first pixel and its number of pixels.
  Terms operands = {Widen(x), Images(c, At(rois, 1, 0))};
  Shape most;
  for (int d = 0; d < 2; ++d) {
    const Term start = Slice(boxes, 1, 2 - d, 1);
    const Term length = Max(Slice(boxes, 1, 4 - d, 1) - start + 1, 1);
    const Term edges = emitter.Iota(cells[d] + 1).As(real) * (length / length.Like(cells[d]));
    const auto pixel = [&](const Term& offset) {
      return Clamp((start + offset).As(DType::kI64), 0, emitter.Size(x.dim(d + 2)));
    };
    const Term first = pixel(Floor(Slice(edges, 1, 0, cells[d])));
    const Term count = pixel(Ceil(Slice(edges, 1, 1, cells[d]))) - first;
    operands.insert(operands.end(), {first, count});
    ABSL_ASSIGN_OR_RETURN(most.emplace_back(), Most(count));
  }
  const auto element = [&](TeInputs in, te::Indices i) {
    std::vector<ir::Axis> axes;
    Exprs source = {in[1]({i[0]}), i[1]};
    Expr exists = ir::Bool(true);
    for (int d = 0; d < 2; ++d) {
      axes.push_back(ir::MakeAxis("k", most[d]));
      source.push_back(in[2 * d + 2]({i[0], i[d + 2]}) + axes[d].var);
      exists = And(exists, Lt(axes[d].var, in[2 * d + 3]({i[0], i[d + 2]})));
    }
    return te::Reduce(ir::ExprKind::kMax, If(exists, in[0](source), ir::Lowest(real)), axes);
  };
  const Term y = Compute(operands, {regions, x.dim(1), cells[0], cells[1]}, element);
  const Term filled = And(Reshape(Lt(0, operands[3]), {regions, 1, cells[0], 1}),
                          Reshape(Lt(0, operands[5]), {regions, 1, 1, cells[1]}));
  return Select(filled, y, 0).As(x.dtype());
}

// TensorFlow's op: a box is (top, left, bottom, right) from 0 to 1, and its corners are sampled.
Term ConvertCropAndResize(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"bilinear", "nearest"}));
  ABSL_ASSIGN_OR_RETURN(Shape size, emitter.Read(c.Shaped(3, {2})));
  const Expr& regions = c.input(1).dim(0);
  const Term boxes = c.Shaped(1, {regions, 4});

  // Along each axis, the taps of every sample and their weights.
  Terms operands = {x, Images(c, c.Shaped(2, {regions}))};
  Terms inside;
  for (int d = 0; d < 2; ++d) {
    ABSL_ASSIGN_OR_RETURN(size[d], emitter.Extent(size[d], "the size of a crop"));
    ABSL_RETURN_IF_ERROR(c.Require(Lt(0, x.dim(d + 2)), "the image must not be empty"));
    const Term last = x.Like(x.dim(d + 2) - 1);
    const Term start = Slice(boxes, 1, d, 1);
    const Term end = Slice(boxes, 1, d + 2, 1);
    const Term steps = x.Like(size[d] - 1);
    const Term index = emitter.Iota(size[d]).As(x.dtype());
    // The last sample is the corner itself, which rounding might otherwise push outside the image.
    const Term along =
        Select(Eq(index, steps), end * last, start * last + index * ((end - start) * last / steps));
    const Term position = Select(Eq(steps, 0), (start + end) * 0.5 * last, along);
    inside.push_back(And(Le(0, position), Le(position, last)));
    const Term center =
        AppendAxes(Select(inside[d], mode == "nearest" ? Floor(position + 0.5) : position, 0), 1);
    const Term taps = Floor(center) + emitter.Iota(mode == "nearest" ? 1 : 2).As(x.dtype());
    operands.insert(operands.end(), {Min(taps, last).As(DType::kI64), 1 - Abs(taps - center)});
  }
  const Term y =
      Compute(operands, {regions, x.dim(1), size[0], size[1]}, [&](TeInputs in, te::Indices i) {
        const ir::Axis row = ir::MakeAxis("row", in[2].shape()[2]);
        const ir::Axis column = ir::MakeAxis("column", in[4].shape()[2]);
        const Exprs down = {i[0], i[2], row.var};
        const Exprs across = {i[0], i[3], column.var};
        return te::Sum(
            in[0]({in[1]({i[0]}), i[1], in[2](down), in[4](across)}) * in[3](down) * in[5](across),
            {row, column});
      });
  return Select(And(Reshape(inside[0], {regions, 1, size[0], 1}),
                    Reshape(inside[1], {regions, 1, 1, size[1]})),
                y, c.Float("extrapolation_value"));
}

Schema CropAndResizeSchema() {
  return MakeSchema(
      {Singles("X"), Singles("rois"), Integers("batch_indices"), Integers("crop_size")}, 1,
      {{"extrapolation_value", 0.0}, {"mode", std::string("bilinear")}});
}

constexpr Converter kConverters[] = {
    {"MaxRoiPool", ConvertMaxRoiPool},
    {"RoiAlign", ConvertRoiAlign},
    {"com.microsoft.CropAndResize", ConvertCropAndResize, CropAndResizeSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
