// Compiling, saving and explaining models.

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "api/c/errors.h"
#include "api/c/model.h"
#include "api/c/options.h"
#include "api/executable.h"
#include "api/explain/render.h"
#include "api/model.h"
#include "api/options.h"
#include "runtime/program_file.h"

namespace heddle::c_api {
namespace {

absl::StatusOr<ModelOptions> ParseCompileOptions(const HeddleOption* options, size_t count) {
  ABSL_ASSIGN_OR_RETURN(const std::span<const HeddleOption> given, CheckOptions(options, count));
  std::vector<Option> shared;
  bool explain = false;
  for (const HeddleOption& option : given) {
    if (std::string_view(option.name) == "explain") {
      ABSL_ASSIGN_OR_RETURN(explain, ParseSwitch(option));
    } else {
      shared.push_back({option.name, option.value});
    }
  }
  ABSL_ASSIGN_OR_RETURN(ModelOptions parsed, ParseOptions(shared));
  parsed.compile.keep_record = explain;
  return parsed;
}

absl::StatusOr<HeddleModel*> CompileModel(const ModelFile& file, const ModelOptions& options) {
  LazyPlugins plugins(options.plugin_path);
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, LoadModel(file, plugins, options));
  auto executable = LoadExecutable(compiled.program, plugins);
  return NewModel({std::move(compiled.program), std::move(executable), std::move(compiled.warnings),
                   std::move(compiled.record)});
}

absl::StatusOr<std::string> Render(const HeddleModel& model, std::string_view format) {
  ABSL_ASSIGN_OR_RETURN(const explain::Explanation explanation,
                        explain::Explain({.program = model.program, .record = model.record}, {}));
  if (format == "text") return ToText(explanation);
  if (format == "json") return ToJson(explanation);
  if (format == "html") return ToHtml(explanation, "model");
  return Invalid("there is no format \"", format, "\". The formats are: html, json, text");
}

}  // namespace

extern "C" {

HeddleError* heddle_compile(const char* path, const HeddleOption* options, size_t option_count,
                            HeddleModel** model) {
  Clear(model);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"path", path}, {"model", model}}));
    ABSL_ASSIGN_OR_RETURN(const ModelOptions parsed, ParseCompileOptions(options, option_count));
    ABSL_ASSIGN_OR_RETURN(const ModelFile file, OpenModel(path));
    ABSL_ASSIGN_OR_RETURN(*model, CompileModel(file, parsed));
    return absl::OkStatus();
  });
}

HeddleError* heddle_compile_memory(const void* data, size_t size, const char* name,
                                   const HeddleOption* options, size_t option_count,
                                   HeddleModel** model) {
  Clear(model);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"data", data, size}, {"name", name}, {"model", model}}));
    ABSL_ASSIGN_OR_RETURN(const ModelOptions parsed, ParseCompileOptions(options, option_count));
    if (size == 0) return Invalid(name, ": the model is empty");
    ModelFile file = {name, name, BorrowBytes(data, size)};
    // Only a compiled file's bytes are used after this call.
    if (runtime::IsProgram(file.contents.view())) {
      ABSL_ASSIGN_OR_RETURN(file.contents, CopyBytes(data, size));
    }
    ABSL_ASSIGN_OR_RETURN(*model, CompileModel(file, parsed));
    return absl::OkStatus();
  });
}

HeddleError* heddle_save(const HeddleModel* model, const char* path) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"path", path}}));
    return SaveProgram(model->program, path);
  });
}

HeddleError* heddle_save_memory(const HeddleModel* model, void** data, size_t* size) {
  Clear(data);
  Clear(size);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"data", data}, {"size", size}}));
    return WriteProgram(model->program, [&](runtime::Pieces pieces) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(*data, CopyForCaller(pieces));
      for (const std::string_view piece : pieces) *size += piece.size();
      return absl::OkStatus();
    });
  });
}

HeddleError* heddle_explain(const HeddleModel* model, const char* format, char** text) {
  Clear(text);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"format", format}, {"text", text}}));
    ABSL_ASSIGN_OR_RETURN(const std::string rendered, Render(*model, format));
    const std::string_view pieces[] = {rendered};
    ABSL_ASSIGN_OR_RETURN(*text, CopyForCaller(pieces));
    return absl::OkStatus();
  });
}

}  // extern "C"

}  // namespace heddle::c_api
