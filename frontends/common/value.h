// ONNX's values: tensors, sequences of them, optionals of either, and maps. The graph IR has only
// tensors, so where paths meet, the values on all of them are spelled in one form.

#pragma once

#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "base/value.h"
#include "frontends/common/sequence.h"
#include "frontends/common/term.h"

namespace heddle::frontend {

// A map, or if `values` is a matrix, a sequence of maps that have the same keys (base/role.h).
struct Map {
  Term keys;
  Term values;
};

struct Value {
  Value(Term tensor) : contents(std::move(tensor)) {}
  Value(Sequence sequence) : contents(std::move(sequence)) {}
  Value(Map map) : contents(std::move(map)) {}

  // All but one of these are null.
  const Term* tensor() const { return std::get_if<Term>(&contents); }
  const Sequence* sequence() const { return std::get_if<Sequence>(&contents); }
  const Map* map() const { return std::get_if<Map>(&contents); }

  absl::Status status() const;
  DType dtype() const;
  ValueKind kind() const;

  // The contents alone. If they may be absent, the run fails if they are.
  absl::StatusOr<Value> Unwrap() const;

  std::variant<Term, Sequence, Map> contents;  // They mean nothing while absent.
  std::optional<Term> present;                 // For an optional, a bool scalar.
};

using Values = std::vector<Value>;

// Fails unless all are plain tensors.
absl::StatusOr<Terms> TensorsOf(std::span<const Value> values);

// A way to spell values as a list of tensors, whose dimensions alone may differ.
class Form {
 public:
  // The tightest form of a value.
  explicit Form(const Value& value);

  // A form that fits the values of this one, and `value` as seen from outside a block that began
  // when there were `symbol_count` symbols.
  absl::StatusOr<Form> Join(const Value& value, int symbol_count) const;

  // Whether `value` is a tensor that only its rank keeps from fitting.
  bool DiffersInRank(const Value& value) const;

  // Appends the tensors of `value`, which must fit.
  void Spell(const Value& value, Terms& tensors) const;
  // Takes the tensors of one value off the front of `tensors`.
  absl::StatusOr<Value> Assemble(std::span<const Term>& tensors) const;

  friend bool operator==(const Form&, const Form&) = default;

 private:
  std::string Describe() const;

  Emitter* emitter_;
  DType dtype_;
  ValueKind kind_;
  bool absent_ = false;  // Known to be, so it fits any rank.
  bool packed_ = false;
  Ints ranks_;  // Of the tensor, of those in a list, or of a map's keys and values.
  Pattern pattern_;
};

}  // namespace heddle::frontend
