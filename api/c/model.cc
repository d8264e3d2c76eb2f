// Loading models, and listing what they take and give.

#include "api/c/model.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "api/c/dlpack.h"
#include "api/c/errors.h"
#include "api/c/options.h"
#include "plugins/loader.h"
#include "runtime/plugins.h"
#include "runtime/program_file.h"
#include "runtime/value_ports.h"

namespace heddle::c_api {
namespace {

absl::Status ListValues(const runtime::Program& program, std::span<const runtime::Port> ports,
                        PortList& list) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<runtime::ValuePorts> values, GroupPorts(ports));
  for (const runtime::ValuePorts& value : values) {
    std::vector<int64_t> shape;
    std::vector<std::string> names;
    if (!value.kind.sequence) {
      for (const auto& [name, id] : value.contents().shape) {
        const runtime::Size& size = program.sizes[id];
        shape.push_back(size.kind == runtime::Size::Kind::kConstant ? size.value : -1);
        names.push_back(name);
      }
    }
    list.Add({value.name().c_str(), ToDataType(value.contents().dtype), value.kind.sequence,
              value.kind.optional},
             std::move(shape), std::move(names));
  }
  return absl::OkStatus();
}

void ListWeights(std::span<const runtime::Weight> weights, PortList& list) {
  for (const runtime::Weight& weight : weights) {
    std::vector<std::string> names;
    for (const int64_t dim : weight.shape) names.push_back(absl::StrCat(dim));
    list.Add({weight.name.c_str(), ToDataType(weight.dtype)}, weight.shape, std::move(names));
  }
}

struct LoadOptions {
  std::vector<std::string> plugin_path;
  bool borrow = false;
};

absl::StatusOr<LoadOptions> ParseLoadOptions(const HeddleOption* options, size_t count) {
  LoadOptions parsed;
  ABSL_ASSIGN_OR_RETURN(const std::span<const HeddleOption> given, CheckOptions(options, count));
  for (const HeddleOption& option : given) {
    if (const std::string_view name = option.name; name == "plugin-path") {
      parsed.plugin_path.emplace_back(option.value);
    } else if (name == "borrow") {
      ABSL_ASSIGN_OR_RETURN(parsed.borrow, ParseSwitch(option));
    } else {
      return UnknownOption(option, "borrow, plugin-path");
    }
  }
  return parsed;
}

absl::StatusOr<HeddleModel*> Load(runtime::Program program, const LoadOptions& options) {
  LoadedPlugins loaded;
  if (NeedsPlugins(program)) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> folders,
                          PluginSearchPath(options.plugin_path));
    loaded = LoadRuntimePlugins(folders);
    ABSL_RETURN_IF_ERROR(ToStatus(loaded.errors));
  }
  ABSL_ASSIGN_OR_RETURN(auto executable, LoadWithPlugins(program, loaded.plugins));
  return NewModel({std::move(program), std::move(executable)});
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
  entry.port.ndim = port.is_sequence ? -1 : static_cast<int32_t>(entry.shape.size());
  entry.port.shape = entry.shape.data();
  entry.port.dim_names = entry.dim_name_pointers.data();
  pointers_.push_back(&entry.port);
}

absl::StatusOr<HeddleModel*> NewModel(ModelParts parts) {
  auto model = std::make_unique<HeddleModel>(std::move(parts));
  const runtime::Program& program = model->program;
  ABSL_RETURN_IF_ERROR(ListValues(program, program.inputs, model->inputs));
  ABSL_RETURN_IF_ERROR(ListValues(program, program.outputs, model->outputs));
  ListWeights(program.weights, model->weights);
  for (const std::string& text : model->warnings) model->warning_pointers.push_back(text.c_str());
  return model.release();
}

runtime::MappedFile BorrowBytes(const void* data, size_t size) {
  return {Storage(Storage(), static_cast<std::byte*>(const_cast<void*>(data))),
          static_cast<int64_t>(size)};
}

absl::StatusOr<runtime::MappedFile> CopyBytes(const void* data, size_t size) {
  runtime::MappedFile copy = {.size = static_cast<int64_t>(size)};
  ABSL_ASSIGN_OR_RETURN(copy.storage, AllocateStorage(copy.size));
  std::copy_n(static_cast<const std::byte*>(data), size, copy.storage.get());
  return copy;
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
    ABSL_ASSIGN_OR_RETURN(runtime::Program program, runtime::LoadProgram(path));
    ABSL_ASSIGN_OR_RETURN(*model, Load(std::move(program), parsed), _.SetPrepend() << path << ": ");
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
    ABSL_ASSIGN_OR_RETURN(const runtime::MappedFile file,
                          parsed.borrow ? BorrowBytes(data, size) : CopyBytes(data, size));
    ABSL_ASSIGN_OR_RETURN(runtime::Program program, ReadProgram(file));
    ABSL_ASSIGN_OR_RETURN(*model, Load(std::move(program), parsed));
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

const char* const* heddle_model_warnings(const HeddleModel* model, size_t* count) {
  using Texts = std::span<const char* const>;
  return Show(model ? Texts(model->warning_pointers) : Texts(), count);
}

}  // extern "C"

}  // namespace heddle::c_api
