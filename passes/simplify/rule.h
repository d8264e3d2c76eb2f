// What a rule returns to ir::RewriteNodes.

#pragma once

#include <vector>

#include "absl/status/status_macros.h"
#include "ir/rewrite.h"

namespace heddle::passes {

inline ir::Replacement Keep() { return std::vector<ir::Value*>{}; }

inline ir::Replacement With(const ir::Result& value) {
  ABSL_RETURN_IF_ERROR(value.status());
  return std::vector{*value};
}

}  // namespace heddle::passes
