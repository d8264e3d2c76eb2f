#include "frontends/common/sequence.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "base/role.h"
#include "frontends/common/error.h"

namespace heddle::frontend {
namespace {

Term Flatten(const Term& x) { return x.ok() ? Reshape(x, {x.type().size()}) : x; }

// `x` with `rows` in place of its rows from `begin` up to `end`.
Term Splice(const Term& x, const Expr& begin, const Expr& end, const std::optional<Term>& rows) {
  ABSL_RETURN_IF_ERROR(x.status());
  const Term head = Slice(x, 0, 0, begin);
  if (end == x.dim(0)) return rows ? Append(head, *rows) : head;
  const Term tail = Slice(x, 0, end, x.dim(0) - end);
  return Concat(rows ? Terms{head, *rows, tail} : Terms{head, tail}, 0);
}

}  // namespace

bool Pattern::is_uniform() const { return shape && std::ranges::count(*shape, Expr()) == 0; }

Pattern Pattern::Join(const Pattern& other) const {
  if (vacuous) return other;
  if (other.vacuous) return *this;
  if (!shape || !other.shape || shape->size() != other.shape->size()) return {};
  Shape common = *shape;
  for (size_t d = 0; d < common.size(); ++d) {
    if (common[d] != (*other.shape)[d]) common[d] = Expr();
  }
  return {.shape = std::move(common)};
}

Pattern Pattern::Outside(const Emitter& emitter, int symbol_count) const {
  Pattern visible = *this;
  if (!visible.shape) return visible;
  for (Expr& dim : *visible.shape) {
    if (dim && !emitter.Predates(dim, symbol_count)) dim = Expr();
  }
  return visible;
}

absl::StatusOr<Sequence> Sequence::List(Emitter& emitter, DType dtype, Terms tensors) {
  ABSL_RETURN_IF_ERROR(StatusOf(tensors));
  Pattern pattern = {.vacuous = true};
  for (const Term& x : tensors) pattern = pattern.Join({.shape = x.shape()});
  return Sequence(emitter, dtype, false, std::move(tensors), std::move(pattern));
}

absl::StatusOr<Sequence> Sequence::Packed(const Term& elements, const Term& shapes,
                                          Pattern pattern) {
  ABSL_RETURN_IF_ERROR(StatusOf({elements, shapes}));
  return Sequence(elements.emitter(), elements.dtype(), true, {elements, shapes},
                  std::move(pattern));
}

absl::StatusOr<Sequence> Sequence::OfRows(const Term& x) {
  ABSL_RETURN_IF_ERROR(x.status());
  const Shape row = Dims(x.shape(), 1, x.rank());
  return Packed(x, BroadcastTo(x.emitter().Sizes(row), {x.dim(0), row.size()}), {.shape = row});
}

Expr Sequence::length() const { return packed_ ? terms_[1].dim(0) : Expr(terms_.size()); }

Expr Sequence::width() const {
  if (packed_) return terms_[1].dim(1);
  int widest = 0;
  for (const Term& x : terms_) widest = std::max(widest, x.rank());
  return widest;
}

Term Sequence::Elements() const {
  if (packed_) return Flatten(terms_[0]);
  if (terms_.empty()) return emitter_->Zeros(dtype_, {0});
  Terms flat;
  for (const Term& x : terms_) flat.push_back(Flatten(x));
  return Concat(flat, 0);
}

Term Sequence::Shapes(const Expr& width) const {
  if (pattern_.vacuous) return emitter_->Zeros(DType::kI64, {0, width});
  const Expr own = this->width();
  Exprs dims;
  for (size_t i = 0; !packed_ && i < terms_.size(); ++i) {
    dims = Join(std::move(dims), terms_[i].shape());
    dims.resize((i + 1) * *own.AsInt(), kNoDimension);
  }
  const Term shapes = packed_ ? terms_[1] : Reshape(emitter_->Sizes(dims), {length(), own});
  if (width == own) return shapes;
  return Apply(ops::kPad, {shapes, emitter_->Size(kNoDimension)},
               {{"before", Exprs{0, 0}}, {"after", Exprs{0, ir::Simplify(width - own)}}});
}

absl::StatusOr<int> Sequence::Rank() const {
  if (pattern_.shape) return static_cast<int>(pattern_.shape->size());
  if (pattern_.vacuous) return absl::OutOfRangeError("the sequence is empty");
  ABSL_ASSIGN_OR_RETURN(const int rank, RankAt(0));
  const Term ranks = Reduce(Le(0, Shapes(width())).As(DType::kI64), "add", {1});
  ABSL_ASSIGN_OR_RETURN(const Expr alike,
                        emitter_->ReadScalar(Reduce(Eq(ranks, rank), "min", {0})));
  ABSL_RETURN_IF_ERROR(
      emitter_->Require(Ne(alike, 0), "the tensors of the sequence differ in rank"));
  return rank;
}

absl::StatusOr<int> Sequence::RankAt(const Expr& position) const {
  if (pattern_.shape || pattern_.vacuous) return Rank();
  Expr rank = width();
  // Inside a loop, only what is known outside it can be asked of a run.
  if (emitter_->is_at_root()) {
    ABSL_RETURN_IF_ERROR(emitter_->Require(Lt(position, length()), "the sequence is empty"));
    const Term row = frontend::At(Shapes(width()), 0, position);
    ABSL_ASSIGN_OR_RETURN(rank,
                          emitter_->ReadScalar(Reduce(Le(0, row).As(DType::kI64), "add", {0})));
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t known,
                        emitter_->Specialize("the rank of a sequence's tensor", rank));
  return static_cast<int>(known);
}

Term Sequence::LeadingShapes(int rank) const {
  return pattern_.shape ? Shapes(rank) : Slice(Shapes(width()), 1, 0, rank);
}

absl::StatusOr<Expr> Sequence::Offset(const Expr& position) const {
  if (position == 0) return position;
  if (position == length()) return Elements().dim(0);
  if (pattern_.is_uniform()) return ir::Simplify(position * Product(*pattern_.shape));
  const Term sizes = Reduce(Abs(Slice(Shapes(width()), 0, 0, position)), "mul", {1});
  ABSL_ASSIGN_OR_RETURN(const Expr offset, emitter_->ReadScalar(Reduce(sizes, "add", {0})));
  return ir::Simplify(Max(offset, 0));
}

Term Sequence::At(const Expr& position) const {
  if (!packed_ && position.AsInt()) return terms_[*position.AsInt()];
  ABSL_ASSIGN_OR_RETURN(const int rank, RankAt(position));
  if (pattern_.is_uniform()) return frontend::At(Stack(), 0, position);
  Shape shape = KnownShape(rank);
  ABSL_ASSIGN_OR_RETURN(const Exprs row,
                        emitter_->Read(frontend::At(LeadingShapes(rank), 0, position)));
  if (!pattern_.shape && rank > 0) {
    ABSL_RETURN_IF_ERROR(
        emitter_->Require(Le(0, row.back()), "the tensors of the sequence differ in rank"));
  }
  for (int d = 0; d < rank; ++d) {
    if (!shape[d]) shape[d] = Max(row[d], 0);
  }
  ABSL_ASSIGN_OR_RETURN(const Expr offset, Offset(position));
  return Reshape(Slice(Elements(), 0, offset, Product(shape)), shape);
}

absl::StatusOr<Sequence> Sequence::Insert(const Expr& position, const Term& x) const {
  ABSL_ASSIGN_OR_RETURN(const Sequence added, List(*emitter_, dtype_, {x}));
  if (x.dtype() != dtype_) {
    return Invalid("a tensor of ", Name(x.dtype()), " cannot join a sequence of ", Name(dtype_));
  }
  if (!packed_ && position.AsInt()) {
    Terms tensors = terms_;
    tensors.insert(tensors.begin() + *position.AsInt(), x);
    return List(*emitter_, dtype_, std::move(tensors));
  }
  const Expr wider = ir::Simplify(Max(width(), x.rank()));
  ABSL_ASSIGN_OR_RETURN(const Expr offset, Offset(position));
  return Packed(Splice(Elements(), offset, offset, added.Elements()),
                Splice(Shapes(wider), position, position, added.Shapes(wider)),
                pattern_.Join(added.pattern_));
}

absl::StatusOr<Sequence> Sequence::Erase(const Expr& position) const {
  if (!packed_ && position.AsInt()) {
    Terms tensors = terms_;
    tensors.erase(tensors.begin() + *position.AsInt());
    return List(*emitter_, dtype_, std::move(tensors));
  }
  const Expr next = ir::Simplify(position + 1);
  ABSL_ASSIGN_OR_RETURN(const Expr begin, Offset(position));
  ABSL_ASSIGN_OR_RETURN(const Expr end, Offset(next));
  return Packed(Splice(Elements(), begin, end, std::nullopt),
                Splice(Shapes(width()), position, next, std::nullopt), pattern_);
}

absl::StatusOr<Shape> Sequence::CommonShape(std::optional<int> free_axis) const {
  ABSL_ASSIGN_OR_RETURN(const int rank, Rank());
  Shape shape = KnownShape(rank);
  for (int d = 0; d < rank; ++d) {
    if (shape[d] || d == free_axis) continue;
    const Term column = Slice(LeadingShapes(rank), 1, d, 1);
    ABSL_ASSIGN_OR_RETURN(const Expr least, emitter_->ReadScalar(Reduce(column, "min", {0})));
    ABSL_ASSIGN_OR_RETURN(const Expr most, emitter_->ReadScalar(Reduce(column, "max", {0})));
    ABSL_RETURN_IF_ERROR(
        emitter_->Require(Or(Eq(length(), 0), Eq(least, most)),
                          absl::StrCat("the tensors that it joins differ in dimension ", d)));
    shape[d] = Max(most, 0);
  }
  return shape;
}

Term Sequence::Stack() const {
  if (!packed_ && !terms_.empty()) {
    Terms rows;
    for (const Term& x : terms_) rows.push_back(InsertAxis(x, 0));
    return Concat(rows, 0);
  }
  ABSL_ASSIGN_OR_RETURN(const Shape shape, CommonShape());
  return Reshape(terms_[0], Join({length()}, shape));
}

Term Append(const Term& x, const Term& rows) {
  ABSL_RETURN_IF_ERROR(x.status());
  // A row of packed elements need not end on a byte.
  if (BitWidth(x.dtype()) < 8) return Concat({x, rows}, 0);
  return Apply(ops::kAppend, {x, rows});
}

}  // namespace heddle::frontend
