#include "frontends/common/axes.h"

#include "base/limits.h"

namespace heddle::frontend {
namespace {

// Where `axis` goes when `axes` are removed.
Expr PositionWithout(int axis, const Exprs& axes) {
  Expr position = axis;
  for (const Expr& other : axes) position = position - Select(Lt(other, axis), 1, 0);
  return position;
}

}  // namespace

absl::StatusOr<Exprs> NormalizeAxes(Emitter& emitter, Exprs axes, int rank) {
  if (rank > kMaxRank) return Invalid("a tensor has ", rank, " axes, but the limit is ", kMaxRank);
  const std::string message = absl::StrCat("the axes ", ir::ToString(axes),
                                           " must be distinct and in range for rank ", rank);
  if (std::ssize(axes) > rank) return Invalid(message);
  Expr valid = ir::Bool(true);
  for (size_t k = 0; k < axes.size(); ++k) {
    axes[k] = Select(Lt(axes[k], 0), axes[k] + rank, axes[k]);
    Expr fresh = InRange(axes[k], rank);
    for (size_t j = 0; j < k; ++j) fresh = And(fresh, Ne(axes[j], axes[k]));
    valid = And(valid, fresh);
  }
  ABSL_RETURN_IF_ERROR(emitter.Require(valid, message));
  return axes;
}

Exprs AllAxes(int rank) {
  const Ints axes = AxisRange(0, rank);
  return {axes.begin(), axes.end()};
}

std::optional<Ints> AsConstants(const Exprs& exprs) {
  Ints constants;
  for (const Expr& e : exprs) {
    const std::optional<int64_t> constant = e.AsInt();
    if (!constant) return std::nullopt;
    constants.push_back(*constant);
  }
  return constants;
}

Expr IsAmong(int axis, const Exprs& axes) {
  Expr among = ir::Bool(false);
  for (const Expr& other : axes) among = Or(among, Eq(other, axis));
  return among;
}

Expr Pick(const Exprs& list, const Expr& index) {
  Expr picked = list.front();
  for (size_t i = 1; i < list.size(); ++i) picked = Select(Eq(index, i), list[i], picked);
  return picked;
}

Exprs Replace(Exprs list, const Exprs& axes, const Exprs& values) {
  for (size_t i = 0; i < list.size(); ++i) {
    for (size_t k = 0; k < axes.size(); ++k) list[i] = Select(Eq(axes[k], i), values[k], list[i]);
  }
  return list;
}

Shape RemoveDims(const Shape& shape, const Exprs& axes) {
  Shape kept(shape.size() - axes.size(), 1);
  for (int i = 0; i < std::ssize(shape); ++i) {
    const Expr position = Select(IsAmong(i, axes), -1, PositionWithout(i, axes));
    kept = Replace(std::move(kept), {position}, {shape[i]});
  }
  return kept;
}

Shape InsertUnitDims(const Shape& shape, const Exprs& axes) {
  Shape result(shape.size() + axes.size(), 1);
  if (shape.empty()) return result;
  for (int i = 0; i < std::ssize(result); ++i) {
    result[i] = Select(IsAmong(i, axes), 1, Pick(shape, PositionWithout(i, axes)));
  }
  return result;
}

}  // namespace heddle::frontend
