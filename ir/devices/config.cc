#include "ir/devices/config.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>
#include <utility>

#include "absl/container/node_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/invalid.h"
#include "glog/logging.h"

namespace heddle::ir {
namespace {

template <typename Names>
std::string ListDistinct(const Names& names) {
  const std::set<std::string> sorted(names.begin(), names.end());
  return sorted.empty() ? "none" : absl::StrJoin(sorted, ", ");
}

template <typename T>
struct Choice {
  T value;
  std::string_view reason;
};

// `sole_type` is the device type of the compute target, if there is only one.
Choice<Target> ChooseHost(const CompilationConfig::Options& options,
                          const std::optional<std::string>& sole_type) {
  const Target& first = options.targets.front();
  if (options.host) return {*options.host, "it was asked for"};
  if (sole_type && first.host) return {*first.host, "it is the sole target's host"};
  if (sole_type == kCpuType) return {first, "it is the sole target"};
  if (options.kinds.contains("llvm")) return {{"llvm"}, "it is the generic CPU target"};
  return {{"interpreter"}, "LLVM is not loaded"};
}

Choice<std::string> ChooseDefaultType(const CompilationConfig::Options& options,
                                      const std::optional<std::string>& sole_type) {
  if (options.default_type) return {*options.default_type, "it was asked for"};
  if (sole_type) return {*sole_type, "it has the sole target"};
  return {std::string(kCpuType), "there are several targets"};
}

}  // namespace

class CompilationConfig::Interner {
 public:
  explicit Interner(Target host) : host_(std::make_shared<const Target>(std::move(host))) {}

  const std::shared_ptr<const Target>& host() const { return host_; }

  // `device` must have a target.
  const VirtualDevice* Intern(const VirtualDevice& device) {
    const std::lock_guard lock(mutex_);
    if (const auto it = devices_.find(device); it != devices_.end()) return &*it;
    // Equality ignores hosts, so the one that is kept must not depend on which device came first.
    VirtualDevice kept = device;
    kept.target->host = *kept.target == *host_ ? nullptr : host_;
    return &*devices_.insert(std::move(kept)).first;
  }

 private:
  struct Hash {
    size_t operator()(const VirtualDevice& device) const {
      return absl::HashOf(device.type, device.ordinal, device.target->kind, device.scope);
    }
  };

  const std::shared_ptr<const Target> host_;
  std::mutex mutex_;
  absl::node_hash_set<VirtualDevice, Hash> devices_;
};

absl::StatusOr<CompilationConfig> CompilationConfig::Create(Options options) {
  if (options.targets.empty()) return Invalid("there must be at least one compute target");
  CompilationConfig config;
  config.kinds_ = options.kinds;
  std::optional<std::string> sole_type;
  for (const Target& target : options.targets) {
    ABSL_ASSIGN_OR_RETURN(const std::string type, config.TypeOf(target));
    if (const Target* other = config.FindTarget(type)) {
      return Invalid("the targets \"", other->ToString(), "\" and \"", target.ToString(),
                     "\" are both for devices of type \"", type, "\". Give one target per type.");
    }
    config.targets_.push_back(target);
    if (options.targets.size() == 1) sole_type = type;
  }

  const auto [host, host_reason] = ChooseHost(options, sole_type);
  if (host.host) {
    return Invalid("the host \"", host.ToString(), "\" cannot have a host of its own, but has \"",
                   host.host->ToString(), "\"");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string host_type, config.TypeOf(host));
  config.interner_ = std::make_shared<Interner>(host);
  config.host_ = config.interner_->Intern({.type = host_type, .ordinal = 0, .target = host});

  const auto [type, type_reason] = ChooseDefaultType(options, sole_type);
  if (const auto types = std::views::values(config.kinds_);
      options.default_type && std::ranges::count(types, type) == 0) {
    return Invalid("\"", type, "\" is not a device type. The types are: ", ListDistinct(types));
  }
  if (!config.FindTarget(type)) {
    return Invalid("the default device has the type \"", type,
                   "\", but no compute target does. Add one, or choose another default device.");
  }
  ABSL_ASSIGN_OR_RETURN(config.default_device_, config.Canonicalize({.type = type, .ordinal = 0}));

  if (options.reserve) {
    ABSL_ASSIGN_OR_RETURN(const std::string reserve_type, config.TypeOf(*options.reserve));
    if (!config.FindTarget(reserve_type)) config.targets_.push_back(*options.reserve);
  }
  for (Target& target : config.targets_) target.host = config.interner_->host();

  VLOG(1) << "the host is " << ToString(config.host()) << ", since " << host_reason;
  VLOG(1) << "the default device is " << ToString(config.default_device()) << ", since "
          << type_reason;
  return config;
}

const Target* CompilationConfig::FindTarget(std::string_view type) const {
  const auto it = std::ranges::find_if(
      targets_, [&](const Target& target) { return kinds_.at(target.kind) == type; });
  return it == targets_.end() ? nullptr : &*it;
}

const Target* CompilationConfig::homogeneous_target() const {
  return targets_.size() == 1 ? &targets_.front() : nullptr;
}

absl::StatusOr<std::string> CompilationConfig::TypeOf(const Target& target) const {
  if (const auto it = kinds_.find(target.kind); it != kinds_.end()) return it->second;
  return absl::NotFoundError(
      absl::StrCat("no plugin provides the target \"", target.kind,
                   "\". The targets are: ", ListDistinct(std::views::keys(kinds_))));
}

absl::StatusOr<const VirtualDevice*> CompilationConfig::Canonicalize(
    const VirtualDevice& device) const {
  if (!device.type) return Invalid("a device needs a type, but this is ", ToString(device));
  if (device.target) {
    ABSL_ASSIGN_OR_RETURN(const std::string type, TypeOf(*device.target));
    if (type == *device.type) return interner_->Intern(device);
    return Invalid("the target \"", device.target->ToString(), "\" is for devices of type \"", type,
                   "\", not \"", *device.type, "\"");
  }
  const Target* target = FindTarget(*device.type);
  if (!target) {
    return Invalid("no compute target is for devices of type \"", *device.type, "\". Add one.");
  }
  VirtualDevice filled = device;
  filled.target = *target;
  return interner_->Intern(filled);
}

}  // namespace heddle::ir
