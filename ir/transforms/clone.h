#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/expr_walk.h"
#include "ir/graph.h"

namespace heddle::ir {

// Emits copies of the nodes of `block`, with `arguments` for its parameters and with `symbols`
// replaced, and returns the copies of its results. Values from around the block stay as they are.
// A node that has no sources gets the builder's.
absl::StatusOr<std::vector<Value*>> CloneBlock(const Block& block,
                                               std::span<Value* const> arguments, Builder& builder,
                                               const ExprMap& symbols = {});

// The symbols that the values and nodes of `block` define or have as a whole dimension.
std::vector<Expr> SymbolsOf(const Block& block);

// Makes symbols that a module does not have.
class FreshSymbols {
 public:
  explicit FreshSymbols(const Module& module);

  // A symbol with the sign of `model`, and a name that starts with its name.
  Expr Like(const Expr& model);

 private:
  absl::flat_hash_set<std::string> names_;
  int serial_ = 0;
};

}  // namespace heddle::ir
