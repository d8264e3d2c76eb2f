// Which targets a compilation uses, and which devices are its host and its default.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/device.h"

namespace heddle::ir {

inline constexpr std::string_view kCpuType = "cpu";

// Immutable, safe to share among threads, and cheap to move.
class CompilationConfig {
 public:
  struct Options {
    // The device type of each kind of target that is loaded, as in {"llvm", "cpu"}.
    std::map<std::string, std::string> kinds;
    std::vector<Target> targets;  // The compute targets: at least one, and one per device type.
    std::optional<Target> host;
    // The default device's type. If absent, it is the sole target's, or else the CPU.
    std::optional<std::string> default_type;
    // A further compute target, if none has its type. It has no say in the host or the default.
    std::optional<Target> reserve;
  };

  // The host is the first of these that exists:
  //
  //   1. `options.host`.
  //   2. The host of the sole compute target.
  //   3. The sole compute target, if it is a CPU's.
  //   4. "llvm" with no options if that kind is loaded, and otherwise "interpreter".
  static absl::StatusOr<CompilationConfig> Create(Options options);

  // Both are canonical, with ordinal 0 and an open scope.
  const VirtualDevice& host() const { return *host_; }
  const VirtualDevice& default_device() const { return *default_device_; }

  // The compute targets, in the order given. The host of each is the host's target.
  const std::vector<Target>& targets() const { return targets_; }
  // The compute target of a device type, or null.
  const Target* FindTarget(std::string_view type) const;
  // The compute target if there is only one, or null.
  const Target* homogeneous_target() const;
  // The type of the devices that run `target`'s code. Fails if its kind is not loaded.
  absl::StatusOr<std::string> TypeOf(const Target& target) const;

  // Fills an open target with the compute target of the device's type, and interns the result:
  // equal devices give the same pointer, which is valid for as long as this config. Fails if the
  // device has no type, if its target is for another type, or if there is no target to give it.
  absl::StatusOr<const VirtualDevice*> Canonicalize(const VirtualDevice& device) const;

 private:
  class Interner;

  CompilationConfig() = default;

  std::map<std::string, std::string> kinds_;
  std::vector<Target> targets_;
  std::shared_ptr<Interner> interner_;
  const VirtualDevice* host_ = nullptr;
  const VirtualDevice* default_device_ = nullptr;
};

}  // namespace heddle::ir
