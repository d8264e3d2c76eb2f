#include "ir/kernel/pieces.h"

#include <algorithm>
#include <ranges>

#include "ir/transforms/te_rewrite.h"

namespace heddle::te {
namespace {

using ir::ExprKind;

constexpr size_t kMostPieces = 64;

// A test that holds just where the index along `dim` is below `position`.
struct Cut {
  Expr test;
  int dim;
  Expr position;
};

// The outermost one, along `only` if that is given.
std::optional<Cut> FindCut(const Expr& body, std::span<const Axis> axes, std::optional<int> only) {
  for (const Expr& e : ir::PostOrder(body) | std::views::reverse) {
    if (!e.is(ExprKind::kIf) || e.operand(2).is(ExprKind::kFail)) continue;
    const Expr& test = e.operand(0);
    if (!test.is(ExprKind::kLt) || test.operand(0).dtype() != DType::kI64) continue;
    for (int dim = 0; dim < std::ssize(axes); ++dim) {
      if (only.value_or(dim) != dim || !Contains(test, axes[dim].var)) continue;
      const Expr position = ir::Simplify(test.operand(1) - test.operand(0) + axes[dim].var);
      if (ir::IsSizeExpr(position)) return Cut{test, dim, position};
    }
  }
  return std::nullopt;
}

// Adds the pieces from `begin` up to `end`, where the tensor equals `body`.
void AddPieces(const Tensor& whole, const Expr& body, int dim, const Expr& begin, const Expr& end,
               std::vector<Piece>& pieces) {
  const Expr extent = ir::Simplify(end - begin);
  if (extent == 0) return;
  const std::optional<Cut> cut =
      pieces.size() < kMostPieces ? FindCut(body, whole.axes(), dim) : std::nullopt;
  if (cut) {
    const Expr middle = ir::Simplify(Clamp(cut->position, begin, end));
    AddPieces(whole, Substitute(body, {{cut->test, ir::Bool(true)}}), dim, begin, middle, pieces);
    AddPieces(whole, Substitute(body, {{cut->test, ir::Bool(false)}}), dim, middle, end, pieces);
    return;
  }
  std::vector<Axis> axes = whole.axes();
  axes[dim].extent = extent;
  const Expr shifted = Substitute(body, {{axes[dim].var, axes[dim].var + begin}});
  Piece& piece = pieces.emplace_back(BuildTensor("piece", axes, shifted).value(),
                                     std::vector<Expr>(axes.size(), 0));
  piece.origin[dim] = begin;
}

}  // namespace

std::vector<Piece> PiecesOf(const Tensor& tensor) {
  std::vector<Piece> pieces;
  if (tensor.is_reduction()) return pieces;
  if (const std::optional<Cut> cut = FindCut(tensor.body(), tensor.axes(), std::nullopt))
    AddPieces(tensor, tensor.body(), cut->dim, 0, tensor.shape()[cut->dim], pieces);
  return pieces;
}

std::optional<Tensor> ReshapedBy(const Tensor& tensor, std::span<const Requirement> requirements) {
  const Expr& read = tensor.body();
  if (!read.is(ExprKind::kRead) || !Tensor::ReadBy(read).is_placeholder()) return std::nullopt;
  const Tensor source = Tensor::ReadBy(read);
  const Expr shift = ir::FlattenIndex(read.operands(), source.shape()) -
                     ir::FlattenIndex(ir::Vars(tensor.axes()), tensor.shape());
  if (shift.node().touches_data || ir::Simplifier(tensor.axes()).Simplify(shift) != 0)
    return std::nullopt;
  const Expr same_size = ir::Simplify(Eq(ir::Product(source.shape()), ir::Product(tensor.shape())));
  const bool holds = same_size == ir::Bool(true) ||
                     std::ranges::count(requirements, same_size, &Requirement::condition) > 0;
  return holds ? std::optional(source) : std::nullopt;
}

}  // namespace heddle::te
