#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "ir/expr.h"
#include "ir/graph.h"
#include "ir/te.h"
#include "ir/text/lexer.h"

namespace heddle::ir::text {

// What the names in an expression stand for. Any other name is a symbol.
struct Scope {
  using Tensors = absl::flat_hash_map<std::string_view, std::shared_ptr<const te::Operation>>;

  const std::map<std::string, int64_t>* fixed_dims = nullptr;  // Symbols that read as constants.
  const Tensors* tensors = nullptr;                            // Null outside a compute's body.
  absl::flat_hash_map<std::string_view, Expr> vars;
  bool is_kernel = false;  // If so, expressions are those of the kernel IR, and buffers are `vars`.
};

absl::StatusOr<Expr> ParseExpr(Lexer& lexer, const Scope& scope);
// Fails unless the expression has type `dtype`. `what` names it in that message.
absl::StatusOr<Expr> ParseExpr(Lexer& lexer, const Scope& scope, DType dtype,
                               std::string_view what);

// A size in normal form, and not a negative constant.
absl::StatusOr<Expr> ParseDimension(Lexer& lexer, const Scope& scope);
// As `f32[n,3]`.
absl::StatusOr<Type> ParseType(Lexer& lexer, const Scope& scope);

// A tensor's name, with the number of the output if it has several: `a` or `best.1`.
absl::StatusOr<te::Tensor> ParseTensorName(Lexer& lexer, const Scope::Tensors& tensors);

}  // namespace heddle::ir::text
