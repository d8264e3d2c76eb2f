#include "passes/device_planning/unifier.h"

#include <utility>

namespace heddle::passes {
namespace {

const ir::VirtualDevice kUnconstrained;

}  // namespace

Unifier::Variable Unifier::Add() {
  cells_.emplace_back();
  return static_cast<Variable>(cells_.size() - 1);
}

std::optional<Clash> Unifier::Require(Variable variable, const Demand& demand) {
  for (int field = 0; field < kFields; ++field) {
    const int32_t old = DemandOn(variable, field);
    if (old == kOpen || !Sets(*demand.device, field)) continue;
    if (!Agree(*demands_[old].device, *demand.device, field)) return Clash{demands_[old], demand};
  }
  demands_.push_back(demand);
  Fill(variable);
  return std::nullopt;
}

std::optional<Clash> Unifier::Unify(Variable a, Variable b, Scopes scopes) {
  const int fields = scopes == Scopes::kShared ? kFields : kScope;
  for (int field = 0; field < fields; ++field) {
    const int32_t first = DemandOn(a, field);
    const int32_t second = DemandOn(b, field);
    if (first == kOpen || second == kOpen) continue;
    if (!Agree(*demands_[first].device, *demands_[second].device, field)) {
      return Clash{demands_[first], demands_[second]};
    }
  }
  for (int field = 0; field < fields; ++field) {
    Variable larger = Find(a, field);
    Variable smaller = Find(b, field);
    if (larger == smaller) continue;
    if (cells_[larger][field].parent > cells_[smaller][field].parent) std::swap(larger, smaller);
    Cell& root = cells_[larger][field];
    Cell& child = cells_[smaller][field];
    root.parent += std::exchange(child.parent, larger);
    if (root.demand == kOpen) root.demand = child.demand;
  }
  return std::nullopt;
}

void Unifier::Default(const std::vector<Variable>& variables, const Demand& defaults) {
  demands_.push_back(defaults);
  for (const Variable variable : variables) {
    const int32_t type = DemandOn(variable, kType);
    if (type == kOpen || Agree(*demands_[type].device, *defaults.device, kType)) Fill(variable);
  }
}

void Unifier::SettleScope(Variable variable) {
  int32_t& demand = DemandOn(variable, kScope);
  if (demand != kOpen) return;
  demand = static_cast<int32_t>(demands_.size());
  demands_.push_back({&kUnconstrained});
}

ir::VirtualDevice Unifier::Device(Variable variable) {
  const auto source = [&](int field) -> const ir::VirtualDevice& {
    const int32_t demand = DemandOn(variable, field);
    return demand == kOpen ? kUnconstrained : *demands_[demand].device;
  };
  return {source(kType).type, source(kOrdinal).ordinal, source(kTarget).target,
          source(kScope).scope};
}

Unifier::Variable Unifier::Representative(Variable variable) { return Find(variable, kType); }

bool Unifier::Sets(const ir::VirtualDevice& device, int field) {
  return std::array{device.type.has_value(), device.ordinal.has_value(), device.target.has_value(),
                    device.scope.has_value()}[field];
}

bool Unifier::Agree(const ir::VirtualDevice& a, const ir::VirtualDevice& b, int field) {
  if (&a == &b) return true;  // The usual case, since devices are interned.
  switch (field) {
    case kType:
      return a.type == b.type;
    case kOrdinal:
      return a.ordinal == b.ordinal;
    case kTarget:
      return a.target == b.target;
    default:
      return a.scope == b.scope;
  }
}

// Union by size keeps each tree's depth logarithmic, and this halves the paths that it walks.
Unifier::Variable Unifier::Find(Variable variable, int field) {
  while (true) {
    int32_t& parent = cells_[variable][field].parent;
    if (parent < 0) return variable;
    if (const int32_t grandparent = cells_[parent][field].parent; grandparent >= 0) {
      parent = grandparent;
    }
    variable = parent;
  }
}

int32_t& Unifier::DemandOn(Variable variable, int field) {
  return cells_[Find(variable, field)][field].demand;
}

void Unifier::Fill(Variable variable) {
  for (int field = 0; field < kFields; ++field) {
    int32_t& demand = DemandOn(variable, field);
    if (demand == kOpen && Sets(*demands_.back().device, field)) {
      demand = static_cast<int32_t>(demands_.size() - 1);
    }
  }
}

}  // namespace heddle::passes
