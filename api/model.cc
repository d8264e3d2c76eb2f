#include "api/model.h"

#include <filesystem>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/test_folder.h"
#include "ir/expr_walk.h"
#include "ir/text/parser.h"
#include "runtime/file.h"
#include "runtime/npy.h"
#include "runtime/program_file.h"
#include "runtime/value_ports.h"

namespace heddle {
namespace {

std::string Extension(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

// The extension counts too, so that a damaged file is reported as a damaged compiled file.
bool IsCompiled(const std::string& path) {
  return Extension(path) == ".heddle" || runtime::IsProgramFile(path);
}

absl::Status WithPrefix(std::string_view prefix, const absl::Status& status) {
  return {status.code(), absl::StrCat(prefix, status.message())};
}

absl::Status UnknownFormat(const std::string& path, std::string_view what,
                           std::vector<std::string> known, const PluginSet& plugins,
                           std::vector<std::string> ImporterDef::* extensions) {
  // That the file is missing is the more useful thing to say.
  ABSL_RETURN_IF_ERROR(runtime::MapFile(path).status());
  for (const ImporterDef* importer : plugins.importers()) {
    known.insert(known.end(), (importer->*extensions).begin(), (importer->*extensions).end());
  }
  return absl::InvalidArgumentError(absl::StrCat(
      path, ": no plugin reads a ", what, " with this extension. The known ones are ",
      absl::StrJoin(known, ", "), "; `heddle plugins` lists the importers that are installed."));
}

absl::Status CheckFixedDims(const ir::Function& function, const FixedDims& fixed_dims) {
  std::set<std::string> symbols;
  for (const auto& param : function.body.params) {
    for (const ir::Expr& e : ir::PostOrder(param->type.shape)) {
      if (e.is(ir::ExprKind::kSymbol)) symbols.insert(e.text());
    }
  }
  for (const auto& [name, value] : fixed_dims) {
    if (symbols.contains(name)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("no input has a dimension named \"", name, "\". The symbolic dimensions are: ",
                     symbols.empty() ? "none" : absl::StrJoin(symbols, ", ")));
  }
  return absl::OkStatus();
}

absl::StatusOr<ir::Module> LoadText(const std::string& path, const ir::OpRegistry& ops,
                                    const FixedDims& fixed_dims) {
  ABSL_ASSIGN_OR_RETURN(const runtime::MappedFile file, runtime::MapFile(path));
  absl::StatusOr<ir::Module> module = ir::Parse(file.view(), ops);
  if (module.ok() && !fixed_dims.empty()) {
    // Only the module as it is written shows which names its inputs have.
    const absl::Status known = CheckFixedDims(module->functions[0], fixed_dims);
    if (!known.ok()) return WithPrefix(path + ": ", known);
    module = ir::Parse(file.view(), ops, fixed_dims);
  }
  if (!module.ok()) return WithPrefix(path + ":", module.status());
  return module;
}

}  // namespace

absl::StatusOr<ir::Module> LoadModule(const std::string& path, const PluginSet& plugins,
                                      ImportOptions options) {
  std::string file = path;
  if (IsFolder(path)) {
    ABSL_ASSIGN_OR_RETURN(file, FindModel(path));
  }
  if (runtime::IsProgramFile(file)) {
    return absl::InvalidArgumentError(
        absl::StrCat(file, ": a compiled file holds no graph. Name the model that it came from."));
  }
  const std::string extension = Extension(file);
  if (extension == ".hir") return LoadText(file, plugins.ops(), options.fixed_dims);
  if (const ImporterDef* importer = plugins.FindModelImporter(extension)) {
    options.ops = &plugins.ops();
    return importer->import_model(file, options);
  }
  return UnknownFormat(file, "model", {".heddle", ".hir"}, plugins, &ImporterDef::model_extensions);
}

absl::StatusOr<Compiled> LoadModel(const std::string& path, LazyPlugins& plugins,
                                   ImportOptions import, const CompileOptions& options) {
  if (IsCompiled(path)) {
    ABSL_ASSIGN_OR_RETURN(runtime::Program program, runtime::LoadProgram(path));
    if (options.shapes_the_program() || !import.fixed_dims.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ": a compiled file's target and dimensions are settled. To change them, compile ",
          "its model again."));
    }
    return Compiled{.program = std::move(program)};
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  std::vector<std::string> source_nodes;
  import.source_nodes = &source_nodes;
  import.replaceable.insert(options.gradients.wrt.begin(), options.gradients.wrt.end());
  ABSL_ASSIGN_OR_RETURN(ir::Module module, LoadModule(path, *loaded, import));
  absl::StatusOr<Compiled> compiled = Compile(std::move(module), *loaded, options, source_nodes);
  if (!compiled.ok()) return WithPrefix(path + ": ", compiled.status());
  return compiled;
}

absl::StatusOr<runtime::Value> LoadValue(const std::string& path, runtime::ValueKind kind,
                                         LazyPlugins& plugins) {
  const std::string extension = Extension(path);
  if (extension == ".npy") {
    StringTable strings;
    runtime::Value value;
    ABSL_ASSIGN_OR_RETURN(value.tensors.emplace_back(), runtime::ReadNpy(path, &strings));
    ABSL_RETURN_IF_ERROR(FindTexts(strings, value));
    return value;
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  if (const ImporterDef* importer = loaded->FindTensorImporter(extension)) {
    return importer->import_value(path, kind);
  }
  return UnknownFormat(path, "tensor", {".npy"}, *loaded, &ImporterDef::tensor_extensions);
}

absl::Status SaveValue(const runtime::Value& value, const std::string& path, LazyPlugins& plugins) {
  const std::string extension = Extension(path);
  if (extension == ".npy" && value.kind == runtime::ValueKind()) {
    StringTable strings;
    ABSL_RETURN_IF_ERROR(AddTexts(value, strings));
    return runtime::WriteNpy(value.tensors.front(), path, &strings);
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  const ImporterDef* importer = loaded->FindTensorImporter(extension);
  if (importer != nullptr && importer->export_value != nullptr) {
    return importer->export_value(value, path);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": no plugin writes such a value to a file with this extension."));
}

}  // namespace heddle
