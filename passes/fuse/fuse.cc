#include "passes/fuse/fuse.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/fuse/grouping.h"

namespace heddle::passes {
namespace {

using ir::Node;
using ir::Value;

// Emits a `fused` node that holds copies of `members`, the last of which gives its result.
ir::Replacement EmitFused(const std::vector<const Node*>& members, ir::Builder& outer) {
  std::vector<ir::Block> blocks(1);
  ir::Block& body = blocks[0];
  ir::Builder inner(body);
  std::vector<Value*> operands;
  std::vector<std::string> sources;
  absl::flat_hash_set<std::string_view> named;
  absl::flat_hash_map<const Value*, Value*> inside;
  for (const Node* member : members) {
    std::vector<ir::Result> arguments;
    for (Value* operand : member->operands) {
      Value*& alias = inside[operand];
      if (!alias) {
        alias = body.AddParam(operand->type);
        operands.push_back(operand);
      }
      arguments.emplace_back(alias);
    }
    inner.set_sources(member->sources);
    ABSL_ASSIGN_OR_RETURN(inside[member->result()],
                          inner.Emit(*member->op, arguments, member->attrs));
    for (const std::string& source : member->sources) {
      if (named.insert(source).second) sources.push_back(source);
    }
  }
  body.results = {inside.at(members.back()->result())};
  outer.set_sources(std::move(sources));
  ABSL_ASSIGN_OR_RETURN(const Node* fused,
                        outer.EmitNode(ir::ops::kFused, operands, {}, std::move(blocks)));
  return std::vector{fused->result()};
}

}  // namespace

absl::StatusOr<bool> Fuse(ir::Module& module) {
  Groups groups;
  for (ir::Function& function : module.functions) {
    ir::RemoveDeadNodes(function.body);
    groups.merge(FindGroups(function.body));
  }
  return ir::RewriteNodes(module, [&](Node& node, ir::Builder& b) -> ir::Replacement {
    const auto group = groups.find(&node);
    if (group == groups.end() || group->second.size() == 1) return ir::Keep();
    return EmitFused(group->second, b);
  });
}

}  // namespace heddle::passes
