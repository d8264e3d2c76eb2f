#include "passes/simplify/merge_repeats.h"

#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/hash/hash.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;

// A constant with no more elements than this is cheap to compare with others.
constexpr int64_t kMostComparedElements = 1024;

// Equal attributes have equal hashes.
size_t HashOf(const ir::Attr& attr) {
  return std::visit(
      absl::Overload{
          [](const Tensor& t) {
            return absl::HashOf(std::string_view(reinterpret_cast<char*>(t.data()), t.bytes()));
          },
          [](const ir::TeProgram& program) { return absl::HashOf(te::ToString(*program)); },
          [](const ir::VirtualDevice& device) { return absl::HashOf(device.type); },
          [](const ir::Types& types) { return types.size(); },
          [](const auto& value) { return absl::HashOf(value); }},
      attr);
}

bool HaveSameAttrs(const Node& a, const Node& b) {
  if (a.op != &ops::kCompute) return a.attrs == b.attrs;
  const auto text = [](const Node& n) { return te::ToString(*n.attrs.Get<ir::TeProgram>("te")); };
  return a.result()->type == b.result()->type && text(a) == text(b);
}

}  // namespace

absl::StatusOr<bool> MergeRepeats(ir::Module& module) {
  using Key = std::tuple<const ir::Block*, const ir::OpDef*, std::vector<Value*>, size_t>;
  absl::flat_hash_map<Key, std::vector<Node*>> seen;
  return ir::RewriteNodes(module, [&](Node& node, ir::Builder& b) -> ir::Replacement {
    const Tensor* constant = node.op == &ops::kConstant ? AsConstant(node.result()) : nullptr;
    if (constant ? constant->size() > kMostComparedElements
                 : !node.op->is_pure() || node.results.empty()) {
      return ir::Keep();
    }
    size_t hash = 0;
    for (const auto& [name, attr] : node.attrs) hash = absl::HashOf(hash, HashOf(attr));
    std::vector<Node*>& candidates = seen[{&b.block(), node.op, node.operands, hash}];
    for (Node* earlier : candidates) {
      if (!HaveSameAttrs(*earlier, node) || earlier->result()->device != node.result()->device)
        continue;
      if (!constant)
        earlier->sources.insert(earlier->sources.end(), node.sources.begin(), node.sources.end());
      return earlier->Results();
    }
    candidates.push_back(&node);
    return ir::Keep();
  });
}

}  // namespace heddle::passes
