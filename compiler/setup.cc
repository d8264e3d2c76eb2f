#include "compiler/setup.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/byte_count.h"
#include "base/invalid.h"
#include "compiler/pins.h"
#include "glog/logging.h"
#include "ir/ops.h"
#include "runtime/device/driver.h"

namespace heddle {
namespace {

using ir::kCpuType;

// The options of a target that concern its devices and not its code.
struct DeviceOptions {
  std::optional<int> ordinal;
  std::optional<int64_t> memory_bytes;
};

std::string TypeOf(const TargetDef& backend) {
  return backend.driver.empty() ? std::string(kCpuType) : backend.driver;
}

absl::StatusOr<HeddleDeviceInfo> Describe(const TargetDef& backend, int ordinal,
                                          const PluginSet& plugins) {
  ABSL_ASSIGN_OR_RETURN(const auto driver,
                        runtime::Driver::Wrap(backend.driver, plugins.FindDriver(backend.driver)));
  return driver.DescribeDevice(ordinal);
}

absl::StatusOr<DeviceOptions> TakeDeviceOptions(const TargetDef& backend, ir::Target& target) {
  DeviceOptions options;
  if (!backend.driver.empty()) {
    const auto option = target.options.extract("device");
    if (option &&
        (!absl::SimpleAtoi(option.mapped(), &options.ordinal.emplace()) || *options.ordinal < 0)) {
      return Invalid("the target's option \"device\" must be a number from 0 up, but is \"",
                     option.mapped(), "\"");
    }
  }
  if (const auto option = target.options.extract("memory")) {
    options.memory_bytes = ParseBytes(option.mapped());
    if (!options.memory_bytes) {
      return Invalid(
          "the target's option \"memory\" must be a size such as 512MiB or 1.5GiB, but is \"",
          option.mapped(), "\"");
    }
  }
  return options;
}

absl::Status FillArchitecture(const TargetDef& backend, int ordinal, const PluginSet& plugins,
                              ir::Target& target) {
  if (!backend.needs_arch || target.options.contains("arch")) return absl::OkStatus();
  const absl::StatusOr<HeddleDeviceInfo> info = Describe(backend, ordinal, plugins);
  if (!info.ok()) {
    return {info.status().code(),
            absl::StrCat(absl::StripSuffix(info.status().message(), "."),
                         ". To compile without the device, name its architecture: ", target.kind,
                         ":arch=NAME")};
  }
  target.options["arch"] = info->architecture;
  return absl::OkStatus();
}

// The devices that the module's text records. An annotation or a copy counts as an open one.
std::vector<ir::VirtualDevice> RecordedDevices(const ir::Module& module) {
  std::vector<ir::VirtualDevice> devices;
  const auto add = [&](const auto& values) {
    for (const auto& value : values) {
      if (!value->device.unconstrained()) devices.push_back(value->device);
    }
  };
  for (const ir::Function& function : module.functions) {
    add(function.body.params);
    ir::Walk(function.body, [&](const ir::Node& node) {
      if (node.op == &ir::ops::kOnDevice || node.op == &ir::ops::kDeviceCopy)
        devices.emplace_back();
      add(node.results);
      for (const ir::Block& inner : node.blocks) add(inner.params);
    });
    for (const ir::Output& output : function.outputs) {
      if (!output.device.unconstrained()) devices.push_back(output.device);
    }
  }
  return devices;
}

std::vector<std::string> SourceNodes(const ir::Module& module,
                                     std::span<const std::string> reported) {
  std::vector<std::string> names;
  absl::flat_hash_set<std::string_view> seen;
  const auto add = [&](std::span<const std::string> more) {
    for (const std::string& name : more) {
      if (seen.insert(name).second) names.push_back(name);
    }
  };
  add(reported);
  if (!reported.empty()) return names;
  for (const ir::Function& function : module.functions) {
    ir::Walk(function.body, [&](const ir::Node& node) { add(node.sources); });
  }
  return names;
}

class DeviceChooser {
 public:
  // `named` are the devices that pins and the module mention.
  DeviceChooser(const PluginSet& plugins, const CompileOptions& options,
                std::span<const ir::VirtualDevice> named)
      : plugins_(plugins), options_(options), named_(named) {}

  absl::StatusOr<ir::CompilationConfig> Configure(std::vector<std::string>& warnings) {
    const ir::Target native = {plugins_.FindTarget("llvm") || !plugins_.FindTarget("interpreter")
                                   ? "llvm"
                                   : "interpreter"};
    ir::CompilationConfig::Options config = {.targets = options_.targets,
                                             .host = options_.host,
                                             .default_type = options_.default_device};
    // Whoever names the host's CPU wants no code for another.
    const TargetDef* host = options_.host ? plugins_.FindTarget(options_.host->kind) : nullptr;
    config.reserve = host && TypeOf(*host) == kCpuType ? *options_.host : native;
    for (const TargetDef* backend : plugins_.targets()) {
      config.kinds[backend->name] = TypeOf(*backend);
    }
    if (config.targets.empty()) {
      config.targets = {native};
      if (native.kind != "llvm") {
        warnings.emplace_back(
            "the LLVM plugin is missing, so the model is interpreted, which is very slow");
      }
    }
    for (ir::Target& target : config.targets) {
      const TargetDef* backend = plugins_.FindTarget(target.kind);
      if (!backend) continue;  // The config reports that.
      DeviceOptions& own = asked_[TypeOf(*backend)];
      ABSL_ASSIGN_OR_RETURN(own, TakeDeviceOptions(*backend, target));
      ABSL_RETURN_IF_ERROR(FillArchitecture(*backend, own.ordinal.value_or(0), plugins_, target));
    }
    return ir::CompilationConfig::Create(std::move(config));
  }

  absl::StatusOr<std::vector<AvailableDevice>> List(const ir::CompilationConfig& config) const {
    std::vector<AvailableDevice> devices;
    for (const ir::Target& target : config.targets()) {
      const TargetDef& backend = *plugins_.FindTarget(target.kind);
      const std::string type = TypeOf(backend);
      const auto asked = asked_.find(type);
      const DeviceOptions own = asked == asked_.end() ? DeviceOptions() : asked->second;
      const bool fallback_only =
          asked == asked_.end() && std::ranges::count(named_, type, &ir::VirtualDevice::type) == 0;
      const std::map<int, int64_t> present = Discover(backend, target);
      for (const int ordinal : Ordinals(backend, own, present)) {
        ABSL_ASSIGN_OR_RETURN(const ir::VirtualDevice* device,
                              config.Canonicalize({.type = type, .ordinal = ordinal}));
        std::optional<int64_t> memory = own.memory_bytes;
        if (!memory && present.contains(ordinal)) memory = present.at(ordinal);
        devices.push_back({*device, &backend, memory, fallback_only});
      }
    }
    std::ranges::stable_partition(devices, [&](const AvailableDevice& available) {
      return available.device.type == config.default_device().type;
    });
    return devices;
  }

 private:
  // The memory of each device here that runs `target`'s code, by ordinal. Only placing by cost
  // needs to know.
  std::map<int, int64_t> Discover(const TargetDef& backend, const ir::Target& target) const {
    std::map<int, int64_t> found;
    if (options_.placement != Placement::kAuto || backend.driver.empty()) return found;
    for (int ordinal = 0;; ++ordinal) {
      const absl::StatusOr<HeddleDeviceInfo> info = Describe(backend, ordinal, plugins_);
      if (!info.ok()) return found;
      if (!backend.needs_arch || target.options.at("arch") == info->architecture) {
        found[ordinal] = info->memory_bytes;
      }
    }
  }

  // The type's default comes first.
  std::vector<int> Ordinals(const TargetDef& backend, const DeviceOptions& own,
                            const std::map<int, int64_t>& present) const {
    std::set<int> others;
    for (const ir::VirtualDevice& device : named_) {
      if (device.type == backend.driver && device.ordinal) others.insert(*device.ordinal);
    }
    if (!own.ordinal) {
      for (const auto& [ordinal, memory] : present) others.insert(ordinal);
    }
    std::vector<int> ordinals = {
        own.ordinal.value_or(present.empty() ? 0 : present.begin()->first)};
    others.erase(ordinals[0]);
    ordinals.insert(ordinals.end(), others.begin(), others.end());
    return ordinals;
  }

  const PluginSet& plugins_;
  const CompileOptions& options_;
  const std::span<const ir::VirtualDevice> named_;
  std::map<std::string, DeviceOptions> asked_;  // By type, for the targets that the user gave.
};

// The device that `pin` means if nothing weighs the choice.
absl::StatusOr<ir::VirtualDevice> Resolve(const Pin& pin,
                                          std::span<const AvailableDevice> devices) {
  for (const AvailableDevice& available : devices) {
    if (ir::Join(available.device, pin.device)) return available.device;
  }
  return Invalid("--place ", pin.glob, "=", ir::ToString(pin.device), ": ",
                 pin.device.type == kCpuType
                     ? "all of the CPU's cores are one device, cpu:0"
                     : "no target is for that type of device. Add one with --target.");
}

absl::Status CheckPassOptions(const PassOptions& given, const PluginSet& plugins) {
  std::map<std::string, bool> repeats;
  for (const PassDef* pass : plugins.passes()) {
    for (const PassOption& option : pass->options) repeats.emplace(option.name, option.repeats);
  }
  for (const auto& [name, values] : given) {
    if (!repeats.contains(name)) {
      return absl::FailedPreconditionError(
          absl::StrCat("no plugin provides a pass with the option \"", name,
                       "\". `heddle plugins` lists those that there are"));
    }
    if (values.size() > 1 && !repeats[name])
      return Invalid("the option \"", name, "\" can be given only once");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> DescribeDevicesAndToolchains(const PluginSet& plugins,
                                                         const CompileOptions& options) {
  DeviceChooser chooser(plugins, options, /*named=*/{});
  std::vector<std::string> warnings;
  ABSL_ASSIGN_OR_RETURN(const ir::CompilationConfig config, chooser.Configure(warnings));
  ABSL_ASSIGN_OR_RETURN(const std::vector<AvailableDevice> devices, chooser.List(config));
  std::string text;
  for (const auto& [device, backend, memory_bytes, fallback_only] : devices) {
    if (backend->driver.empty()) continue;
    if (!backend->describe_toolchain) return absl::UnimplementedError("its toolchain is unknown");
    ABSL_ASSIGN_OR_RETURN(const std::string toolchain, backend->describe_toolchain(*device.target));
    absl::StrAppend(&text, ir::ToString(device), device.target->ToString(), " ",
                    memory_bytes.value_or(-1), " ", toolchain, "\n");
  }
  return text;
}

absl::StatusOr<Setup> SetUp(ir::Module& module, const PluginSet& plugins,
                            const CompileOptions& options,
                            std::span<const std::string> source_nodes) {
  ABSL_RETURN_IF_ERROR(CheckPassOptions(options.pass_options, plugins));
  Setup setup = {.context = {.options = options.pass_options, .placement = options.placement},
                 .source_nodes = SourceNodes(module, source_nodes)};
  PassContext& context = setup.context;
  std::vector<ir::VirtualDevice> named = RecordedDevices(module);
  setup.needs_planning = !named.empty();
  for (const Pin& pin : options.pins) named.push_back(pin.device);

  DeviceChooser chooser(plugins, options, named);
  ABSL_ASSIGN_OR_RETURN(ir::CompilationConfig config, chooser.Configure(context.warnings));
  ABSL_ASSIGN_OR_RETURN(context.devices, chooser.List(config));
  setup.config = std::make_unique<const ir::CompilationConfig>(std::move(config));
  context.config = setup.config.get();
  for (const AvailableDevice& available : context.devices) {
    VLOG(1) << "compiling for " << ir::ToString(available.device)
            << (available.fallback_only ? ", if a node can run nowhere else" : "");
    setup.needs_planning |= available.device.type != kCpuType || available.memory_bytes;
  }

  for (const Pin& pin : options.pins) ABSL_RETURN_IF_ERROR(Resolve(pin, context.devices).status());
  ABSL_ASSIGN_OR_RETURN(const PinsByNode pins, MatchPins(options.pins, setup.source_nodes));
  for (const auto& [name, pin] : pins) {
    context.decisions[name] = {
        *Resolve(*pin, context.devices),
        absl::StrCat("pinned by --place ", pin->glob, "=", ir::ToString(pin->device))};
  }
  // With one device a pin could only keep nodes from fusing.
  if (context.devices.size() > 1) AttachPins(pins, module);
  return setup;
}

}  // namespace heddle
