// Loading models, and listing what they take and give.

#include "bindings/c/model.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "bindings/c/dlpack.h"
#include "bindings/c/errors.h"
#include "bindings/c/options.h"
#include "plugins/loader.h"
#include "runtime/exec/inputs.h"
#include "runtime/exec/plugins.h"
#include "runtime/exec/state_edits.h"
#include "runtime/exec/value_ports.h"
#include "runtime/format/program_file.h"

namespace heddle::c_api {
namespace {

absl::Status ListValues(const runtime::Program& program, std::span<const runtime::Port> ports,
                        PortList& list) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<runtime::ValuePorts> values, GroupPorts(ports));
  for (const runtime::ValuePorts& value : values) {
    const runtime::Port& port = value.contents();
    const bool is_given = ports.data() == program.inputs.data() && port.role != Role::kHead;
    const bool is_open = is_given ? IsUnranked(program, port) : program.speculation.is_stub;
    const bool has_shape = !value.kind.sequence && !value.kind.map && !is_open;
    std::vector<int64_t> shape;
    std::vector<std::string> names;
    for (size_t axis = 0; has_shape && axis < port.shape.size(); ++axis) {
      shape.push_back(FixedSize(program, port.shape[axis]).value_or(-1));
      names.push_back(port.shape[axis].name);
    }
    list.Add({.name = port.name.c_str(),
              .dtype = ToDataType(port.dtype),
              .is_sequence = value.kind.sequence,
              .is_optional = value.kind.optional,
              .ndim = has_shape ? 0 : -1,
              .is_map = value.kind.map,
              .key_dtype = value.kind.map ? ToDataType(value.ports[0].dtype) : DLDataType{}},
             std::move(shape), std::move(names));
  }
  return absl::OkStatus();
}

void ListWeight(HeddlePort port, const std::vector<int64_t>& shape, PortList& list) {
  std::vector<std::string> names;
  for (const int64_t dim : shape) names.push_back(absl::StrCat(dim));
  list.Add(port, shape, std::move(names));
}

struct LoadOptions {
  std::vector<std::string> plugin_path;
  bool borrow = false;
  bool map = false;
};

absl::StatusOr<LoadOptions> ParseLoadOptions(const HeddleOption* options, size_t count) {
  LoadOptions parsed;
  ABSL_ASSIGN_OR_RETURN(const std::span<const HeddleOption> given, CheckOptions(options, count));
  for (const HeddleOption& option : given) {
    if (const std::string_view name = option.name; name == "plugin-path") {
      parsed.plugin_path.emplace_back(option.value);
    } else if (name == "borrow") {
      ABSL_ASSIGN_OR_RETURN(parsed.borrow, ParseSwitch(option));
    } else if (name == "map") {
      ABSL_ASSIGN_OR_RETURN(parsed.map, ParseSwitch(option));
    } else {
      return UnknownOption(option, "borrow, map, plugin-path");
    }
  }
  return parsed;
}

absl::StatusOr<HeddleModel*> Load(const MappedFile& file, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(runtime::Programs programs, runtime::ReadPrograms(file));
  LoadedPlugins loaded;
  if (std::ranges::any_of(programs, runtime::NeedsPlugins)) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> folders,
                          PluginSearchPath(options.plugin_path));
    loaded = LoadRuntimePlugins(folders);
    ABSL_RETURN_IF_ERROR(ToStatus(loaded.errors));
  }
  auto variants = std::make_shared<runtime::Variants>(
      std::move(programs), [plugins = std::move(loaded.plugins)](const runtime::Program& program) {
        return LoadWithPlugins(program, plugins);
      });
  ABSL_RETURN_IF_ERROR(variants->Load(variants->first()).status());
  return NewModel({std::move(variants)});
}

template <typename T>
const T* Show(std::span<const T> list, size_t* count) {
  if (count != nullptr) *count = list.size();
  return list.data();
}

const HeddlePort* const* Show(const HeddleModel* model, PortList HeddleModel::* list,
                              size_t* count) {
  return Show(model ? (model->*list).ports() : std::span<const HeddlePort* const>(), count);
}

}  // namespace

void PortList::Add(HeddlePort port, std::vector<int64_t> shape,
                   std::vector<std::string> dim_names) {
  Entry& entry = entries_.emplace_back(Entry{port, std::move(shape), std::move(dim_names)});
  for (const std::string& name : entry.dim_names) entry.dim_name_pointers.push_back(name.c_str());
  if (port.ndim >= 0) entry.port.ndim = static_cast<int32_t>(entry.shape.size());
  entry.port.shape = entry.shape.data();
  entry.port.dim_names = entry.dim_name_pointers.data();
  pointers_.push_back(&entry.port);
}

absl::StatusOr<HeddleModel*> NewModel(ModelParts parts) {
  auto model = std::make_unique<HeddleModel>(std::move(parts));
  const runtime::Program& program = model->variants->first();
  ABSL_RETURN_IF_ERROR(ListValues(program, program.inputs, model->inputs));
  ABSL_RETURN_IF_ERROR(ListValues(program, program.outputs, model->outputs));
  for (const runtime::State& state : program.states) {
    std::vector<int64_t> shape;
    std::vector<std::string> names;
    for (const runtime::NamedSize& dim : PortOf(state).shape) {
      shape.push_back(FixedSize(program, dim).value_or(-1));
      names.push_back(dim.name);
    }
    model->states.Add({state.input.name.c_str(), ToDataType(state.input.dtype)}, std::move(shape),
                      std::move(names));
  }
  for (const runtime::Weight& weight : program.weights) {
    ListWeight({weight.name.c_str(), ToDataType(weight.dtype)}, weight.shape, model->weights);
  }
  for (const auto& [name, dtype, shape, is_input] : program.speculation.initializers) {
    ListWeight({.name = name.c_str(), .dtype = ToDataType(dtype), .is_optional = is_input}, shape,
               model->initializers);
  }
  for (const std::string& text : model->warnings) model->warning_pointers.push_back(text.c_str());
  return model.release();
}

// A function with C linkage is the same function in any namespace.
extern "C" {

const char* heddle_version() { return HEDDLE_VERSION; }

HeddleError* heddle_load(const char* path, const HeddleOption* options, size_t option_count,
                         HeddleModel** model) {
  Clear(model);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"path", path}, {"model", model}}));
    ABSL_ASSIGN_OR_RETURN(const LoadOptions parsed, ParseLoadOptions(options, option_count));
    ABSL_ASSIGN_OR_RETURN(const MappedFile file, parsed.map ? MapFile(path) : ReadFile(path));
    ABSL_ASSIGN_OR_RETURN(*model, Load(file, parsed), _.SetPrepend() << path << ": ");
    return absl::OkStatus();
  });
}

HeddleError* heddle_load_memory(const void* data, size_t size, const HeddleOption* options,
                                size_t option_count, HeddleModel** model) {
  Clear(model);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"data", data, size}, {"model", model}}));
    ABSL_ASSIGN_OR_RETURN(const LoadOptions parsed, ParseLoadOptions(options, option_count));
    if (parsed.borrow && reinterpret_cast<uintptr_t>(data) % kCacheLineBytes != 0) {
      return Invalid("borrowed bytes must start at a multiple of ", kCacheLineBytes);
    }
    const MappedFile bytes = BorrowBytes(data, size);
    ABSL_ASSIGN_OR_RETURN(const MappedFile file, parsed.borrow ? bytes : Owned(bytes));
    ABSL_ASSIGN_OR_RETURN(*model, Load(file, parsed));
    return absl::OkStatus();
  });
}

void heddle_model_free(HeddleModel* model) { delete model; }

const HeddlePort* const* heddle_model_inputs(const HeddleModel* model, size_t* count) {
  return Show(model, &HeddleModel::inputs, count);
}

const HeddlePort* const* heddle_model_outputs(const HeddleModel* model, size_t* count) {
  return Show(model, &HeddleModel::outputs, count);
}

const HeddlePort* const* heddle_model_weights(const HeddleModel* model, size_t* count) {
  return Show(model, &HeddleModel::weights, count);
}

const HeddlePort* const* heddle_model_states(const HeddleModel* model, size_t* count) {
  return Show(model, &HeddleModel::states, count);
}

const HeddlePort* const* heddle_model_initializers(const HeddleModel* model, size_t* count) {
  return Show(model, &HeddleModel::initializers, count);
}

const char* const* heddle_model_warnings(const HeddleModel* model, size_t* count) {
  using Texts = std::span<const char* const>;
  return Show(model ? Texts(model->warning_pointers) : Texts(), count);
}

}  // extern "C"

}  // namespace heddle::c_api
