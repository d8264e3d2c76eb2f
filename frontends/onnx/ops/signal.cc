// Fourier transforms, and the mel scale. A tensor of signals has a last axis for the real part and,
// unless the signals are real, the imaginary part.

#include <cmath>
#include <numbers>

#include "frontends/common/axes.h"
#include "frontends/common/host_call.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// Up to this length a matrix product is about as fast as an FFT, and it runs on every target and
// has a gradient.
constexpr int64_t kLongestProduct = 512;

// Crops an axis at its end, or pads it there with zeros.
Term Fit(const Term& x, int axis, const Expr& extent) {
  if (!x.ok() || x.dim(axis) == extent) return x;
  Exprs after(x.rank(), 0);
  after[axis] = ir::Simplify(extent - x.dim(axis));
  Shape shape = x.shape();
  shape[axis] = extent;
  return Reshape(Apply(ops::kPad, {x, x.emitter().Scalar(x.dtype(), 0)},
                       {{"before", Exprs(x.rank(), 0)}, {"after", after}}),
                 shape);
}

// Maps `length` samples of `parts` numbers each to `bins` complex frequencies.
Term FourierMatrix(Emitter& emitter, DType dtype, int64_t length, int64_t parts, int64_t bins) {
  ABSL_ASSIGN_OR_RETURN(const Tensor matrix, emitter.Allocate(dtype, {length * parts, bins * 2}));
  Floats cosines;
  Floats sines;
  for (int64_t k = 0; k < length; ++k) {
    const double angle =
        2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
    cosines.push_back(std::cos(angle));
    sines.push_back(std::sin(angle));
  }
  int64_t next = 0;
  for (int64_t row = 0; row < length * parts; ++row) {
    const bool imaginary = row % parts == 1;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const int64_t k = row / parts * bin % length;
      StoreFloat(dtype, matrix.data(), next++, imaginary ? sines[k] : cosines[k]);
      StoreFloat(dtype, matrix.data(), next++, imaginary ? cosines[k] : -sines[k]);
    }
  }
  return emitter.Constant(matrix);
}

// Transforms x[count, length, parts], and keeps the first `bins` frequencies.
Term Transform(const Term& x, const Expr& bins) {
  ABSL_RETURN_IF_ERROR(x.status());
  Emitter& emitter = x.emitter();
  const auto sizes = AsConstants({x.dim(1), x.dim(2), ir::Simplify(bins)});
  if (sizes && sizes->front() <= kLongestProduct) {
    const Term matrix = FourierMatrix(emitter, x.dtype(), (*sizes)[0], (*sizes)[1], (*sizes)[2]);
    const Term rows = Reshape(x, {x.dim(0), x.dim(1) * x.dim(2)});
    return Reshape(Matmul(rows, matrix), {x.dim(0), bins, 2});
  }
  const ir::Type type = {x.dtype(), {x.dim(0), x.dim(1), 2}};
  ABSL_ASSIGN_OR_RETURN(const Terms spectra, HostCall(emitter, "fft", {Fit(x, 2, 2)}, {type}));
  return Slice(spectra[0], 1, 0, bins);
}

// Exchanging the real and imaginary parts, before and after, reverses the transform.
Term InverseTransform(const Term& x, const Expr& length) {
  const Term y = Reverse(Transform(Reverse(Fit(x, 2, 2), 2), length), 2);
  return y / y.Like(length);
}

// The whole spectrum of a real signal, from its first half.
Term Mirror(const Term& half, const Expr& length) {
  ABSL_RETURN_IF_ERROR(half.status());
  const Term x = Fit(Fit(half, 1, ir::Simplify(FloorDiv(length, 2) + 1)), 2, 2);
  return Compute({x}, {half.dim(0), length, 2}, [&](TeInputs in, te::Indices i) {
    const Expr value = in[0]({i[0], Min(i[1], length - i[1]), i[2]});
    return Select(And(Lt(length - i[1], i[1]), Eq(i[2], 1)), -value, value);
  });
}

absl::Status RequireSignals(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  return c.Require(InRange(c.input().shape().back() - 1, 2),
                   absl::StrCat(c.Describe(0), ", but its last dimension must be 1 or 2"));
}

absl::StatusOr<Expr> Positive(NodeContext& c, const absl::StatusOr<Expr>& size,
                              std::string_view what) {
  ABSL_RETURN_IF_ERROR(size.status());
  ABSL_RETURN_IF_ERROR(c.Require(Lt(0, *size), absl::StrCat(what, " must be positive")));
  return ir::Simplify(Max(*size, 1));
}

Term ConvertDft(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(RequireSignals(c));
  const Term& x = c.input();
  const int last = x.rank() - 1;
  const bool inverse = c.Flag("inverse");
  const bool onesided = c.Flag("onesided");
  ABSL_ASSIGN_OR_RETURN(const Expr given,
                        c.has_input(2) ? emitter.ReadScalar(c.input(2)) : Expr(c.Int("axis", -2)));
  ABSL_ASSIGN_OR_RETURN(const Exprs axis, NormalizeAxes(c.emitter(), {given}, x.rank()));
  ABSL_RETURN_IF_ERROR(c.Require(Lt(axis[0], last), "the axis must not be the last"));
  const Expr samples = Pick(x.shape(), axis[0]);
  const Expr natural = inverse && onesided ? (samples - 1) * 2 : samples;
  ABSL_ASSIGN_OR_RETURN(
      const Expr length,
      Positive(c, c.has_input(1) ? emitter.ReadScalar(c.input(1)) : natural, "the length"));

  // The axis may be known only at run time, so those on each side of it become one.
  Expr outer = 1;
  Expr inner = 1;
  for (int d = 0; d < last; ++d) {
    outer = outer * Select(Lt(d, axis[0]), x.dim(d), 1);
    inner = inner * Select(Lt(axis[0], d), x.dim(d), 1);
  }
  const Term signals =
      Reshape(MoveAxis(Reshape(Widen(x), {outer, samples, inner, x.dim(last)}), 1, 2),
              {outer * inner, samples, x.dim(last)});
  const Term y =
      !inverse   ? Transform(Fit(signals, 1, length), onesided ? FloorDiv(length, 2) + 1 : length)
      : onesided ? Slice(InverseTransform(Mirror(signals, length), length), 2, 0, 1)
                 : InverseTransform(Fit(signals, 1, length), length);
  ABSL_RETURN_IF_ERROR(y.status());
  const Shape shape = Join(Replace(Dims(x.shape(), 0, last), axis, {y.dim(1)}), {y.dim(2)});
  return Reshape(MoveAxis(Reshape(y, {outer, inner, y.dim(1), y.dim(2)}), 2, 1), shape)
      .As(x.dtype());
}

Term ConvertStft(NodeContext& c) {
  Emitter& emitter = c.emitter();
  // PyTorch's exporter leaves the last axis off a real signal.
  const Term x = c.input().rank() == 2 ? AppendAxes(c.input(), 1) : c.input();
  if (c.input().rank() != 2) {
    ABSL_RETURN_IF_ERROR(c.RequireRank(0, 3));
    ABSL_RETURN_IF_ERROR(RequireSignals(c));
  }
  ABSL_RETURN_IF_ERROR(x.status());
  ABSL_ASSIGN_OR_RETURN(const Expr step, Positive(c, emitter.ReadScalar(c.input(1)), "the step"));
  const Expr natural = c.has_input(2) ? c.input(2).type().size() : x.dim(1);
  ABSL_ASSIGN_OR_RETURN(
      const Expr length,
      Positive(c, c.has_input(3) ? emitter.ReadScalar(c.input(3)) : natural, "a frame's length"));
  ABSL_RETURN_IF_ERROR(c.Require(Le(length, x.dim(1)), "the signal is shorter than a frame"));

  const Expr count = FloorDiv(Max(x.dim(1) - length, 0), step) + 1;
  Term frames =
      Compute({Widen(x)}, {x.dim(0), count, length, x.dim(2)},
              [&](TeInputs in, te::Indices i) { return in[0]({i[0], i[1] * step + i[2], i[3]}); });
  if (c.has_input(2)) frames = frames * AppendAxes(Widen(c.Shaped(2, {length})), 1);
  const Expr bins = c.Flag("onesided") ? FloorDiv(length, 2) + 1 : length;
  const Term spectra = Transform(Reshape(frames, {x.dim(0) * count, length, x.dim(2)}), bins);
  return Reshape(spectra, {x.dim(0), count, bins, 2}).As(x.dtype());
}

// Triangular filters, whose corners are evenly spaced in mels and then rounded down to frequencies
// of the transform.
Term ConvertMelWeightMatrix(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("output_datatype", DType::kF32));
  ABSL_ASSIGN_OR_RETURN(Expr filters, emitter.ReadScalar(c.input(0)));
  ABSL_ASSIGN_OR_RETURN(filters, emitter.Extent(filters, "the number of filters"));
  ABSL_ASSIGN_OR_RETURN(const Expr length,
                        Positive(c, emitter.ReadScalar(c.input(1)), "the transform's length"));
  const auto real = [&](int input) { return AsScalar(c.input(input)).As(DType::kF64); };
  const auto count = [&](const Expr& extent) { return emitter.Iota(extent).As(DType::kF64); };
  const auto mels = [](const Term& hertz) { return Log(hertz / 700 + 1) / std::log(10.0) * 2595; };

  const Term low = mels(real(3));
  const Term step = (mels(real(4)) - low) / low.Like(filters + 2);
  const Term hertz = (Pow(10, (count(filters + 2) * step + low) / 2595) - 1) * 700;
  const Term corners = Floor(hertz * low.Like(length + 1) / real(2));
  const Term left = Slice(corners, 0, 0, filters);
  const Term peak = Slice(corners, 0, 1, filters);
  const Term right = Slice(corners, 0, 2, filters);
  const Term bin = AppendAxes(count(FloorDiv(length, 2) + 1), 1);
  const Term slope =
      Select(Lt(bin, peak), (bin - left) / (peak - left), (right - bin) / (right - peak));
  return Select(Eq(bin, peak), 1, Max(slope, 0)).As(dtype);
}

constexpr Converter kConverters[] = {
    {"DFT", ConvertDft},
    {"MelWeightMatrix", ConvertMelWeightMatrix},
    {"STFT", ConvertStft},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
