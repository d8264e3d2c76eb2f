#pragma once

#include <map>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "ir/op.h"

namespace heddle::ir {

namespace ops {
// Those of ir/ops.h.
std::span<const OpDef* const> CoreOps();
}  // namespace ops

// Finds ops by name, for the text form. It starts with the core's; plugins add theirs.
class OpRegistry {
 public:
  OpRegistry();

  // `op` must outlive the registry. Fails if its name is taken.
  absl::Status Add(const OpDef& op);
  const OpDef* Find(std::string_view name) const;
  const std::map<std::string_view, const OpDef*>& ops() const { return ops_; }

 private:
  std::map<std::string_view, const OpDef*> ops_;
};

}  // namespace heddle::ir
