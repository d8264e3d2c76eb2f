#include "passes/fuse/fuse.h"

#include <algorithm>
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

// A kernel's time to compile grows with its operands, and equal parts are compiled once.
constexpr int64_t kMostOperands = 32;

// Makes a concatenation of very many operands one of concatenations of fewer.
ir::Replacement NestConcat(const Node& node, ir::Builder& b) {
  if (node.op != &ir::ops::kConcat || std::ssize(node.operands) <= kMostOperands) return ir::Keep();
  std::vector<ir::Result> parts(node.operands.begin(), node.operands.end());
  while (parts.size() > 1) {
    std::vector<ir::Result> joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = first + std::min<int64_t>(kMostOperands, parts.end() - first);
      joined.push_back(b.Emit(ir::ops::kConcat, {std::exchange(first, last), last}, node.attrs));
    }
    parts = std::move(joined);
  }
  return ir::ReplaceWith(parts[0]);
}

// Emits a `fused` node that holds copies of a group's members.
absl::StatusOr<Node*> EmitFused(const Group& group, ir::Builder& outer) {
  const auto& [members, more_results] = group;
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
  for (const Node* member : more_results) body.results.push_back(inside.at(member->result()));
  outer.set_sources(std::move(sources));
  return outer.EmitNode(ir::ops::kFused, operands, {}, std::move(blocks));
}

}  // namespace

absl::StatusOr<bool> Fuse(ir::Module& module) {
  ABSL_ASSIGN_OR_RETURN(const bool nested, ir::RewriteNodes(module, NestConcat));
  Groups groups;
  for (const ir::Function& function : module.functions) groups.merge(FindGroups(function.body));

  absl::flat_hash_map<const Value*, Value*> more_results;
  const auto fuse = [&](Node& node, ir::Builder& b) -> ir::Replacement {
    const auto group = groups.find(&node);
    if (group == groups.end() || group->second.members.size() == 1) return ir::Keep();
    ABSL_ASSIGN_OR_RETURN(const Node* fused, EmitFused(group->second, b));
    for (int i = 1; const Node* member : group->second.more_results)
      more_results[member->result()] = fused->result(i++);
    return std::vector{fused->result()};
  };
  ABSL_ASSIGN_OR_RETURN(const bool fused, ir::RewriteNodes(module, fuse));
  // The nodes that gave the further results are still there, for their other users.
  const auto retire = [&](Node& node, ir::Builder&) {
    const auto found = node.results.empty() ? more_results.end() : more_results.find(node.result());
    return found == more_results.end() ? ir::Keep() : ir::ReplaceWith(found->second);
  };
  if (!more_results.empty()) ABSL_RETURN_IF_ERROR(ir::RewriteNodes(module, retire).status());
  return nested || fused;
}

}  // namespace heddle::passes
