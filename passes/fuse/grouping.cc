#include "passes/fuse/grouping.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "passes/common/expansions.h"
#include "passes/fuse/attention.h"
#include "passes/fuse/draft.h"
#include "passes/fuse/kind.h"

namespace heddle::passes {
namespace {

using enum ir::FusionKind;
using ir::Node;
using ir::Value;

// Bounds the size of a kernel's expressions, and so the time to compile it.
constexpr int kMostMembers = 96;

// A concatenation of more operands than this is stored, so that its users need not choose among
// them.
constexpr size_t kMostChoices = 4;

// Sweeps backward. A node joins the group that holds all of its users if that suits both, and
// otherwise starts a group of its own.
class Grouper {
 public:
  explicit Grouper(const ir::Block& block) : block_(block) {
    for (const Node& node : block.nodes) {
      kinds_[&node] = FusionKindOf(node);
      positions_.emplace(&node, positions_.size());
    }
    FindOutsideUses();
    FindExpansions();
    FindEpilogues();
    // A first sweep shows which nodes were wrongly taken for epilogues, and where attention is.
    const std::vector<const Node*> products = Sweep(/*is_final=*/false);
    for (const auto& [node, homes] : homes_) {
      if (groups_[homes.begin()->first].merged_into >= 0) in_attention_.insert(node);
    }
    FindMasks(products);
    for (const auto& [node, homes] : homes_) {
      const auto has_one = [&](const auto& home) { return groups_[home.first].contraction; };
      if (std::ranges::none_of(homes, has_one)) epilogues_.erase(node);
    }
    Sweep(/*is_final=*/true);
  }

  Groups Result() const {
    Groups result;
    for (const Node& node : block_.nodes) {
      if (node.op != &ir::ops::kFused) {
        for (const ir::Block& inner : node.blocks) result.merge(FindGroups(inner));
      }
      const auto homes = homes_.find(&node);
      if (homes == homes_.end()) continue;
      for (const auto& [id, role] : homes->second) {
        const Draft& group = groups_[id];
        const Draft& whole = group.merged_into < 0 ? group : groups_[group.merged_into];
        auto& [members, more_results] = result[whole.root];
        more_results = whole.more_results;
        if (members.empty() || members.back() != &node) members.push_back(&node);
      }
    }
    return result;
  }

 private:
  ir::FusionKind KindOf(const Node& node) const { return kinds_.at(&node); }

  // Whether each element of `operand` is used for exactly one element of the node's result.
  bool IsOneToOne(const Node& node, const Value* operand) const {
    return (KindOf(node) == kView || KindOf(node) == kElementwise) &&
           operand->type.size() == node.result()->type.size();
  }

  Footprint FootprintOf(const Value* value) const {
    const auto known = expansions_.find(value);
    return known != expansions_.end() ? known->second
                                      : Stored(value->type.dtype, value->type.shape);
  }

  void FindOutsideUses() {
    for (const Node& node : block_.nodes) {
      if (KindOf(node) != kOpaque) continue;
      const auto need = [&](const std::vector<Value*>& values) {
        for (const Value* value : values) first_outside_use_.emplace(value, positions_.at(&node));
      };
      const auto need_all = [&](const Node& n) {
        need(n.operands);
        for (const ir::Block& inner : n.blocks) need(inner.results);
      };
      need_all(node);
      for (const ir::Block& inner : node.blocks) ir::Walk(inner, need_all);
    }
    for (const Value* result : block_.results)
      first_outside_use_.emplace(result, positions_.size());
  }

  bool IsCheapKind(const Node& node) const {
    return KindOf(node) == kView || KindOf(node) == kElementwise || KindOf(node) == kInjective;
  }

  // Finds the nodes that are as large as attention's scores, and are made of smaller things.
  // Whatever they cost, each kernel that needs them computes them again.
  void FindMasks(std::span<const Node* const> products) {
    std::vector<const Node*> distinct;
    for (const Node* product : products) {
      const auto is_alike = [&](const Node* n) {
        return n->result()->type == product->result()->type;
      };
      if (std::ranges::none_of(distinct, is_alike)) distinct.push_back(product);
    }
    const auto is_large = [&](const Value* value) {
      return std::ranges::any_of(distinct, [&](const Node* n) { return GrowsLike(value, *n); });
    };
    const auto is_fit = [&](const Value* v) { return masks_.contains(v->node) || !is_large(v); };
    for (const Node& node : block_.nodes) {
      if (IsCheapKind(node) && is_large(node.result()) &&
          std::ranges::all_of(node.operands, is_fit))
        masks_.insert(&node);
    }
  }

  void FindExpansions() {
    for (const Node& node : block_.nodes) {
      if (!IsCheapKind(node)) continue;
      if (std::ranges::all_of(node.operands, [&](const Value* v) { return IsWeight(v); }))
        derived_weights_.insert(node.result());
      // This spares most nodes the cost of lowering.
      const double bytes = FootprintOf(node.result()).bytes;
      const auto is_smaller = [&](const Value* v) { return FootprintOf(v).bytes < bytes; };
      if (!std::ranges::all_of(node.operands, is_smaller)) continue;
      const absl::StatusOr<te::Program> program = ir::Lower(node);
      if (!program.ok()) continue;
      Expansions expansions;
      for (size_t i = 0; i < node.operands.size(); ++i)
        expansions.Set(program->inputs[i], FootprintOf(node.operands[i]));
      if (const Footprint footprint = expansions.Of(program->outputs[0]); footprint.is_expansion)
        expansions_[node.result()] = footprint;
    }
  }

  bool IsWeight(const Value* value) const {
    return ir::AsConstant(value) || derived_weights_.contains(value);
  }

  // Finds the nodes that could run on a contraction's result while it is still in registers.
  void FindEpilogues() {
    // An epilogue ends at a value that some other use needs in memory.
    absl::flat_hash_set<const Value*> stored(block_.results.begin(), block_.results.end());
    for (const Node& node : block_.nodes) {
      for (const Value* operand : node.operands) {
        if (!IsOneToOne(node, operand)) stored.insert(operand);
      }
    }
    const auto follows = [&](const Value* v) {
      return epilogues_.contains(v->node) && !stored.contains(v);
    };
    for (const Node& node : block_.nodes) {
      if (KindOf(node) == kContraction || std::ranges::any_of(node.operands, follows))
        epilogues_.insert(&node);
    }
  }

  // Returns attention's products.
  std::vector<const Node*> Sweep(bool is_final) {
    groups_.clear();
    uses_.clear();
    homes_.clear();
    for (const Node& node : std::views::reverse(block_.nodes)) Place(node, is_final);
    return MergeAttention(groups_);
  }

  void Place(const Node& node, bool may_add_result) {
    const ir::FusionKind kind = KindOf(node);
    if (kind == kOpaque) return;
    Uses homes = first_outside_use_.contains(node.result()) ? Uses{} : uses_[node.result()];
    if (!CanJoin(node, homes) && !(may_add_result && AddResult(node, homes))) {
      groups_.push_back({.root = &node, .users = std::move(homes)});
      homes = {{static_cast<int>(groups_.size()) - 1, Role::kEpilogue}};
    }
    for (const auto& [id, role] : homes) {
      Draft& group = groups_[id];
      group.size += !masks_.contains(&node);
      group.reduces |= kind == kReduction;
      if (kind == kContraction) {
        group.contraction = &node;
        group.has_weights =
            std::ranges::any_of(node.operands, [&](const Value* v) { return IsWeight(v); });
      }
      for (const Value* operand : node.operands) {
        const Role own = kind == kContraction        ? Role::kOperand
                         : IsOneToOne(node, operand) ? Role::kEpilogue
                                                     : Role::kOther;
        Role& known = uses_[operand][id];
        known = std::max({known, role, own});
      }
    }
    homes_[&node] = std::move(homes);
  }

  static bool Refuses(const Draft& group, const Node& node) {
    return group.size >= kMostMembers || group.root->result()->device != node.result()->device;
  }

  bool IsRepeated(const Node& node) const {
    return KindOf(node) == kView || expansions_.contains(node.result()) || masks_.contains(&node);
  }

  bool CanJoin(const Node& node, const Uses& users) const {
    const auto refuses = [&](const auto& user) { return Refuses(groups_[user.first], node); };
    if (users.empty() || std::ranges::any_of(users, refuses)) return false;
    if (IsRepeated(node)) return true;
    if (node.op == &ir::ops::kConcat && node.operands.size() > kMostChoices) return false;
    const auto [id, role] = *users.begin();
    const Draft& group = groups_[id];
    if (users.size() > 1 || role == Role::kOperand) return false;
    // Such a node goes only where its contraction can follow it.
    if (epilogues_.contains(&node))
      return role == Role::kEpilogue && !group.contraction && !group.reduces;
    return KindOf(node) != kReduction || !group.contraction;
  }

  // Joins a node that others need too to its first user, if that reduces, as a further result. So
  // a residual sum is stored by the kernel that normalises it.
  bool AddResult(const Node& node, Uses& homes) {
    const Uses& users = uses_[node.result()];
    if (KindOf(node) != kElementwise || users.empty() || epilogues_.contains(&node) ||
        IsRepeated(node) || in_attention_.contains(&node)) {
      return false;
    }
    const auto [id, role] = *users.rbegin();
    Draft& group = groups_[id];
    const auto outside = first_outside_use_.find(node.result());
    if (!group.reduces || group.contraction || Refuses(group, node) ||
        in_attention_.contains(group.root) ||
        (outside != first_outside_use_.end() && outside->second <= positions_.at(group.root))) {
      return false;
    }
    group.more_results.push_back(&node);
    homes = {{id, role}};
    return true;
  }

  const ir::Block& block_;
  absl::flat_hash_map<const Node*, ir::FusionKind> kinds_;
  absl::flat_hash_map<const Value*, Footprint> expansions_;
  absl::flat_hash_set<const Value*> derived_weights_;
  absl::flat_hash_set<const Node*> epilogues_;
  absl::flat_hash_set<const Node*> in_attention_;
  absl::flat_hash_set<const Node*> masks_;
  absl::flat_hash_map<const Node*, size_t> positions_;
  absl::flat_hash_map<const Value*, size_t> first_outside_use_;  // By what is in no group.

  // What one sweep decides.
  absl::flat_hash_map<const Value*, Uses> uses_;
  absl::flat_hash_map<const Node*, Uses> homes_;  // The groups that a node is a member of.
  std::vector<Draft> groups_;
};

}  // namespace

Groups FindGroups(const ir::Block& block) { return Grouper(block).Result(); }

}  // namespace heddle::passes
