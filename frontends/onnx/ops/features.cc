// The transforms of ai.onnx.ml, which prepare a row of features for each sample.

#include <cmath>

#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/classical.h"

namespace heddle::frontend::onnx_import {
namespace {

Term ConvertScaler(NodeContext& c) {
  const DType real = c.input().dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  const Term offset = Vector(c, real, c.Get("offset", Floats{0}));
  const Term scale = Vector(c, real, c.Get("scale", Floats{1}));
  return ((c.input().As(real) - offset) * scale).As(DType::kF32);
}

Term ConvertNormalizer(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const std::string kind, c.Choice("norm", {"MAX", "L1", "L2"}));
  const Term x = Features(c).As(DType::kF32);
  const Term norm = kind == "MAX"  ? Reduce(x, "max", {1})
                    : kind == "L1" ? Reduce(Abs(x), "add", {1})
                                   : Sqrt(Reduce(x * x, "add", {1}));
  return Reshape(Select(Eq(norm, 0), x, x / norm), c.input().shape());
}

Term ConvertImputer(NodeContext& c) {
  const Term& x = c.input();
  const double real = c.Float("replaced_value_float");
  const int64_t integer = c.Int("replaced_value_int64");
  const Floats reals = c.Get<Floats>("imputed_value_floats");
  const Ints integers = c.Get<Ints>("imputed_value_int64s");
  const Term fill =
      IsFloat(x.dtype()) ? Vector(c, x.dtype(), reals) : Vector(c, integers).As(x.dtype());
  if (fill.dim(0) == 0) return Invalid(c.Describe(0), ", but it imputes no values of that kind");
  if (!IsFloat(x.dtype())) return Select(Eq(x, x.Like(integer)), fill, x);
  return Select(std::isnan(real) ? Not(Eq(x, x)) : Eq(x, real), fill, x);
}

// Each input is cut or padded with zeros to its stated width.
Term ConvertFeatureVectorizer(NodeContext& c) {
  const Ints widths = c.Get<Ints>("inputdimensions");
  if (std::ssize(widths) != c.input_count()) return Invalid("it needs a width for each input");
  Terms parts;
  for (int i = 0; i < c.input_count(); ++i) {
    const Term x = c.input(i).rank() < 2 ? InsertAxis(c.input(i), 0) : c.input(i);
    const Term rows = Reshape(x, {x.dim(0), Product(Dims(x.shape(), 1, x.rank()))}).As(DType::kF32);
    const Exprs after = {0, ir::Simplify(widths[i] - rows.dim(1))};
    parts.push_back(
        Apply(ops::kPad, {rows, rows.Like(0)}, {{"before", Exprs{0, 0}}, {"after", after}}));
  }
  return Concat(parts, 1);
}

constexpr Converter kConverters[] = {
    {"ai.onnx.ml.FeatureVectorizer", ConvertFeatureVectorizer},
    {"ai.onnx.ml.Imputer", ConvertImputer},
    {"ai.onnx.ml.Normalizer", ConvertNormalizer},
    {"ai.onnx.ml.Scaler", ConvertScaler},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::onnx_import
