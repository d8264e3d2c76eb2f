#include "passes/fuse/grouping.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "passes/common/expansions.h"
#include "passes/fuse/kind.h"

namespace heddle::passes {
namespace {

using enum ir::FusionKind;
using ir::Node;
using ir::Value;

// Bounds the size of a kernel's expressions, and so the time to compile it.
constexpr int kMostMembers = 96;

// How a group uses a value, from the least demanding to the most.
enum class Role : uint8_t {
  kEpilogue,  // One to one, all the way to the group's result.
  kOther,
  kFactor,  // As an operand of a contraction.
};
using Uses = std::map<int, Role>;  // By group.

struct Group {
  const Node* root = nullptr;
  Uses users;  // Of the root. Empty if something other than a group needs it.
  const Node* contraction = nullptr;
  bool reduces = false;
  int size = 0;
  int merged_into = -1;
};

// Sweeps backward. A node joins the group that holds all of its users if that suits both, and
// otherwise starts a group of its own.
class Grouper {
 public:
  explicit Grouper(const ir::Block& block) : block_(block) {
    needed_outside_.insert(block.results.begin(), block.results.end());
    for (const Node& node : block.nodes) kinds_[&node] = FusionKindOf(node);
    FindExpansions();
    FindEpilogues();
    for (const Node& node : std::views::reverse(block.nodes)) Place(node);
    MergeAttention();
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
        const Group& group = groups_[id];
        std::vector<const Node*>& members =
            result[(group.merged_into < 0 ? group : groups_[group.merged_into]).root];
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

  void FindExpansions() {
    for (const Node& node : block_.nodes) {
      if (KindOf(node) != kView && KindOf(node) != kElementwise && KindOf(node) != kInjective)
        continue;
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
    absl::flat_hash_set<const Value*> stored = needed_outside_;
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

  void Place(const Node& node) {
    const ir::FusionKind kind = KindOf(node);
    if (kind == kOpaque) {
      const auto need = [&](const std::vector<Value*>& v) {
        needed_outside_.insert(v.begin(), v.end());
      };
      const auto need_all = [&](const Node& n) {
        need(n.operands);
        for (const ir::Block& inner : n.blocks) need(inner.results);
      };
      need_all(node);
      for (const ir::Block& inner : node.blocks) ir::Walk(inner, need_all);
      return;
    }
    Uses homes = needed_outside_.contains(node.result()) ? Uses{} : uses_[node.result()];
    if (!CanJoin(node, homes)) {
      groups_.push_back({.root = &node, .users = std::move(homes)});
      homes = {{static_cast<int>(groups_.size()) - 1, Role::kEpilogue}};
    }
    for (const auto& [id, role] : homes) {
      Group& group = groups_[id];
      ++group.size;
      group.reduces |= kind == kReduction;
      if (kind == kContraction) group.contraction = &node;
      for (const Value* operand : node.operands) {
        const Role own = kind == kContraction        ? Role::kFactor
                         : IsOneToOne(node, operand) ? Role::kEpilogue
                                                     : Role::kOther;
        Role& known = uses_[operand][id];
        known = std::max({known, role, own});
      }
    }
    homes_[&node] = std::move(homes);
  }

  bool CanJoin(const Node& node, const Uses& users) const {
    const auto refuses = [&](const auto& user) {
      const Group& group = groups_[user.first];
      return group.size >= kMostMembers || group.root->result()->device != node.result()->device;
    };
    if (users.empty() || std::ranges::any_of(users, refuses)) return false;
    if (KindOf(node) == kView || expansions_.contains(node.result())) return true;
    const auto [id, role] = *users.begin();
    const Group& group = groups_[id];
    if (users.size() > 1 || role == Role::kFactor) return false;
    // Such a node goes only where its contraction can follow it.
    if (epilogues_.contains(&node))
      return role == Role::kEpilogue && !group.contraction && !group.reduces;
    return KindOf(node) != kReduction || !group.contraction;
  }

  // The group that alone uses `group`, or -1.
  static int SoleUser(const Group& group) {
    return group.users.size() == 1 ? group.users.begin()->first : -1;
  }

  // Weights are better read by one large contraction than by one per block of rows.
  bool ContractsActivations(const Group& group) const {
    const auto is_weight = [&](const Value* operand) { return IsWeight(operand); };
    return group.contraction && std::ranges::none_of(group.contraction->operands, is_weight);
  }

  // Merges scores -> row-wise reduction -> weighted sum, so the scores need never be stored whole.
  void MergeAttention() {
    absl::flat_hash_set<int> taken;
    for (int id = 0; id < std::ssize(groups_); ++id) {
      Group& scores = groups_[id];
      const int middle = SoleUser(scores);
      if (middle < 0 || taken.contains(middle) || !ContractsActivations(scores)) continue;
      Group& weights = groups_[middle];
      const int last = SoleUser(weights);
      if (last < 0 || taken.contains(last) || !weights.reduces || weights.contraction ||
          weights.users.at(last) != Role::kFactor || !ContractsActivations(groups_[last]) ||
          weights.root->result()->type.shape != scores.root->result()->type.shape) {
        continue;
      }
      scores.merged_into = weights.merged_into = last;
      taken.insert({id, middle, last});
    }
  }

  const ir::Block& block_;
  absl::flat_hash_map<const Node*, ir::FusionKind> kinds_;
  absl::flat_hash_map<const Value*, Footprint> expansions_;
  absl::flat_hash_set<const Value*> derived_weights_;
  absl::flat_hash_set<const Node*> epilogues_;
  absl::flat_hash_set<const Value*> needed_outside_;
  absl::flat_hash_map<const Value*, Uses> uses_;
  absl::flat_hash_map<const Node*, Uses> homes_;  // The groups that a node is a member of.
  std::vector<Group> groups_;
};

}  // namespace

Groups FindGroups(const ir::Block& block) { return Grouper(block).Result(); }

}  // namespace heddle::passes
