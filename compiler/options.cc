#include "compiler/options.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/byte_count.h"
#include "base/invalid.h"
#include "base/limits.h"
#include "runtime/host/thread_pool.h"
#include "runtime/host/workers.h"

namespace heddle {
namespace {

using enum OptionDef::Affects;

constexpr bool kOnce = false;
constexpr bool kRepeats = true;

absl::Status AddTarget(const std::string& text, ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(options.compile.targets.emplace_back(), ir::Target::Parse(text));
  return absl::OkStatus();
}

absl::Status SetHost(const std::string& text, ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(options.compile.host, ir::Target::Parse(text));
  return absl::OkStatus();
}

absl::Status SetDefaultDevice(const std::string& type, ModelOptions& options) {
  options.compile.default_device = type;
  return absl::OkStatus();
}

absl::Status AddPin(const std::string& text, ModelOptions& options) {
  const size_t equals = text.rfind('=');
  const std::string device = equals == std::string::npos ? "" : text.substr(equals + 1);
  const size_t colon = device.find(':');
  Pin pin = {text.substr(0, equals), {.type = device.substr(0, colon)}};
  if (pin.glob.empty() || pin.device.type->empty() ||
      (colon != std::string::npos &&
       (!absl::SimpleAtoi(device.substr(colon + 1), &pin.device.ordinal.emplace()) ||
        pin.device.ordinal < 0))) {
    return Invalid("write GLOB=TYPE or GLOB=TYPE:ORDINAL");
  }
  options.compile.pins.push_back(std::move(pin));
  return absl::OkStatus();
}

absl::Status SetPlacement(const std::string& mode, ModelOptions& options) {
  if (mode != "auto" && mode != "default") {
    return Invalid("write auto or default");
  }
  options.compile.placement = mode == "auto" ? Placement::kAuto : Placement::kDefaultDevice;
  return absl::OkStatus();
}

absl::Status SetPrecision(const std::string& name, ModelOptions& options) {
  if (name != "f32" && name != "bf16" && name != "f16" && name != "int8")
    return Invalid("write f32, bf16, f16 or int8");
  if (name != "f32") options.compile.pass_options["precision"] = {name};
  return absl::OkStatus();
}

absl::Status KeepFloat(const std::string& glob, ModelOptions& options) {
  options.compile.pass_options["keep-float"].push_back(glob);
  return absl::OkStatus();
}

absl::Status SetCalibration(const std::string& folder, ModelOptions& options) {
  options.calibration = folder;
  return absl::OkStatus();
}

absl::Status AddWrt(const std::string& name, ModelOptions& options) {
  options.compile.pass_options["wrt"].push_back(name);
  options.import.replaceable.insert(name);
  return absl::OkStatus();
}

absl::Status AddOf(const std::string& name, ModelOptions& options) {
  options.compile.pass_options["of"].push_back(name);
  return absl::OkStatus();
}

absl::Status AddPassOption(const std::string& text, ModelOptions& options) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) return Invalid("write NAME=VALUE");
  const std::string name = text.substr(0, equals);
  if (std::ranges::count(OptionDefs(), name, &OptionDef::name) > 0)
    return Invalid("write --", name);
  options.compile.pass_options[name].push_back(text.substr(equals + 1));
  return absl::OkStatus();
}

// Adds NAME=N to `fixed`.
template <typename Number>
absl::Status Fix(const std::string& text, Number most, std::map<std::string, Number>& fixed) {
  const size_t equals = text.rfind('=');
  Number value = 0;
  if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &value) ||
      value < 0) {
    return Invalid("write NAME=N, where N is a whole number");
  }
  if (value > most) return Invalid("the limit is ", most);
  if (!fixed.emplace(text.substr(0, equals), value).second) return Invalid("this is already fixed");
  return absl::OkStatus();
}

absl::Status SetDim(const std::string& text, ModelOptions& options) {
  const std::string name = text.substr(0, text.rfind('='));
  const std::vector<std::string> ends = absl::StrSplit(text.substr(name.size()), "..");
  ImportOptions& import = options.import;
  if (import.hinted_dims.contains(name)) return Invalid("this already has a range");
  if (ends.size() == 1) return Fix(text, INT64_MAX, import.fixed_dims);
  if (import.fixed_dims.contains(name)) return Invalid("this is already fixed");
  ir::SizeHint& hint = import.hinted_dims[name];
  if (ends.size() > 2 || !absl::SimpleAtoi(ends[0].substr(1), &hint.least) ||
      !absl::SimpleAtoi(ends[1], &hint.most) || hint.least < 0 || hint.most < hint.least) {
    return Invalid(
        "write NAME=LEAST..MOST, with whole numbers of which the first is not the greater");
  }
  return absl::OkStatus();
}

absl::Status FixRank(const std::string& text, ModelOptions& options) {
  return Fix(text, kMaxRank, options.import.fixed_ranks);
}

absl::Status SetSideFolder(const std::string& folder, ModelOptions& options) {
  if (folder.empty()) return Invalid("name a folder");
  options.side_folder = folder;
  return absl::OkStatus();
}

absl::Status AddReplaceable(const std::string& name, ModelOptions& options) {
  options.weights.insert(name);
  options.import.replaceable.insert(name);
  return absl::OkStatus();
}

absl::Status AddTie(const std::string& text, ModelOptions& options) {
  options.compile.pass_options["state"].push_back(text);
  if (text == "auto") {
    options.import.state_inputs.emplace_back("past*");
    return absl::OkStatus();
  }
  const size_t equals = text.find('=');
  const std::string output = text.substr(0, equals);
  const std::string input = equals == std::string::npos ? "" : text.substr(equals + 1);
  const auto stars = std::ranges::count(output, '*');
  if (output.empty() || input.empty() || stars > 1 || stars != std::ranges::count(input, '*')) {
    return Invalid("write OUTPUT=INPUT, with one * in both names or in neither, or write auto");
  }
  options.import.state_inputs.push_back(input);
  return absl::OkStatus();
}

absl::Status KeepLast(const std::string& text, ModelOptions& options) {
  options.compile.pass_options["last"].push_back(text);
  return absl::OkStatus();
}

absl::Status AddPluginFolder(const std::string& folder, ModelOptions& options) {
  options.plugin_path.push_back(folder);
  return absl::OkStatus();
}

absl::Status SetThreads(const std::string& text, ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(options.compile.threads, runtime::ParseThreads(text));
  return absl::OkStatus();
}

absl::Status SetCache(const std::string& folder, ModelOptions& options) {
  if (folder.empty()) return Invalid("name a folder, or write on or off");
  if (folder != "on") options.cache.folder = folder == "off" ? "" : folder;
  return absl::OkStatus();
}

absl::Status SetCacheLimit(const std::string& text, ModelOptions& options) {
  const std::optional<int64_t> bytes = ParseBytes(text);
  if (!bytes) return Invalid("write a size such as 512MiB or 1.5GiB");
  options.cache.limit_bytes = *bytes;
  return absl::OkStatus();
}

constexpr OptionDef kOptions[] = {
    {"target", "KIND[:KEY=VALUE,...]", "One per type of device. The default is llvm for this CPU",
     kProgram, kRepeats, AddTarget},
    {"host", "TARGET", "The target of the code that steers the devices", kProgram, kOnce, SetHost},
    {"default-device", "TYPE", "Where unpinned nodes run", kProgram, kOnce, SetDefaultDevice},
    {"place", "GLOB=TYPE[:ORDINAL]", "Runs the nodes whose names match on this device", kProgram,
     kRepeats, AddPin},
    {"placement", "auto|default", "auto places the unpinned nodes by cost", kProgram, kOnce,
     SetPlacement},
    {"precision", "f32|bf16|f16|int8", "What the float32 operands of contractions are rounded to",
     kProgram, kOnce, SetPrecision},
    {"keep-float", "GLOB", "Exempts the nodes whose names match from --precision", kProgram,
     kRepeats, KeepFloat},
    {"calibration", "DIR", "Holds test_data_set_N, with typical inputs for int8", kProgram, kOnce,
     SetCalibration},
    {"wrt", "NAME", "Also computes the gradient by this input or initializer", kProgram, kRepeats,
     AddWrt},
    {"of", "NAME", "Differentiates this output. The default is every float output", kProgram,
     kRepeats, AddOf},
    {"dim", "NAME=N[..M]", "Fixes a symbolic dimension, or gives the range to tune for", kProgram,
     kRepeats, SetDim},
    {"rank", "INPUT=N", "Fixes the rank of an input that declares none", kProgram, kRepeats,
     FixRank},
    {"external-data", "DIR", "Where the model's external data is, if not beside it", kProgram,
     kOnce, SetSideFolder},
    {"replaceable", "NAME", "Lets callers replace this initializer", kProgram, kRepeats,
     AddReplaceable},
    {"last", "OUTPUT=AXIS", "Computes only this output's last entry along this axis", kProgram,
     kRepeats, KeepLast},
    {"state", "OUTPUT=INPUT|auto",
     "Keeps this output in the context, as this input of its next run", kProgram, kRepeats, AddTie},
    {"pass-option", "NAME=VALUE", "Sets an option of a plugin's pass", kProgram, kRepeats,
     AddPassOption},
    {"plugin-path", "DIR", "Looks for plugins here first", kPlugins, kRepeats, AddPluginFolder},
    {"threads", "N", "The default is the CPUs that the process may use", kThreads, kOnce,
     SetThreads},
    {"cache", "DIR|on|off", "Where compiled models are kept for reuse", kCache, kOnce, SetCache},
    {"cache-limit", "SIZE", "The most that the cache holds (4GiB)", kCache, kOnce, SetCacheLimit},
};

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<ModelOptions> Defaults() {
  ModelOptions options = {.compile = {.threads = runtime::AvailableCpus()}};
  // As the XDG specification says, a relative path counts as none.
  if (const std::string caches = Environment("XDG_CACHE_HOME"); caches.starts_with('/')) {
    options.cache.folder = caches + "/heddle/models";
  } else if (const std::string home = Environment("HOME"); home.starts_with('/')) {
    options.cache.folder = home + "/.cache/heddle/models";
  }
  for (const auto& [variable, apply] :
       {std::pair("HEDDLE_CACHE", &SetCache), std::pair("HEDDLE_CACHE_LIMIT", &SetCacheLimit)}) {
    const std::string value = Environment(variable);
    if (value.empty()) continue;
    ABSL_RETURN_IF_ERROR(apply(value, options)).SetPrepend() << variable << "=" << value << ": ";
  }
  return options;
}

absl::Status UnknownOption(std::string_view name) {
  const auto name_of = [](std::string* out, const OptionDef& def) { out->append(def.name); };
  return Invalid("there is no option \"", name,
                 "\". The options are: ", absl::StrJoin(kOptions, ", ", name_of));
}

}  // namespace

bool ModelOptions::quantizes() const {
  const auto precision = compile.pass_options.find("precision");
  return precision != compile.pass_options.end() && precision->second.front() == "int8";
}

void ModelOptions::Tell(const std::string& name, const std::string& value) {
  compile.pass_options[name].push_back(value);
  of_program.push_back({name, value});
}

std::span<const OptionDef> OptionDefs() { return kOptions; }

absl::StatusOr<ModelOptions> ParseOptions(std::span<const Option> given) {
  ABSL_ASSIGN_OR_RETURN(ModelOptions options, Defaults());
  std::set<std::string_view> seen;
  for (const auto& [name, value] : given) {
    const auto* const def = std::ranges::find(kOptions, name, &OptionDef::name);
    if (def == std::end(kOptions)) return UnknownOption(name);
    if (!seen.insert(name).second && !def->repeats) {
      return Invalid("--", name, " can be given only once");
    }
    ABSL_RETURN_IF_ERROR(def->apply(value, options)).SetPrepend()
        << "--" << name << " " << value << ": ";
    if (def->affects == kProgram) options.of_program.push_back({name, value});
  }
  options.cache.is_asked_for = seen.contains("cache");
  if (seen.contains("of") && !seen.contains("wrt")) {
    return Invalid("--of requires --wrt");
  }
  if (seen.contains("keep-float") && !seen.contains("precision")) {
    return Invalid("--keep-float requires --precision");
  }
  if (seen.contains("calibration") && !options.quantizes()) {
    return Invalid("--calibration requires --precision int8");
  }
  if (seen.contains("wrt") && options.quantizes()) {
    return Invalid("gradients are too fine for --precision int8, so it excludes --wrt");
  }
  if (seen.contains("state") && seen.contains("wrt")) {
    return Invalid("gradients do not pass through --state, so it excludes --wrt");
  }
  std::ranges::stable_sort(options.of_program, {}, &Option::name);
  return options;
}

}  // namespace heddle
