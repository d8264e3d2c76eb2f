#include "compiler/dims.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "base/invalid.h"
#include "ir/builder.h"
#include "ir/expr_walk.h"
#include "ir/transforms/clone.h"

namespace heddle {

absl::Status CheckDimName(const ir::Function& function, const std::string& name) {
  std::set<std::string> symbols;
  for (const auto& param : function.body.params) {
    for (const ir::Expr& e : ir::PostOrder(param->type.shape)) {
      if (e.is(ir::ExprKind::kSymbol)) symbols.insert(e.text());
    }
  }
  if (symbols.contains(name)) return absl::OkStatus();
  return Invalid("no input has a dimension named \"", name, "\". The symbolic dimensions are: ",
                 symbols.empty() ? "none" : absl::StrJoin(symbols, ", "));
}

absl::Status HintDims(ir::Function& function, const std::map<std::string, ir::SizeHint>& hints) {
  if (hints.empty()) return absl::OkStatus();
  ir::ExprMap symbols;
  for (const auto& [name, hint] : hints) symbols[ir::Symbol(name)] = ir::Symbol(name, hint);

  ir::Block body;
  std::vector<ir::Value*> params;
  for (const auto& param : function.body.params) {
    ir::Type type = param->type;
    for (ir::Expr& dim : type.shape) dim = ir::Simplify(Substitute(dim, symbols));
    params.emplace_back(body.AddParam(std::move(type)))->device = param->device;
  }
  ir::Builder builder(body);
  ABSL_ASSIGN_OR_RETURN(body.results, ir::CloneBlock(function.body, params, builder, symbols));
  function.body = std::move(body);
  return absl::OkStatus();
}

}  // namespace heddle
