// Lists of axes that a model passes as tensors. They are nearly always constants, and then all of
// this folds away, but they may be known only at run time. The rank of a result never is.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "frontends/common/emitter.h"
#include "frontends/common/error.h"

namespace heddle::frontend {

// Requires distinct axes of a tensor of this rank, and counts them from the front.
absl::StatusOr<Exprs> NormalizeAxes(Emitter& emitter, Exprs axes, int rank);

// 0, ..., rank - 1.
Exprs AllAxes(int rank);
std::optional<Ints> AsConstants(const Exprs& exprs);

// The condition that `axis` is among `axes`.
Expr IsAmong(int axis, const Exprs& axes);
// list[index], for an index that is in range.
Expr Pick(const Exprs& list, const Expr& index);
// `list`, with values[k] in place of list[axes[k]].
Exprs Replace(Exprs list, const Exprs& axes, const Exprs& values);

// Removes the dimensions at `axes`, or inserts ones that end up there.
Shape RemoveDims(const Shape& shape, const Exprs& axes);
Shape InsertUnitDims(const Shape& shape, const Exprs& axes);

}  // namespace heddle::frontend
