// Matrix products, determinants and inverses.

#include "frontends/common/host_call.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/activation.h"

namespace heddle::frontend::onnx_import {
namespace {

// Catches the commonest mistake here, where the operands' names are known.
absl::Status CheckInnerDimensions(const NodeContext& c) {
  const Term& a = c.input(0);
  const Term& b = c.input(1);
  if (a.rank() == 0 || b.rank() == 0) return absl::OkStatus();
  const Expr& inner = a.dim(a.rank() - 1);
  if (!CanProve(Ne(inner, b.dim(std::max(b.rank() - 2, 0))))) return absl::OkStatus();
  return Invalid("the inner dimensions differ. ", c.Describe(0), " and needs ", ToString(inner),
                 " rows on the right, but ", c.Describe(1),
                 inner == b.dim(b.rank() - 1) ? ". It may need transposing before this node" : "");
}

Term ConvertMatMul(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(CheckInnerDimensions(c));
  return MatrixProduct(c.input(0), c.input(1));
}

Term Scale(const Term& x, double factor) {
  if (factor == 1 || !x.ok()) return x;
  return IsFloat(x.dtype()) ? x * factor : (x.As(DType::kF64) * factor).As(x.dtype());
}

Term ConvertGemm(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  c.Ignore("broadcast");  // It only permits C to be smaller than the product.
  const Term a = c.Flag("transA") ? Transpose(c.input(0), {1, 0}) : c.input(0);
  const Term b = c.Flag("transB") ? Transpose(c.input(1), {1, 0}) : c.input(1);
  Term product = Scale(Matmul(a, b), c.Float("alpha"));
  // As in BLAS, a zero beta means that C is not read, even if it holds NaN.
  if (c.Float("beta") == 0 || !c.has_input(2)) return product;
  if (c.input(2).rank() > 2) return Invalid(c.Describe(2), ", but must have rank 2 or less");
  return product + Scale(c.input(2), c.Float("beta"));
}

Term ConvertFusedGemm(NodeContext& c) {
  const auto parameter = [&](std::string_view name) {
    return c.Float(absl::StrCat("activation_", name));
  };
  return Activate(c.Get<std::string>("activation"), ConvertGemm(c), parameter);
}

Term ConvertFusedMatMul(NodeContext& c) {
  const auto operand = [&](int input, const std::string& letter) {
    const bool rows_first = c.Flag("transBatch" + letter);
    const bool transposed = c.Flag("trans" + letter);
    Term x = c.input(input);
    const int rank = x.rank();
    if (rank >= 2 && rows_first) x = MoveAxis(x, 0, rank - 2);
    return rank >= 2 && transposed ? MoveAxis(x, rank - 1, rank - 2) : x;
  };
  const Term a = operand(0, "A");
  const Term b = operand(1, "B");
  return Scale(MatrixProduct(a, b), c.Float("alpha"));
}

// Applies a host function to each square matrix. It gives the last `rank` axes of one.
Term MapMatrices(NodeContext& c, std::string function, int rank) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  const Shape batch = Dims(x.shape(), 0, x.rank() - 2);
  const Expr count = ir::Simplify(Product(batch));
  const Expr& n = x.shape().back();
  const Term matrices = Reshape(c.Shaped(0, Join(batch, {n, n})), {count, n, n}).As(DType::kF64);
  const Shape result(rank, n);
  ABSL_ASSIGN_OR_RETURN(const Terms y, HostCall(c.emitter(), std::move(function), {matrices},
                                                {{DType::kF64, Join({count}, result)}}));
  return Reshape(y[0], Join(batch, result)).As(x.dtype());
}

Schema FusedGemmSchema() {
  return MakeSchema({Reals("A"), Reals("B"), Reals("C?")}, 1,
                    {{"activation", std::string()},
                     {"activation_alpha", 0.0},
                     {"activation_beta", 0.0},
                     {"activation_gamma", 0.0},
                     {"alpha", 1.0},
                     {"beta", 1.0},
                     {"transA", kNo},
                     {"transB", kNo}});
}

Schema FusedMatMulSchema() {
  return MakeSchema({Reals("A"), Reals("B")}, 1,
                    {{"alpha", 1.0},
                     {"transA", kNo},
                     {"transB", kNo},
                     {"transBatchA", kNo},
                     {"transBatchB", kNo}});
}

Schema InverseSchema() { return MakeSchema({Reals("X")}, 1); }

Schema MatMulInteger16Schema() {
  const std::set<DType> halves = {DType::kI16, DType::kU16};
  return MakeSchema({Typed("A", halves), Typed("B", halves)}, 1);
}

constexpr Converter kConverters[] = {
    {"Det", [](NodeContext& c) { return MapMatrices(c, "determinant", 0); }},
    {"Gemm", ConvertGemm},
    {"MatMul", ConvertMatMul},
    {"com.microsoft.FusedGemm", ConvertFusedGemm, FusedGemmSchema},
    {"com.microsoft.FusedMatMul", ConvertFusedMatMul, FusedMatMulSchema},
    {"com.microsoft.Inverse", [](NodeContext& c) { return MapMatrices(c, "invert", 2); },
     InverseSchema},
    {"com.microsoft.MatMulInteger16",
     [](NodeContext& c) {
       return MatrixProduct(c.input(0).As(DType::kI32), c.input(1).As(DType::kI32));
     },
     MatMulInteger16Schema},
    {"com.microsoft.TransposeMatMul", ConvertFusedMatMul, FusedMatMulSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
