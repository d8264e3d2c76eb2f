#include "passes/common/emit_compute.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/ops.h"

namespace heddle::passes {

absl::StatusOr<ir::Node*> EmitCompute(te::Program program, std::span<ir::Value* const> values,
                                      ir::Builder& builder) {
  absl::flat_hash_set<te::Tensor> read;
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    for (const te::Tensor& tensor : te::Reads(compute.body())) read.insert(tensor);
  }
  std::vector<ir::Value*> operands;
  for (size_t i = 0; i < values.size(); ++i) {
    if (read.contains(program.inputs[i])) operands.push_back(values[i]);
  }
  std::erase_if(program.inputs, [&](const te::Tensor& input) { return !read.contains(input); });
  return builder.EmitNode(ir::ops::kCompute, std::move(operands),
                          {{"te", std::make_shared<const te::Program>(std::move(program))}});
}

}  // namespace heddle::passes
