// Equality constraints between devices, solved by union-find.
//
// Each field of a device is solved apart. So two buffers can share a device and differ in scope,
// and a clash names the two demands that set the very field that differs.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/device.h"
#include "passes/device_planning/origin.h"

namespace heddle::passes {

// That some device has the fields that `device` sets.
struct Demand {
  const ir::VirtualDevice* device = nullptr;
  Origin origin;
};

struct Clash {
  Demand first;
  Demand second;
};

class Unifier {
 public:
  // Stands for a device. Variables count up from 0.
  using Variable = int32_t;

  enum class Scopes : uint8_t { kShared, kApart };

  // Adds an unconstrained variable.
  Variable Add();

  // Each of these changes nothing if it finds a clash. A demand's device must outlive the unifier.
  [[nodiscard]] std::optional<Clash> Require(Variable variable, const Demand& demand);
  [[nodiscard]] std::optional<Clash> Unify(Variable a, Variable b, Scopes scopes = Scopes::kShared);

  // Fills the open fields of each variable as ir::WithDefaults does.
  void Default(const std::vector<Variable>& variables, const Demand& defaults);
  // Exempts a scope from defaults, even if it is open. Call it after all constraints.
  void SettleScope(Variable variable);

  // What is known so far.
  ir::VirtualDevice Device(Variable variable);
  // The same variable for all that must be on one device, whatever their scopes.
  Variable Representative(Variable variable);

 private:
  enum Field : uint8_t { kType, kOrdinal, kTarget, kScope, kFields };
  static constexpr int32_t kOpen = -1;

  // One field of one variable.
  struct Cell {
    int32_t parent = -1;     // For the root of a set, minus the set's size.
    int32_t demand = kOpen;  // For a root, the index of the demand that sets the field.
  };

  static bool Sets(const ir::VirtualDevice& device, int field);
  static bool Agree(const ir::VirtualDevice& a, const ir::VirtualDevice& b, int field);

  Variable Find(Variable variable, int field);
  int32_t& DemandOn(Variable variable, int field);
  // Makes the latest demand set whichever of its fields are open in `variable`.
  void Fill(Variable variable);

  std::vector<std::array<Cell, kFields>> cells_;
  std::vector<Demand> demands_;
};

}  // namespace heddle::passes
