#include "api/model.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "api/cache.h"
#include "api/fingerprint.h"
#include "api/test_folder.h"
#include "ir/expr_walk.h"
#include "ir/guard_reads.h"
#include "ir/text/parser.h"
#include "runtime/file.h"
#include "runtime/invalid.h"
#include "runtime/npy.h"
#include "runtime/program_file.h"
#include "runtime/value_ports.h"

namespace heddle {
namespace {

using FixedDims = std::map<std::string, int64_t>;

std::string Extension(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

// The extension counts too, so that a damaged file is reported as a damaged compiled file.
bool IsCompiled(const ModelFile& file) {
  return Extension(file.path) == ".heddle" || runtime::IsProgram(file.contents.view());
}

absl::Status UnknownFormat(const std::string& path, std::string_view what,
                           std::vector<std::string> known, const PluginSet& plugins,
                           std::vector<std::string> ImporterDef::* extensions) {
  for (const ImporterDef* importer : plugins.importers()) {
    known.insert(known.end(), (importer->*extensions).begin(), (importer->*extensions).end());
  }
  return Invalid(path, ": no plugin reads a ", what, " with this extension. The known ones are ",
                 absl::StrJoin(known, ", "),
                 "; `heddle plugins` lists the importers that are installed.");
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
    return Invalid("no input has a dimension named \"", name, "\". The symbolic dimensions are: ",
                   symbols.empty() ? "none" : absl::StrJoin(symbols, ", "));
  }
  return absl::OkStatus();
}

absl::StatusOr<ir::Module> LoadText(const std::string& path, std::string_view text,
                                    const ir::OpRegistry& ops, const FixedDims& fixed_dims) {
  ABSL_ASSIGN_OR_RETURN(ir::Module module, ir::Parse(text, ops), _.SetPrepend() << path << ":");
  if (!fixed_dims.empty()) {
    // Only the module as it is written shows which names its inputs have.
    ABSL_RETURN_IF_ERROR(CheckFixedDims(module.functions[0], fixed_dims)).SetPrepend()
        << path << ": ";
    ABSL_ASSIGN_OR_RETURN(module, ir::Parse(text, ops, fixed_dims), _.SetPrepend() << path << ":");
  }
  ir::GuardReads(module);
  return module;
}

absl::StatusOr<Compiled> ReadCompiled(const ModelFile& file, const ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(runtime::Program program, ReadProgram(file.contents),
                        _.SetPrepend() << file.path << ": ");
  for (const Option& option : options.of_program) {
    if (option.name == "replaceable") continue;  // LoadModel checks that the file has the weight.
    return Invalid(file.path, ": --", option.name,
                   " was settled when the file was compiled. To change it, compile its model.");
  }
  return Compiled{.program = std::move(program)};
}

// Returns nothing if this compilation is not to use the cache.
std::optional<CacheEntry> FindPlaceInCache(const ModelFile& file, const ModelOptions& options) {
  if (options.cache.folder.empty() || options.compile.keep_record) return std::nullopt;
  // Loading the plugins reports what is wrong with them.
  const absl::StatusOr<std::vector<std::string>> folders = PluginSearchPath(options.plugin_path);
  if (!folders.ok()) return std::nullopt;
  const absl::StatusOr<std::string> build = DigestMachineAndBuild(*folders);
  if (!build.ok()) return std::nullopt;

  std::vector<std::string> parts = {*build, Extension(file.path), Digest(file.contents.view())};
  for (const auto& [name, value] : options.of_program) parts.insert(parts.end(), {name, value});
  for (const std::string& name : options.import.replaceable) {
    parts.insert(parts.end(), {"replaceable", name});
  }
  return CacheEntry(options.cache, DigestList(parts),
                    std::filesystem::path(file.path).parent_path());
}

absl::StatusOr<Compiled> FindOrCompile(const ModelFile& file, LazyPlugins& plugins,
                                       const ModelOptions& options) {
  ImportOptions import = options.import;
  std::optional<CacheEntry> entry = FindPlaceInCache(file, options);
  if (entry) {
    if (std::optional<runtime::Program> program = entry->Find()) {
      return Compiled{.program = *std::move(program)};
    }
    import.on_side_file = std::bind_front(&CacheEntry::AddSideFile, &*entry);
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  std::vector<std::string> source_nodes;
  import.source_nodes = &source_nodes;
  ABSL_ASSIGN_OR_RETURN(ir::Module module, LoadModule(file, *loaded, import));
  ABSL_ASSIGN_OR_RETURN(Compiled compiled,
                        Compile(std::move(module), *loaded, options.compile, source_nodes),
                        _.SetPrepend() << file.name << ": ");
  // A compiled file holds no warnings, and the key says nothing of GPUs or their vendors'
  // compilers.
  if (entry && compiled.warnings.empty() && compiled.only_cpu_targets) {
    entry->Store(compiled.program);
  }
  return compiled;
}

}  // namespace

absl::StatusOr<ModelFile> OpenModel(const std::string& name) {
  ModelFile file = {name, name};
  if (IsFolder(name)) {
    ABSL_ASSIGN_OR_RETURN(file.path, FindModel(name));
  }
  ABSL_ASSIGN_OR_RETURN(file.contents, runtime::MapFile(file.path));
  return file;
}

absl::StatusOr<ir::Module> LoadModule(const ModelFile& file, const PluginSet& plugins,
                                      ImportOptions options) {
  const std::string& path = file.path;
  const std::string_view contents = file.contents.view();
  if (runtime::IsProgram(contents)) {
    return Invalid(path, ": a compiled file holds no graph. Name the model that it came from.");
  }
  const std::string extension = Extension(path);
  if (extension == ".hir") return LoadText(path, contents, plugins.ops(), options.fixed_dims);
  if (const ImporterDef* importer = plugins.FindModelImporter(extension)) {
    options.ops = &plugins.ops();
    return importer->import_model(path, contents, options);
  }
  return UnknownFormat(path, "model", {".heddle", ".hir"}, plugins, &ImporterDef::model_extensions);
}

absl::StatusOr<Compiled> LoadModel(const ModelFile& file, LazyPlugins& plugins,
                                   const ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, IsCompiled(file)
                                               ? ReadCompiled(file, options)
                                               : FindOrCompile(file, plugins, options));
  for (const std::string& name : options.weights) {
    if (std::ranges::count(compiled.program.weights, name, &runtime::Weight::name) > 0) continue;
    return Invalid(file.name, ": --replaceable ", name,
                   ": the model has no such weight to replace");
  }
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
  // That the file is missing is the more useful thing to say.
  ABSL_RETURN_IF_ERROR(runtime::MapFile(path).status());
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
  return Invalid(path, ": no plugin writes such a value to a file with this extension.");
}

}  // namespace heddle
