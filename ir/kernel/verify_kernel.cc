#include "ir/kernel/verify_kernel.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::loop {
namespace {

using enum ir::ExprKind;

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function) {}

  absl::Status Run() && {
    for (const Expr& symbol : function_.symbols) Bind(symbol, Kind::kValue);
    for (const Expr& buffer : function_.buffers) Bind(buffer, Kind::kBuffer);
    for (const auto& [buffer, elements] : function_.scratch) {
      Require(ir::IsSizeExpr(elements), "scratch must have a size over symbols", elements);
      Use(elements);
      Bind(buffer, Kind::kBuffer);
    }
    Bind(function_.task, Kind::kValue);
    if (function_.thread) Bind(function_.thread, Kind::kValue, /*varies=*/true);
    Visit(function_.body, /*diverges=*/false);
    return status_;
  }

 private:
  enum class Kind : uint8_t { kValue, kLocal, kBuffer };
  struct Binding {
    Kind kind;
    bool varies;  // Whether the threads of a block may have different values.
  };

  void Require(bool condition, std::string_view rule, const Expr& culprit = {}) {
    if (condition || !status_.ok()) return;
    status_ = Invalid("kernel ", function_.name, ": ", rule, culprit ? ": " : "",
                      culprit ? ToString(culprit) : "");
  }

  void Bind(const Expr& var, Kind kind, bool varies = false) {
    const bool is_new = names_.try_emplace(var, kind, varies).second;
    Require(is_new, "a name is bound twice", var);
    if (is_new) scope_.push_back(var);
  }

  bool Is(const Expr& var, Kind kind) const {
    const auto name = names_.find(var);
    return name != names_.end() && name->second.kind == kind;
  }

  // A local variable lasts to the end of the function, and so is in no scope.
  void SetLocal(const Expr& var, const Expr& value, bool varies) {
    Require(var.dtype() == value.dtype() && var.lanes() == value.lanes(),
            "a variable and its value differ in type", var);
    Binding& name = names_.try_emplace(var, Kind::kLocal, false).first->second;
    Require(var.is(kVar) && name.kind == Kind::kLocal, "only a local variable can be set", var);
    name.varies |= varies || diverges_;
  }

  void CheckAccess(const Expr& buffer, const Expr& index, const Expr& predicate) {
    Require(Is(buffer, Kind::kBuffer), "this is no buffer", buffer);
    Require(index.dtype() == DType::kI64, "an index must be i64", index);
    Require(predicate.dtype() == DType::kBool &&
                (predicate.lanes() == 1 || predicate.lanes() == index.lanes()),
            "a predicate must be one bool, or one for each lane", predicate);
  }

  void CheckNode(const Expr& e) {
    const int64_t payload = e.node().payload;
    switch (e.kind()) {
      case kSymbol:
      case kVar:
        return Require(names_.contains(e), "a name has no value here", e);
      case kLoad:
        return CheckAccess(e.operand(0), e.operand(1), e.operand(2));
      case kLanes:
        return Require(payload >= 0 && payload + e.lanes() <= e.operand(0).lanes(),
                       "these lanes do not exist", e);
      case kZip:
        return Require(e.operand(1).dtype() == e.dtype() && e.operand(1).lanes() == e.lanes() &&
                           payload != 0 && e.lanes() % (2 * std::abs(payload)) == 0,
                       "zip takes two like vectors of whole pairs of runs", e);
      case kFail:
        return Require(e.operands().size() == 1 && std::ranges::count(function_.failures, e.text()),
                       "a failure needs a condition, and must be declared", e);
      case kIf:
        return Require(!e.node().touches_data, "`if` guards nothing here; use a predicate", e);
      case kRead:
      case kReduce:
        return Require(false, "this belongs in a tensor expression", e);
      default:
        return;
    }
  }

  // Checks values that are computed here, and returns whether any varies among threads.
  bool Use(std::span<const Expr> values) {
    bool varies = false;
    for (const Expr& e : ir::PostOrder(values)) {
      CheckNode(e);
      if (const auto name = e.is(kVar) ? names_.find(e) : names_.end(); name != names_.end())
        varies |= name->second.varies;
    }
    return varies;
  }
  bool Use(const Expr& value) { return Use({&value, 1}); }

  bool UseScalar(const Expr& e, DType dtype, std::string_view rule) {
    Require(e.dtype() == dtype && e.lanes() == 1, rule, e);
    return Use(e);
  }

  void RequireAllThreads(std::string_view what) {
    Require(function_.threads > 0, absl::StrCat(what, " needs a block of threads"));
    Require(!diverges_, absl::StrCat("some threads may not reach ", what));
  }

  // `var`, if it is defined, is bound within the block.
  void Visit(const Stmts& block, bool diverges, const Expr& var = {}) {
    const size_t outer = scope_.size();
    const bool diverged = std::exchange(diverges_, diverges_ || diverges);
    if (var) Bind(var, Kind::kValue, diverges);
    for (const Stmt& stmt : block) std::visit([&](const auto& node) { Visit(node); }, stmt.node);
    diverges_ = diverged;
    for (; scope_.size() > outer; scope_.pop_back()) names_.erase(scope_.back());
  }

  void Visit(const For& s) {
    bool varies = false;
    for (const Expr& bound : {s.begin, s.end})
      varies |= UseScalar(bound, DType::kI64, "a loop's bound must be one i64");
    Visit(s.body, varies, s.var);
  }

  void Visit(const If& s) {
    const bool varies = UseScalar(s.condition, DType::kBool, "a condition must be one bool");
    Visit(s.then, varies);
    Visit(s.otherwise, varies);
  }

  void Visit(const Let& s) { Bind(s.var, Kind::kValue, Use(s.value)); }

  void Visit(const Assign& s) {
    Require(s.vars.size() == s.values.size(), "each variable needs one value");
    const bool varies = Use(s.values);
    for (size_t i = 0; status_.ok() && i < s.vars.size(); ++i)
      SetLocal(s.vars[i], s.values[i], varies);
  }

  void Visit(const Store& s) {
    Use(std::array{s.index, s.value, s.predicate});
    CheckAccess(s.buffer, s.index, s.predicate);
    Require(s.value.dtype() == s.buffer.dtype() && s.value.lanes() == s.index.lanes(),
            "a store needs its buffer's type and its index's lanes", s.value);
  }

  void Visit(const View& s) {
    CheckAccess(s.buffer, s.offset, s.valid);
    Bind(s.view, Kind::kBuffer, Use(std::array{s.offset, s.valid}));
  }

  void Visit(const Prefetch& s) {
    CheckAccess(s.buffer, s.index, ir::Bool(true));
    Use(s.index);
  }

  void Visit(const Mma& s) {
    const auto check = [&](const std::vector<Expr>& parts, const Fragment& fragment) {
      int lanes = 0;
      for (const Expr& part : parts) lanes += part.dtype() == fragment.dtype ? part.lanes() : 0;
      Require(lanes == fragment.size(), absl::StrCat(s.unit->name, " needs a fragment of ",
                                                     fragment.size(), " ", Name(fragment.dtype)));
      Use(parts);
    };
    Require(!s.unit->holds_sums || s.sums.empty(), "the unit holds its own sums");
    if (!s.unit->holds_sums) check(s.sums, s.unit->sums);
    for (const auto& [parts, fragment] : {std::tie(s.a, s.unit->a), std::tie(s.b, s.unit->b)}) {
      if (!s.unit->reads_memory()) {
        check(parts, fragment);
        continue;
      }
      CheckOperands(s.unit->name, s.unit->reads_shared ? "pc" : "pi", parts);
      Require(parts.empty() || parts[0].dtype() == fragment.dtype, "an operand has the wrong type");
    }
    if (s.unit->threads() > 1) RequireAllThreads(s.unit->name);
    for (const Expr& part : s.sums) {
      Require(part.is(kVar) || part.lanes() == 1, "sums are variables or single lanes", part);
      SetLocal(VariableOf(part), VariableOf(part), /*varies=*/true);
    }
  }

  void CheckOperands(std::string_view name, std::string_view letters,
                     std::span<const Expr> operands) {
    const auto suits = [&](char letter, const Expr& e) {
      if (letter == 'v') return Is(e, Kind::kLocal);
      if (letter == 'c') return e.AsInt().has_value();
      return e.lanes() == 1 &&
             (letter == 'p' ? e.is(kLoad)
                            : e.dtype() == (letter == 'b' ? DType::kBool : DType::kI64));
    };
    Require(std::ranges::equal(letters, operands, suits),
            absl::StrCat(name, " has the wrong operands"));
    Use(operands);
  }

  void Visit(const Async& s) {
    Require(function_.threads > 0 || s.kind == Async::kDrainSums,
            "asynchronous work needs a block of threads");
    CheckOperands(s.signature().name, s.signature().operands, s.operands);
  }

  void Visit(const Barrier&) { RequireAllThreads("a barrier"); }

  void Visit(const Shuffle& s) {
    RequireAllThreads("a shuffle");
    Use(s.value);
    SetLocal(s.var, s.value, /*varies=*/true);
  }

  const Function& function_;
  absl::flat_hash_map<Expr, Binding> names_;
  std::vector<Expr> scope_;  // What the open blocks have bound, in order.
  bool diverges_ = false;    // Whether only some threads of a block may be here.
  absl::Status status_;
};

}  // namespace

absl::Status Verify(const Function& function) { return Verifier(function).Run(); }

}  // namespace heddle::loop
