// What a contraction is, for every pass and target:
//
//   result[batch, row, column] = initial + sum over k of a[batch, row, k] * b[batch, k, column]
//
// Each name may stand for any number of axes, and an operand may be any expression of them. So
// matrix products, convolutions and their quantised forms are all contractions.

#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/te.h"

namespace heddle::te {

// How an operand is decoded: it is `value` where `inside` holds, and `padding` elsewhere.
struct Operand {
  // Takes apart an expression that may be padded with zeros, and widened before or after that.
  static Operand Of(const Expr& e);

  // The same numbers as a `dtype`, if `value` is one that has been widened. Otherwise undefined.
  Expr Narrowed(DType dtype) const;

  Expr inside;
  Expr value;
  Expr padding;
};

// The operand of `e`, if that is a cast, and otherwise `e`.
inline Expr Uncast(const Expr& e) { return e.is(ir::ExprKind::kCast) ? e.operand(0) : e; }

struct Contraction {
  // These return nothing unless the reduction sums the products of two operands. `axes` are the
  // result's.
  static std::optional<Contraction> Of(std::span<const Axis> axes, const Reduction& reduction);
  static std::optional<Contraction> Of(const Tensor& tensor);
  // The same for the reduction within `body`, the rest of which is its epilogue.
  static std::optional<Contraction> Within(std::span<const Axis> axes, const Expr& body);

  // The same sum, with `a` and `b`, and so rows and columns, in each other's place.
  Contraction Transposed() const;
  // The one of those two forms in which `b` reads `constants` and nothing else, if there is one.
  std::optional<Contraction> WithWeightsLast(const absl::flat_hash_set<Tensor>& constants) const;

  // Whether it sums over a whole box, which is the same for all of its results.
  bool IsDense() const;
  // The number of products in each sum, if it is dense.
  Expr Depth() const { return ir::Product(ir::Extents(summed)); }

  Expr a;
  Expr b;
  std::vector<Axis> rows;     // The result's axes that only `a` depends on.
  std::vector<Axis> columns;  // Those that only `b` does.
  std::vector<Axis> batch;    // The rest.
  std::vector<Axis> summed;
  Expr condition;  // Where this fails, a product is left out.
  Expr initial;    // Undefined if the sum starts at zero.
};

// If `axes` span a box, returns sizes that its extents never exceed. An extent is a size, or that
// of a block which may be cut short, as `min(64, n - 64 * block)` is. It is no box if that depends
// on data, or on any of `axes` or `others`.
std::optional<Shape> BoundsOfBox(std::span<const Axis> axes, std::span<const Axis> others = {});

}  // namespace heddle::te
