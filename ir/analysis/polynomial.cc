#include "ir/analysis/polynomial.h"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace heddle::ir {
namespace {

// A constant this large stands for infinity, as a slice's end does. It stays an atom, so that
// comparing with it cannot overflow.
bool IsHuge(int64_t value) {
  constexpr int64_t kHuge = int64_t{1} << 61;
  return value <= -kHuge || value >= kHuge;
}

// Multiplying out can take exponential room. These bounds are far above any real index.
constexpr int64_t kMostSteps = 4096;
constexpr size_t kMostTerms = 256;
constexpr size_t kHighestDegree = 128;

// Returns nothing if the result would be large, or take more than `steps` to find.
std::optional<Polynomial> Expand(const Expr& e, int64_t& steps) {
  using enum ExprKind;
  if (--steps < 0) return std::nullopt;
  if (e.is(kInt) && !IsHuge(*e.AsInt())) return Polynomial(*e.AsInt());
  // Multiplying out products of data gains nothing.
  const bool is_product =
      e.is(kMul) && !(e.operand(0).node().touches_data && e.operand(1).node().touches_data);
  if (!is_product && !e.is(kNeg) && !e.is(kAdd) && !e.is(kSub)) return Polynomial({e}, 1);

  std::optional<Polynomial> a = Expand(e.operand(0), steps);
  if (!a) return std::nullopt;
  if (e.is(kNeg)) return -*a;
  const std::optional<Polynomial> b = Expand(e.operand(1), steps);
  if (!b) return std::nullopt;
  if (is_product) {
    if ((steps -= std::ssize(a->terms()) * std::ssize(b->terms())) < 0) return std::nullopt;
    a = *a * *b;
  } else {
    *a += e.is(kAdd) ? *b : -*b;
  }
  if (a->IsLarge()) return std::nullopt;
  return a;
}

}  // namespace

bool Precedes(const Expr& a, const Expr& b) {
  if (a == b) return false;
  const auto key = [](const ExprNode& n) {
    return std::tie(n.kind, n.text, n.fingerprint, n.payload);
  };
  if (key(a.node()) != key(b.node())) return key(a.node()) < key(b.node());
  if (a.operands() == b.operands()) return a.node().tensor < b.node().tensor;
  return std::ranges::lexicographical_compare(a.operands(), b.operands(), Precedes);
}

bool Polynomial::MonomialOrder::operator()(const Monomial& a, const Monomial& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, Precedes);
}

Polynomial::Polynomial(Monomial monomial, int64_t coefficient) {
  if (coefficient != 0) terms_.emplace(std::move(monomial), coefficient);
}

Polynomial Polynomial::Of(const Expr& e) {
  int64_t steps = kMostSteps;
  std::optional<Polynomial> expanded = Expand(e, steps);
  return expanded ? *std::move(expanded) : Polynomial({e}, 1);
}

bool Polynomial::IsLarge() const {
  return terms_.size() > kMostTerms || std::ranges::any_of(terms_, [](const auto& term) {
           return term.first.size() > kHighestDegree || IsHuge(term.second);
         });
}

std::optional<int64_t> Polynomial::AsInt() const {
  if (terms_.empty()) return 0;
  if (terms_.begin()->first.empty()) return terms_.begin()->second;
  return std::nullopt;
}

Expr Polynomial::ToExpr() const {
  Expr sum = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    if (coefficient > 0) sum = sum + Product(monomial) * coefficient;
  }
  for (const auto& [monomial, coefficient] : terms_) {
    if (coefficient < 0) sum = sum - Product(monomial) * -static_cast<uint64_t>(coefficient);
  }
  return sum;
}

Polynomial::Division Polynomial::DivideBy(const Monomial& monomial, int64_t coefficient) const {
  Division result;
  for (const auto& [atoms, multiple] : terms_) {
    if (multiple % coefficient == 0 && std::ranges::includes(atoms, monomial, Precedes)) {
      Monomial rest;
      std::ranges::set_difference(atoms, monomial, std::back_inserter(rest), Precedes);
      result.quotient.Add(rest, multiple / coefficient);
    } else {
      result.remainder.Add(atoms, multiple);
    }
  }
  return result;
}

void Polynomial::Add(const Monomial& monomial, uint64_t coefficient) {
  const auto it = terms_.try_emplace(monomial, 0).first;
  it->second = static_cast<int64_t>(it->second + coefficient);
  if (it->second == 0) terms_.erase(it);
}

Polynomial& Polynomial::operator+=(const Polynomial& other) {
  for (const auto& [monomial, coefficient] : other.terms_) Add(monomial, coefficient);
  return *this;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, m] : a.terms_) {
    for (const auto& [right, n] : b.terms_) {
      Polynomial::Monomial atoms;
      std::ranges::merge(left, right, std::back_inserter(atoms), Precedes);
      product.Add(atoms, static_cast<uint64_t>(m) * n);
    }
  }
  return product;
}

}  // namespace heddle::ir
