// Compiling, saving and explaining models.

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "bindings/c/errors.h"
#include "bindings/c/model.h"
#include "bindings/c/options.h"
#include "compiler/ahead_of_time.h"
#include "compiler/explain/render.h"
#include "compiler/model.h"
#include "compiler/options.h"
#include "ir/progress.h"
#include "runtime/format/program_file.h"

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

absl::StatusOr<HeddleModel*> CompileModel(Source source, const ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(
      LoadedModel model,
      LoadModel(std::move(source), std::make_shared<LazyPlugins>(options.plugin_path), options));
  return NewModel({std::move(model.variants), std::move(model.warnings), std::move(model.record),
                   std::move(model.source_paths), std::move(model.builds)});
}

absl::StatusOr<std::string> Render(const HeddleModel& model, std::string_view format) {
  ABSL_ASSIGN_OR_RETURN(
      const explain::Explanation explanation,
      explain::Explain({.program = model.variants->first(), .record = model.record}, {}));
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
    ABSL_ASSIGN_OR_RETURN(Source source, Source::Open(path));
    ABSL_ASSIGN_OR_RETURN(*model, CompileModel(std::move(source), parsed));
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
    ABSL_ASSIGN_OR_RETURN(*model,
                          CompileModel(Source::InMemory(name, BorrowBytes(data, size)), parsed));
    return absl::OkStatus();
  });
}

void heddle_set_progress(HeddleProgress progress, void* data) { ir::Watch({progress, data}); }

HeddleError* heddle_save(const HeddleModel* model, const char* path) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"path", path}}));
    ABSL_RETURN_IF_ERROR(CheckSpares(model->source_paths, path));
    ABSL_ASSIGN_OR_RETURN(const runtime::Programs programs,
                          CompileAheadOfTime(*model->variants, model->builds));
    return SavePrograms(programs, path);
  });
}

HeddleError* heddle_save_memory(const HeddleModel* model, void** data, size_t* size) {
  Clear(data);
  Clear(size);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"data", data}, {"size", size}}));
    ABSL_ASSIGN_OR_RETURN(const runtime::Programs programs,
                          CompileAheadOfTime(*model->variants, model->builds));
    return WritePrograms(programs, [&](runtime::Pieces pieces) -> absl::Status {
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
