#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace heddle::ir {

// What to generate code for, written KIND[:KEY=VALUE,...], as in "llvm:cpu=x86-64-v3". The plugin
// that provides the kind gives the options their meaning.
struct Target {
  std::string kind;
  std::map<std::string, std::string> options;
  // The target of the code that launches this one's kernels. Comparisons ignore it.
  std::shared_ptr<const Target> host;

  static absl::StatusOr<Target> Parse(std::string_view text);
  std::string ToString() const;

  friend bool operator==(const Target& a, const Target& b) {
    return a.kind == b.kind && a.options == b.options;
  }
};

// Where a value is stored. A primitive runs where its result is. Any field may be left open.
struct VirtualDevice {
  std::optional<std::string> type;  // "cpu", or one that a plugin adds.
  std::optional<int> ordinal;
  std::optional<Target> target;
  std::optional<std::string> scope;  // An opaque label for a kind of memory.

  bool unconstrained() const { return *this == VirtualDevice{}; }

  friend bool operator==(const VirtualDevice&, const VirtualDevice&) = default;
};

// Merges two devices field by field. There is none if a field is set differently in each.
std::optional<VirtualDevice> Join(const VirtualDevice& a, const VirtualDevice& b);
// Fills the open fields of `device` from `defaults`, unless their types differ.
VirtualDevice WithDefaults(VirtualDevice device, const VirtualDevice& defaults);

// For messages, as "cuda:1". An open field is left out.
std::string ToString(const VirtualDevice& device);

}  // namespace heddle::ir
