// Convolutions and pools, forward and backward.

#include <algorithm>

#include "frontends/aten/converter.h"
#include "frontends/common/convolution.h"
#include "frontends/common/pooling.h"

namespace heddle::frontend::aten {
namespace {

// A list may have one entry for all of the axes.
Ints PerAxis(const NodeContext& c, std::string_view name, int rank, int64_t least) {
  Ints list = c.IntList(name);
  if (list.size() == 1) list.resize(rank, list[0]);
  if (std::ssize(list) != rank || std::ranges::min(list) < least) {
    throw FailedTerm{Invalid("\"", name, "\" needs ", rank, " entries of ", least, " or more")};
  }
  return list;
}

Window ReadWindow(const NodeContext& c, Shape size) {
  const int rank = static_cast<int>(size.size());
  const Ints padding = PerAxis(c, "padding", rank, 0);
  return {.size = std::move(size),
          .strides = PerAxis(c, c.Sizes("stride").empty() ? "kernel_size" : "stride", rank, 1),
          .dilations = c.Has("dilation") ? PerAxis(c, "dilation", rank, 1) : Ints(rank, 1),
          .before = {padding.begin(), padding.end()},
          .after = {padding.begin(), padding.end()}};
}

// A convolution between a fine image, over which its window slides, and a coarse one. A transposed
// convolution goes from coarse to fine. Each map between the three tensors is one of the gradients
// of another.
class Filter {
 public:
  explicit Filter(const NodeContext& c)
      : weights_(c.input("weight", 3)),
        window_(ReadWindow(c, SpatialDims(weights_))),
        groups_(std::max<int64_t>(c.Int("groups"), 1)) {}

  Term Image(const Term& x) const {
    return x.rank() == weights_.rank() ? x : Invalid("the image and the weights differ in rank");
  }

  Term Coarse(const Term& fine) const { return Convolution(fine, weights_, window_, groups_); }

  Term Fine(const Term& coarse, const Shape& image) const {
    if (window_.strides == Ints(window_.rank(), 1)) {
      if (const std::optional<Term> fine = ByMirroring(coarse, image)) return *fine;
    }
    return TransposedConvolution(Widen(coarse), Widen(weights_), window_, groups_, image);
  }

  Term Weights(const Term& fine, const Term& coarse) const {
    const Expr filters = Max(FloorDiv(weights_.dim(0), groups_), 1);
    const auto element = [&](TeInputs in, te::Indices i) {
      std::vector<ir::Axis> axes = {ir::MakeAxis("n", coarse.dim(0))};
      Exprs place = {axes[0].var, i[0]};
      Exprs pixel = {axes[0].var, FloorDiv(i[0], filters) * weights_.dim(1) + i[1]};
      Expr inside = ir::Bool(true);
      for (int d = 0; d < window_.rank(); ++d) {
        place.push_back(axes.emplace_back(ir::MakeAxis("p", coarse.dim(d + 2))).var);
        pixel.push_back(place.back() * window_.strides[d] + i[d + 2] * window_.dilations[d] -
                        window_.before[d]);
        inside = And(inside, InRange(pixel.back(), fine.dim(d + 2)));
      }
      return te::Sum(If(inside, in[0](pixel), ir::Constant(in[0].dtype(), 0)) * in[1](place), axes);
    };
    return Compute({Widen(fine), Widen(coarse)}, weights_.shape(), element);
  }

 private:
  // Without strides, the way back is a plain convolution by the mirrored weights.
  std::optional<Term> ByMirroring(const Term& coarse, const Shape& image) const {
    Window window = window_;
    for (int d = 0; d < window.rank(); ++d) {
      window.before[d] = ir::Simplify(window.span(d) - 1 - window_.before[d]);
      window.after[d] = ir::Simplify(image[d] - coarse.dim(d + 2) + window_.before[d]);
      if (!ir::CanProve(And(Le(0, window.before[d]), Le(0, window.after[d])))) return std::nullopt;
    }
    const Expr filters = FloorDiv(weights_.dim(0), groups_);
    const Term grouped = Reshape(weights_, Join({groups_, filters, weights_.dim(1)}, window.size));
    Term mirrored =
        Reshape(MoveAxis(grouped, 2, 1), Join({weights_.dim(1) * groups_, filters}, window.size));
    for (int d = 0; d < window.rank(); ++d) mirrored = Reverse(mirrored, d + 2);
    return Convolution(coarse, mirrored, window, groups_);
  }

  Term weights_;
  Window window_;
  int64_t groups_;
};

Term Convolve(const NodeContext& c) {
  const Filter filter(c);
  const Term x = filter.Image(c.input("input"));
  if (std::ssize(c.shape()) != x.rank()) return Invalid("the result must have the image's rank");
  Term y = c.Flag("transposed") ? filter.Fine(x, Dims(c.shape(), 2, x.rank())) : filter.Coarse(x);
  if (!c.Has("bias")) return y;
  return Widen(y) + AppendAxes(c.Promoted("bias"), x.rank() - 2);
}

Outputs ConvolveBackward(const NodeContext& c) {
  const Filter filter(c);
  const Term x = filter.Image(c.input("input"));
  const Term head = filter.Image(c.input("grad_output"));
  Ints all_but_channels = AxisRange(0, x.rank());
  all_but_channels.erase(all_but_channels.begin() + 1);
  const Term bias = Reduce(head, "add", all_but_channels);
  if (!c.Flag("transposed")) {
    return Terms{filter.Fine(head, SpatialDims(x)), filter.Weights(x, head), bias};
  }
  // Output padding may have made room for more windows.
  Term image = filter.Coarse(head);
  for (int d = 2; d < x.rank(); ++d) image = Slice(image, d, 0, x.dim(d));
  return Terms{image, filter.Weights(head, x), bias};
}

// A pool's image need not have a batch axis.
Term Batched(const NodeContext& c, std::string_view name, int rank) {
  const Term& x = c.input(name, rank + 1);
  if (x.rank() > rank + 2) return Invalid("the image has too many axes");
  return x.rank() == rank + 1 ? InsertAxis(x, 0) : x;
}

Pooling ReadPooling(const NodeContext& c, const Term& x) {
  const Ints size = PerAxis(c, "kernel_size", x.rank() - 2, 1);
  return PoolingOf(x, ReadWindow(c, {size.begin(), size.end()}), c.Flag("ceil_mode"));
}

// The indices are positions within one channel.
template <int Rank>
Outputs MaxPool(const NodeContext& c) {
  const Term x = Batched(c, "self", Rank);
  const Pooling pooling = ReadPooling(c, x);
  const Term y = Pool(x, "max", pooling);
  if (!c.wants(1)) return Terms{y};
  const Term positions = MaximumPositions(x, y, pooling.window, /*column_major=*/false);
  return Terms{y, Binary(ops::kRem, positions, positions.Like(Product(SpatialDims(x))))};
}

template <int Rank>
Term MaxPoolBackward(const NodeContext& c) {
  const Term x = Batched(c, "self", Rank);
  const Term indices = Batched(c, "indices", Rank).As(DType::kI64);
  const Term keys = Compute({indices}, indices.shape(), [&](TeInputs in, te::Indices i) {
    return (i[0] * x.dim(1) + i[1]) * Product(SpatialDims(x)) + in[0](i);
  });
  const Term head = c.Promoted("grad_output");
  return ScatterSlices(c.emitter().Zeros(head.dtype(), x.shape()), x.rank(), keys, head, "add");
}

Term Averaged(const NodeContext& c, const Term& sums, const Term& x, const Pooling& pooling) {
  if (c.Has("divisor_override")) return sums / c.Operand("divisor_override", sums.dtype());
  return sums / AverageDivisor(pooling, x, sums, c.Flag("count_include_pad"));
}

template <int Rank>
Term AveragePool(const NodeContext& c) {
  const Term x = Batched(c, "self", Rank);
  const Pooling pooling = ReadPooling(c, x);
  return Averaged(c, Pool(Widen(x), "add", pooling), x, pooling);
}

template <int Rank>
Term AveragePoolBackward(const NodeContext& c) {
  const Term x = Batched(c, "self", Rank);
  const Pooling pooling = ReadPooling(c, x);
  const Term shares = Averaged(c, Widen(Batched(c, "grad_output", Rank)), x, pooling);
  const Expr taps = Product(pooling.window.size);
  const Expr places = Product(SpatialDims(shares));
  const Term windows = BroadcastTo(Reshape(shares, {x.dim(0), x.dim(1), 1, places}),
                                   {x.dim(0), x.dim(1), taps, places});
  return Fold(Reshape(windows, {x.dim(0), x.dim(1) * taps, places}), pooling.window,
              SpatialDims(x));
}

constexpr Converter kConverters[] = {
    {"avg_pool2d", AveragePool<2>},
    {"avg_pool2d_backward", AveragePoolBackward<2>},
    {"avg_pool3d", AveragePool<3>},
    {"avg_pool3d_backward", AveragePoolBackward<3>},
    {"convolution", Convolve},
    {"convolution_backward", ConvolveBackward},
    {"max_pool2d_with_indices", MaxPool<2>},
    {"max_pool2d_with_indices_backward", MaxPoolBackward<2>},
    {"max_pool3d_with_indices", MaxPool<3>},
    {"max_pool3d_with_indices_backward", MaxPoolBackward<3>},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
