#include "ir/analysis/verify_call.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::ir {
namespace {

// What the symbols of a callee stand for at one call.
class Bindings {
 public:
  // Binds `dim` if it is a symbol that is not yet bound.
  void Bind(const Expr& dim, const Expr& value) {
    if (dim.is(ExprKind::kSymbol)) values_.emplace(dim, value);
  }

  // `dim` in the caller's terms, or undefined if it has a symbol that the caller cannot know.
  Expr Translate(const Expr& dim) const {
    const auto is_bound = [&](const Expr& symbol) { return values_.contains(symbol); };
    if (!std::ranges::all_of(Collect(dim, ExprKind::kSymbol), is_bound)) return {};
    return Simplify(Substitute(dim, values_));
  }

 private:
  ExprMap values_;
};

bool AreAlike(const Type& a, const Type& b) { return a.dtype == b.dtype && a.rank() == b.rank(); }

absl::StatusOr<Bindings> BindArguments(const Node& call, const Function& callee) {
  const auto& params = callee.body.params;
  if (call.operands.size() != params.size()) {
    return Invalid("@", callee.name, " takes ", params.size(), " operands, not ",
                   call.operands.size());
  }
  const auto mismatch = [&](size_t i) {
    return Invalid("operand ", i, " is ", ToString(call.operands[i]->type), ", but @", callee.name,
                   " takes ", ToString(params[i]->type),
                   "; if the sizes are equal when running, reshape the operand to say so");
  };
  Bindings bindings;
  for (size_t i = 0; i < params.size(); ++i) {
    const Type& given = call.operands[i]->type;
    if (!AreAlike(given, params[i]->type)) return mismatch(i);
    for (int axis = 0; axis < given.rank(); ++axis) {
      bindings.Bind(params[i]->type.shape[axis], given.shape[axis]);
    }
  }
  for (size_t i = 0; i < params.size(); ++i) {
    const auto fits = [&](const Expr& taken, const Expr& given) {
      return bindings.Translate(taken) == Simplify(given);
    };
    if (!std::ranges::equal(params[i]->type.shape, call.operands[i]->type.shape, fits)) {
      return mismatch(i);
    }
  }
  return bindings;
}

}  // namespace

absl::Status VerifyCall(const Node& call, const absl::flat_hash_set<Expr>& fresh,
                        const Module& module) {
  const auto& name = call.attrs.Get<std::string>("callee");
  const Function* callee = module.Find(name);
  if (callee == nullptr) return Invalid("there is no function @", name);
  ABSL_ASSIGN_OR_RETURN(Bindings bindings, BindArguments(call, *callee));
  const std::vector<Value*>& returned = callee->body.results;
  if (call.results.size() != returned.size()) {
    return Invalid("@", name, " has ", returned.size(), " results, not ", call.results.size());
  }
  const auto mismatch = [&](int i) {
    return Invalid("result ", i, " is stated to be ", ToString(call.result(i)->type), ", but @",
                   name, " returns ", ToString(returned[i]->type),
                   "; a dimension that does not follow from the operands must be a fresh symbol");
  };
  ExprMap meanings;  // The callee's dimension that defines each fresh symbol.
  for (int i = 0; i < std::ssize(returned); ++i) {
    const Type& stated = call.result(i)->type;
    if (!AreAlike(stated, returned[i]->type)) return mismatch(i);
    for (int axis = 0; axis < stated.rank(); ++axis) {
      const Expr& dim = stated.shape[axis];
      const Expr& meaning = returned[i]->type.shape[axis];
      if (fresh.contains(dim) && meanings.emplace(dim, meaning).second) {
        bindings.Bind(meaning, dim);
      }
    }
  }
  const auto fits = [&](const Expr& stated, const Expr& actual) {
    const auto it = meanings.find(stated);
    return (it != meanings.end() && it->second == actual) ||
           bindings.Translate(actual) == Simplify(stated);
  };
  for (int i = 0; i < std::ssize(returned); ++i) {
    if (!std::ranges::equal(call.result(i)->type.shape, returned[i]->type.shape, fits)) {
      return mismatch(i);
    }
  }
  return absl::OkStatus();
}

}  // namespace heddle::ir
