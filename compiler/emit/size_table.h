#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/expr.h"
#include "runtime/format/program.h"

namespace heddle {

// Translates expressions over symbols into a program's table of sizes.
//
// A size is *late* if it depends on a variable that instructions set, and so is not known from the
// inputs' shapes. The first use of a late size in a scope emits the instruction that computes it.
class SizeTable {
 public:
  explicit SizeTable(runtime::Program& program) : program_(program) {}

  runtime::SizeId NewVariable(bool late);
  // Gives `symbol` a variable if it has none, and returns that.
  runtime::SizeId Define(const ir::Expr& symbol, bool late);
  // If `size` is a symbol that has no variable, gives it this one.
  void BindIfFresh(const ir::Expr& size, runtime::SizeId variable);
  // Whether all the symbols in `size` have variables.
  bool Knows(const ir::Expr& size) const;

  runtime::SizeId Of(const ir::Expr& size);
  // A late condition.
  runtime::SizeId Equal(runtime::SizeId a, runtime::SizeId b);
  bool IsLate(runtime::SizeId id) const { return late_[id]; }

  // What is defined or computed between these two may be skipped or stale afterwards, so it is
  // forgotten.
  void EnterScope() { scopes_.emplace_back(); }
  void LeaveScope();
  // Forgets everything, since each function has symbols of its own.
  void StartFunction();

 private:
  runtime::SizeId Append(runtime::Size size, bool late);

  runtime::Program& program_;
  absl::flat_hash_map<ir::Expr, runtime::SizeId> ids_;
  std::vector<bool> late_;
  std::vector<std::vector<ir::Expr>> scopes_{1};  // What each open scope is to forget.
};

}  // namespace heddle
