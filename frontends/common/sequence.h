// A sequence of tensors, while it is being imported. One whose length is known is a list of terms,
// and leaves no trace in the graph. Any other is packed into two tensors (base/role.h).

#pragma once

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "frontends/common/emitter.h"
#include "frontends/common/term.h"

namespace heddle::frontend {

// What the shapes of a sequence's tensors are known to have in common.
struct Pattern {
  bool vacuous = false;  // There are no tensors.
  // Set if they have one rank. A dimension in which they may differ is undefined.
  std::optional<Shape> shape;

  // Whether all of them have exactly `shape`.
  bool is_uniform() const;
  // What holds for the tensors of both.
  Pattern Join(const Pattern& other) const;
  // What is left of this outside a block, which began when there were `symbol_count` symbols.
  Pattern Outside(const Emitter& emitter, int symbol_count) const;

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

// Positions count from the front, and must be in range.
class Sequence {
 public:
  // These fail if a term holds an error.
  static absl::StatusOr<Sequence> List(Emitter& emitter, DType dtype, Terms tensors);
  static absl::StatusOr<Sequence> Packed(const Term& elements, const Term& shapes, Pattern pattern);
  // The parts of `x` along its first axis.
  static absl::StatusOr<Sequence> OfRows(const Term& x);

  Emitter& emitter() const { return *emitter_; }
  DType dtype() const { return dtype_; }
  const Pattern& pattern() const { return pattern_; }
  Expr length() const;
  // Null if it is packed.
  const Terms* list() const { return packed_ ? nullptr : &terms_; }

  // The two packed tensors. A row of the shapes is filled up to `width` with -1.
  Term Elements() const;
  Term Shapes(const Expr& width) const;
  Expr width() const;

  Term At(const Expr& position) const;
  absl::StatusOr<Sequence> Insert(const Expr& position, const Term& x) const;
  absl::StatusOr<Sequence> Erase(const Expr& position) const;

  // Requires the tensors to have one shape, except along `free_axis` if there is one, and returns
  // it. A dimension that only the tensors could tell is 0 if there are none.
  absl::StatusOr<Shape> CommonShape(std::optional<int> free_axis = std::nullopt) const;
  // The tensors as the rows of one.
  Term Stack() const;
  // The rank that all of the tensors must have.
  absl::StatusOr<int> Rank() const;

 private:
  Sequence(Emitter& emitter, DType dtype, bool packed, Terms terms, Pattern pattern)
      : emitter_(&emitter),
        dtype_(dtype),
        packed_(packed),
        terms_(std::move(terms)),
        pattern_(std::move(pattern)) {}

  // The rank of one tensor.
  absl::StatusOr<int> RankAt(const Expr& position) const;
  // What is known of the shapes of the tensors that have this rank.
  Shape KnownShape(int rank) const { return pattern_.shape.value_or(Shape(rank)); }
  // The first `rank` columns of the shapes.
  Term LeadingShapes(int rank) const;

  // Where a tensor starts among the elements.
  absl::StatusOr<Expr> Offset(const Expr& position) const;

  Emitter* emitter_;
  DType dtype_;
  bool packed_;
  // The tensors, or else the elements and the shapes. The elements are flattened only on demand,
  // so that stacking what was split emits nothing.
  Terms terms_;
  Pattern pattern_;
};

// `x` and then `rows` along the first axis. A value that a loop carries grows in place.
Term Append(const Term& x, const Term& rows);

}  // namespace heddle::frontend
