#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "ir/builder.h"
#include "ir/te.h"

namespace heddle::cpu {

// What a rewrite of a kernel's tensor expression may know and do about the kernel's constants.
class KernelEditor {
 public:
  KernelEditor(const ir::Node& node, ir::Builder& builder);

  const absl::flat_hash_set<te::Tensor>& constants() const { return constants_; }
  // The elements of a compute, if it reads only constants, has no symbols and does not fail.
  std::optional<Tensor> Evaluate(const te::Tensor& compute) const;
  // Gives the kernel another input.
  te::Tensor AddConstant(const Tensor& value);

  using Rewrite = absl::FunctionRef<absl::StatusOr<te::Tensor>(const te::Tensor&, KernelEditor&)>;
  // Replaces each reduction in this target's kernels by the equal tensor that `rewrite` gives. If
  // that is a view, it is inlined. Returns whether any changed.
  static absl::StatusOr<bool> RewriteReductions(ir::Module& module, Rewrite rewrite);

 private:
  absl::StatusOr<std::vector<ir::Value*>> Run(Rewrite rewrite) &&;

  te::Program program_;
  std::vector<ir::Value*> operands_;
  absl::flat_hash_set<te::Tensor> constants_;
  ir::Builder& builder_;
};

}  // namespace heddle::cpu
