#include "frontends/common/value.h"

#include "absl/status/status_macros.h"
#include "frontends/common/error.h"

namespace heddle::frontend {
namespace {

bool IsAbsent(const Value& value) {
  return value.present && value.present->emitter().Known(*value.present) == Exprs{0};
}

}  // namespace

absl::Status Value::status() const {
  if (map()) return StatusOf({map()->keys, map()->values});
  return tensor() ? tensor()->status() : absl::OkStatus();
}

DType Value::dtype() const {
  return tensor() ? tensor()->dtype() : map() ? map()->values.dtype() : sequence()->dtype();
}

ValueKind Value::kind() const {
  return {.sequence = map() ? map()->values.rank() == 2 : sequence() != nullptr,
          .optional = present.has_value(),
          .map = map() != nullptr};
}

absl::StatusOr<Value> Value::Unwrap() const {
  if (!present) return *this;
  constexpr char kMessage[] = "the optional is empty";
  if (IsAbsent(*this)) return absl::OutOfRangeError(kMessage);
  ABSL_ASSIGN_OR_RETURN(const Expr exists, present->emitter().ReadScalar(*present));
  ABSL_RETURN_IF_ERROR(present->emitter().Require(Ne(exists, 0), kMessage));
  Value plain = *this;
  plain.present.reset();
  return plain;
}

absl::StatusOr<Terms> TensorsOf(std::span<const Value> values) {
  Terms tensors;
  for (const Value& value : values) {
    if (value.kind() != ValueKind{}) {
      return Invalid("a sequence, an optional or a map is given where a tensor is needed");
    }
    tensors.push_back(*value.tensor());
  }
  return tensors;
}

Form::Form(const Value& value)
    : dtype_(value.dtype()), kind_(value.kind()), absent_(IsAbsent(value)) {
  if (const Term* tensor = value.tensor()) {
    emitter_ = &tensor->emitter();
    ranks_ = {tensor->rank()};
    return;
  }
  if (const Map* map = value.map()) {
    emitter_ = &map->keys.emitter();
    ranks_ = {1, map->values.rank()};
    return;
  }
  const Sequence& sequence = *value.sequence();
  emitter_ = &sequence.emitter();
  pattern_ = sequence.pattern();
  packed_ = sequence.list() == nullptr;
  if (packed_) return;
  for (const Term& tensor : *sequence.list()) ranks_.push_back(tensor.rank());
}

absl::StatusOr<Form> Form::Join(const Value& value, int symbol_count) const {
  const Form other(value);
  if (kind_.map || other.kind_.map) {
    if (*this == other) return other;
    return Unsupported("a value is a map on one path, and not the same kind of map on another");
  }
  const bool ranks_agree = kind_.sequence || absent_ || other.absent_ || ranks_ == other.ranks_;
  if (dtype_ != other.dtype_ || kind_.sequence != other.kind_.sequence || !ranks_agree) {
    return Unsupported("a value is ", Describe(), " on one path and ", other.Describe(),
                       " on another, but its element type and rank cannot vary");
  }
  Form both = absent_ && !other.absent_ ? other : *this;
  both.kind_.optional = kind_.optional || other.kind_.optional;
  both.pattern_ = pattern_.Join(other.pattern_).Outside(*emitter_, symbol_count);
  both.packed_ = kind_.sequence && (packed_ || other.packed_ || ranks_ != other.ranks_);
  if (both.packed_) both.ranks_.clear();
  return both;
}

bool Form::DiffersInRank(const Value& value) const {
  const Form other(value);
  return !kind_.sequence && !kind_.map && value.tensor() && dtype_ == other.dtype_ && !absent_ &&
         !other.absent_ && ranks_ != other.ranks_;
}

void Form::Spell(const Value& value, Terms& tensors) const {
  if (const Map* map = value.map()) {
    tensors.insert(tensors.end(), {map->keys, map->values});
    return;
  }
  if (kind_.optional) {
    tensors.push_back(value.present ? *value.present : emitter_->Scalar(DType::kBool, 1));
  }
  if (const Term* tensor = value.tensor()) {
    const bool fits = tensor->rank() == ranks_[0];
    tensors.push_back(fits ? *tensor : emitter_->Zeros(dtype_, Shape(ranks_[0], 0)));
    return;
  }
  const Sequence& sequence = *value.sequence();
  if (packed_) {
    tensors.push_back(sequence.Elements());
    tensors.push_back(sequence.Shapes(pattern_.shape ? pattern_.shape->size() : sequence.width()));
  } else {
    tensors.insert(tensors.end(), sequence.list()->begin(), sequence.list()->end());
  }
}

absl::StatusOr<Value> Form::Assemble(std::span<const Term>& tensors) const {
  const auto take = [&](size_t count) {
    Terms taken(tensors.begin(), tensors.begin() + std::ptrdiff_t(count));
    tensors = tensors.subspan(count);
    return taken;
  };
  const Terms present = take(kind_.optional ? 1 : 0);
  const Terms parts = take(packed_ ? 2 : ranks_.size());
  absl::StatusOr<Value> value;
  if (kind_.map) {
    // The two may have come by different symbols for their one length.
    value = Value(Map{Reshape(parts[0], {parts[1].shape().back()}), parts[1]});
  } else if (!kind_.sequence) {
    value = Value(parts[0]);
  } else {
    ABSL_ASSIGN_OR_RETURN(value, packed_ ? Sequence::Packed(parts[0], parts[1], pattern_)
                                         : Sequence::List(*emitter_, dtype_, parts));
  }
  if (kind_.optional) value->present = present[0];
  return value;
}

std::string Form::Describe() const {
  if (kind_.sequence) return absl::StrCat("a sequence of ", Name(dtype_));
  return absl::StrCat(Name(dtype_), " of rank ", ranks_[0]);
}

}  // namespace heddle::frontend
