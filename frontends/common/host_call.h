#pragma once

#include <string>
#include <utility>

#include "frontends/common/emitter.h"
#include "frontends/common/error.h"

namespace heddle::frontend {

// Calls a function of runtime/functions/. A dimension of `results` that depends on the operands'
// elements must be a fresh symbol.
inline Outputs HostCall(Emitter& emitter, std::string function, const Terms& operands,
                        ir::Types results, const ir::OpDef& op = ops::kHostCall) {
  return emitter.EmitWithBlocks(
      op, operands, {{"function", std::move(function)}, {"results", std::move(results)}}, {});
}

// The same for a function whose one result has the shape of its first operand.
inline Term MapOnHost(std::string function, const Terms& operands, DType dtype) {
  ABSL_RETURN_IF_ERROR(StatusOf(operands));
  const Term& x = operands.front();
  ABSL_ASSIGN_OR_RETURN(const Terms results,
                        HostCall(x.emitter(), std::move(function), operands, {{dtype, x.shape()}}));
  return results.front();
}

}  // namespace heddle::frontend
