#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/expr.h"

namespace heddle::ir {

// A total order on expressions that is the same in every run.
bool Precedes(const Expr& a, const Expr& b);

// A sum of integer multiples of products of atoms. An atom is any i64 expression but a sum, a
// difference, a product or an ordinary constant. Coefficients wrap, as i64 arithmetic does.
class Polynomial {
 public:
  using Monomial = std::vector<Expr>;  // Atoms in order; empty for the constant term.
  struct MonomialOrder {
    bool operator()(const Monomial& a, const Monomial& b) const;
  };
  using Terms = std::map<Monomial, int64_t, MonomialOrder>;  // No coefficient is zero.

  Polynomial(int64_t constant = 0) : Polynomial({}, constant) {}
  Polynomial(Monomial monomial, int64_t coefficient);
  // An expression whose polynomial would be large stays one atom.
  static Polynomial Of(const Expr& e);

  const Terms& terms() const { return terms_; }
  std::optional<int64_t> AsInt() const;
  Expr ToExpr() const;
  bool IsLarge() const;

  struct Division;
  // Splits off the terms that are whole multiples of `coefficient * monomial`.
  Division DivideBy(const Monomial& monomial, int64_t coefficient = 1) const;

  Polynomial& operator+=(const Polynomial& other);
  friend Polynomial operator+(Polynomial a, const Polynomial& b) { return a += b; }
  friend Polynomial operator-(const Polynomial& a) { return a * -1; }
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + -b; }
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend bool operator==(const Polynomial&, const Polynomial&) = default;

 private:
  void Add(const Monomial& monomial, uint64_t coefficient);

  Terms terms_;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

}  // namespace heddle::ir
