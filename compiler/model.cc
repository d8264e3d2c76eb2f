#include "compiler/model.h"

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
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/float_mode.h"
#include "base/invalid.h"
#include "compiler/cache.h"
#include "compiler/calibration.h"
#include "compiler/dims.h"
#include "compiler/executable.h"
#include "compiler/fingerprint.h"
#include "compiler/formats.h"
#include "compiler/setup.h"
#include "compiler/test_folder.h"
#include "ir/progress.h"
#include "ir/text/parser.h"
#include "ir/transforms/guard_reads.h"
#include "plugins/int8_probes.h"
#include "runtime/exec/value_ports.h"
#include "runtime/format/program_file.h"

namespace heddle {
namespace {

using FixedDims = std::map<std::string, int64_t>;

absl::StatusOr<ir::Module> LoadText(const std::string& path, std::string_view text,
                                    const ir::OpRegistry& ops, const FixedDims& fixed_dims) {
  ABSL_ASSIGN_OR_RETURN(ir::Module module, ir::Parse(text, ops), _.SetPrepend() << path << ":");
  if (!fixed_dims.empty()) {
    // Only the module as it is written shows which names its inputs have.
    for (const auto& [name, value] : fixed_dims)
      ABSL_RETURN_IF_ERROR(CheckDimName(module.functions[0], name)).SetPrepend() << path << ": ";
    ABSL_ASSIGN_OR_RETURN(module, ir::Parse(text, ops, fixed_dims), _.SetPrepend() << path << ":");
  }
  ir::GuardReads(module);
  return module;
}

absl::StatusOr<ir::Module> Import(Source& source, const PluginSet& plugins, ImportOptions options) {
  const std::string& path = source.path();
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, source.Read());
  const std::string_view contents = file.view();
  if (runtime::IsProgram(contents)) {
    return Invalid(path, ": a compiled file holds no graph. Name the model that it came from.");
  }
  const std::string extension = Extension(path);
  const auto recognizer = std::ranges::find_if(
      plugins.importers(),
      [&](const ImporterDef* importer) { return importer->recognizes(contents); });
  const ImporterDef* importer =
      recognizer != plugins.importers().end() ? *recognizer : plugins.FindModelImporter(extension);
  if (importer != nullptr) {
    options.ops = &plugins.ops();
    if (!options.read_side_file)
      options.read_side_file = std::bind_front(&Source::ReadSideFile, &source);
    return importer->import_model(path, contents, options);
  }
  if (extension != ".hir") {
    return UnknownFormat(path, "model", {".heddle", ".hir"}, plugins,
                         &ImporterDef::model_extensions);
  }
  if (!options.fixed_ranks.empty())
    return Invalid(path, ": --rank: text IR gives every input its rank");
  return LoadText(path, contents, plugins.ops(), options.fixed_dims);
}

absl::StatusOr<runtime::Programs> ReadCompiled(const std::string& path, const MappedFile& contents,
                                               const ModelOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile copy, Owned(contents));
  ABSL_ASSIGN_OR_RETURN(runtime::Programs programs, runtime::ReadPrograms(copy),
                        _.SetPrepend() << path << ": ");
  for (const Option& option : options.of_program) {
    if (option.name == "replaceable") continue;  // LoadModel checks that the file has the weight.
    return Invalid(path, ": --", option.name,
                   " was settled when the file was compiled. To change it, compile its model.");
  }
  return programs;
}

// Whether some inputs would call for another variant than this first one.
bool MayNeedVariants(const runtime::Program& program) {
  const Speculation& speculation = program.speculation;
  return speculation.trusts_names || !GuardsOf(program).empty() ||
         std::ranges::any_of(speculation.initializers, &Initializer::is_input);
}

// Makes the variants of one model, one at a time.
class VariantCompiler {
 public:
  VariantCompiler(Source source, std::shared_ptr<LazyPlugins> plugins, ModelOptions options)
      : source_(std::move(source)), plugins_(std::move(plugins)), options_(std::move(options)) {}

  Source& source() { return source_; }

  absl::StatusOr<Compiled> FindOrCompile(const Specialization& specialization) {
    const std::optional<CacheEntry> entry = FindPlaceInCache(specialization);
    if (std::optional<runtime::Program> program = entry ? entry->Find() : std::nullopt) {
      return Compiled{.program = *std::move(program)};
    }

    const ir::WatchedCompilation watched;
    ABSL_RETURN_IF_ERROR(ir::StartStep("import"));
    std::vector<std::string> source_nodes;
    Speculation speculation;
    CacheEntry::Names side_files;
    ImportOptions import = options_.import;
    import.specialization = specialization;
    import.speculation = &speculation;
    import.source_nodes = &source_nodes;
    import.read_side_file = [&](const std::string& name) {
      side_files.insert(name);
      return source_.ReadSideFile(name);
    };
    ABSL_ASSIGN_OR_RETURN(const PluginSet* plugins, plugins_->Get());
    ABSL_ASSIGN_OR_RETURN(ir::Module module, LoadModule(source_, *plugins, import));
    ABSL_ASSIGN_OR_RETURN(Compiled compiled,
                          Compile(std::move(module), *plugins, options_.compile, source_nodes),
                          _.SetPrepend() << source_.name() << ": ");
    ABSL_RETURN_IF_ERROR(source_.CheckUnchanged());
    compiled.program.speculation = std::move(speculation);
    if (!compiled.program.states.empty()) {
      ABSL_ASSIGN_OR_RETURN(compiled.program.origin, OriginOf(compiled.program, side_files));
    }
    // A compiled file holds no warnings.
    if (entry && compiled.warnings.empty()) entry->Store(compiled.program, side_files);
    return compiled;
  }

  absl::StatusOr<runtime::Program> CompileAnother(const Specialization& specialization) {
    absl::StatusOr<Compiled> compiled = FindOrCompile(specialization);
    ABSL_RETURN_IF_ERROR(source_.Release());
    ABSL_RETURN_IF_ERROR(compiled.status());
    return std::move(compiled->program);
  }

 private:
  // Saved states hold this, so it must come out the same in every release.
  absl::StatusOr<std::string> OriginOf(const runtime::Program& program,
                                       const CacheEntry::Names& side_files) {
    std::vector<std::string> parts(1);
    ABSL_ASSIGN_OR_RETURN(parts[0], source_.DigestOf());
    for (const std::string& name : side_files) {
      ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), source_.DigestOf(name));
    }
    for (const runtime::State& state : program.states) parts.push_back(state.input.name);
    return DigestList(parts);
  }

  // A hit on the CPU alone loads no plugin.
  absl::StatusOr<std::string> DescribeDevices() {
    const auto is_cpu = [](const ir::Target& target) { return target.kind == "llvm"; };
    if (std::ranges::all_of(options_.compile.targets, is_cpu)) return "";
    ABSL_ASSIGN_OR_RETURN(const PluginSet* plugins, plugins_->Get());
    return DescribeDevicesAndToolchains(*plugins, options_.compile);
  }

  // Returns nothing if this compilation is not to use the cache.
  std::optional<CacheEntry> FindPlaceInCache(const Specialization& specialization) {
    if (options_.cache.folder.empty() || options_.compile.keep_record) return std::nullopt;
    // Bytes may be ones that their owner keeps off the disk, and has just decrypted.
    if (source_.is_in_memory() && !options_.cache.is_asked_for) return std::nullopt;
    // Loading the plugins reports what is wrong with them.
    const absl::StatusOr<std::vector<std::string>> folders = PluginSearchPath(options_.plugin_path);
    if (!folders.ok()) return std::nullopt;
    const absl::StatusOr<std::string> build = DigestMachineAndBuild(*folders);
    const absl::StatusOr<std::string> model = source_.DigestOf();
    const absl::StatusOr<std::string> devices = DescribeDevices();
    if (!build.ok() || !model.ok() || !devices.ok()) return std::nullopt;

    std::vector<std::string> parts = {*build, *devices, Extension(source_.path()), *model};
    const auto add = [&](std::string_view kind, const std::string& name, std::string value) {
      parts.insert(parts.end(), {std::string(kind), name, std::move(value)});
    };
    for (const auto& [name, value] : options_.of_program) add("option", name, value);
    for (const std::string& name : options_.import.replaceable) add("replaceable", name, "");
    for (const auto& [name, value] : specialization.choices)
      add("choice", name, absl::StrCat(value));
    for (const auto& [name, dims] : specialization.patterns)
      add("pattern", name, absl::StrJoin(dims, ","));
    for (const auto& [name, dims] : specialization.fed) add("fed", name, absl::StrJoin(dims, ","));
    return CacheEntry(options_.cache, DigestList(parts), source_);
  }

  Source source_;
  const std::shared_ptr<LazyPlugins> plugins_;
  const ModelOptions options_;
};

runtime::Variants::Loader LoaderWith(const std::shared_ptr<LazyPlugins>& plugins) {
  return [plugins](const runtime::Program& program) { return LoadExecutable(program, *plugins); };
}

absl::StatusOr<LoadedModel> CompileFirst(Source source, const std::shared_ptr<LazyPlugins>& plugins,
                                         const ModelOptions& options) {
  const auto compiler = std::make_shared<VariantCompiler>(std::move(source), plugins, options);
  ABSL_ASSIGN_OR_RETURN(Compiled first, compiler->FindOrCompile({}));
  runtime::Variants::Compiler compile_another;
  // Text IR says all that there is to say of itself.
  if (MayNeedVariants(first.program) && Extension(compiler->source().path()) != ".hir") {
    ABSL_RETURN_IF_ERROR(compiler->source().Release());
    compile_another = std::bind_front(&VariantCompiler::CompileAnother, compiler);
  }
  return LoadedModel{
      std::make_shared<runtime::Variants>(runtime::Programs{std::move(first.program)},
                                          LoaderWith(plugins), compile_another),
      std::move(first.warnings), std::move(first.record), compiler->source().paths()};
}

// Runs the model in float on this CPU, and tells `options` what the quantiser is to know of that.
absl::Status Calibrate(const Source& source, const std::shared_ptr<LazyPlugins>& plugins,
                       ModelOptions& options) {
  ModelOptions probing = options;
  probing.compile = {.pass_options = options.compile.pass_options,
                     .threads = options.compile.threads};
  probing.Tell(int8::kProbe, int8::kMeasure);
  probing.compile.pass_options[int8::kProbe] = {int8::kMeasure};
  ABSL_ASSIGN_OR_RETURN(const LoadedModel probe, CompileFirst(source, plugins, probing));
  runtime::Dispatcher dispatcher(probe.variants, {.threads = options.compile.threads});
  ABSL_ASSIGN_OR_RETURN(const auto peaks, MeasurePeaks(dispatcher, *options.calibration, *plugins),
                        _.SetPrepend() << "--calibration ");
  for (const std::string& value : peaks) options.Tell(int8::kPeaks, value);
  return absl::OkStatus();
}

// Returns options for each of the CPUs in `llvm:cpu=A+B`, or else the same.
std::vector<ModelOptions> ByCpu(const ModelOptions& options) {
  const std::vector<ir::Target>& targets = options.compile.targets;
  const auto llvm = std::ranges::find(targets, "llvm", &ir::Target::kind);
  if (llvm == targets.end() || !llvm->options.contains("cpu")) return {options};
  const std::vector<std::string> cpus = absl::StrSplit(llvm->options.at("cpu"), '+');
  if (cpus.size() == 1 || std::ranges::count(cpus, "") > 0) return {options};
  std::vector<ModelOptions> each;
  for (const std::string& cpu : cpus) {
    ModelOptions& own = each.emplace_back(options);
    own.compile.targets[llvm - targets.begin()].options["cpu"] = cpu;
    own.of_program.push_back({"cpu", cpu});
  }
  return each;
}

size_t CountFeatures(const LoadedModel& model) {
  size_t count = 0;
  for (const runtime::Code& code : model.variants->first().code) count += code.features.size();
  return count;
}

absl::StatusOr<LoadedModel> ReadOrCompile(Source source,
                                          const std::shared_ptr<LazyPlugins>& plugins,
                                          ModelOptions options) {
  // The extension counts too, so that a damaged file is reported as a damaged compiled file.
  if (const MappedFile contents = source.Read().value();
      Extension(source.path()) == ".heddle" || runtime::IsProgram(contents.view())) {
    ABSL_ASSIGN_OR_RETURN(runtime::Programs programs,
                          ReadCompiled(source.path(), contents, options));
    return LoadedModel{
        .variants = std::make_shared<runtime::Variants>(std::move(programs), LoaderWith(plugins)),
        .source_paths = source.paths()};
  }

  if (options.side_folder) source.set_side_folder(*options.side_folder);
  if (options.calibration) ABSL_RETURN_IF_ERROR(Calibrate(source, plugins, options));
  const std::vector<ModelOptions> by_cpu = ByCpu(options);
  if (by_cpu.size() == 1) return CompileFirst(std::move(source), plugins, options);

  std::vector<LoadedModel> models;
  for (const ModelOptions& own : by_cpu) {
    ABSL_ASSIGN_OR_RETURN(models.emplace_back(), CompileFirst(source, plugins, own));
  }
  std::ranges::stable_sort(models, std::greater{}, CountFeatures);
  const auto runs = [](const LoadedModel& model) { return RunsOnThisCpu(model.variants->first()); };
  LoadedModel best = *std::min(std::ranges::find_if(models, runs), models.end() - 1);
  for (const LoadedModel& model : models) best.builds.push_back(model.variants);
  return best;
}

}  // namespace

absl::StatusOr<ir::Module> LoadModule(Source& source, const PluginSet& plugins,
                                      const ImportOptions& options) {
  const DefaultFloatMode mode;
  ABSL_ASSIGN_OR_RETURN(ir::Module module, Import(source, plugins, options));
  ir::Function& entry = module.functions[0];
  // Another variant may have fewer names than the model has.
  for (const auto& [name, hint] : options.hinted_dims) {
    if (!options.specialization.patterns.empty()) break;
    ABSL_RETURN_IF_ERROR(CheckDimName(entry, name)).SetPrepend() << source.path() << ": ";
  }
  ABSL_RETURN_IF_ERROR(HintDims(entry, options.hinted_dims));
  return module;
}

absl::StatusOr<LoadedModel> LoadModel(Source source, const std::shared_ptr<LazyPlugins>& plugins,
                                      const ModelOptions& options) {
  const std::string model = source.name();
  ABSL_ASSIGN_OR_RETURN(LoadedModel loaded, ReadOrCompile(std::move(source), plugins, options));
  for (const std::string& name : options.weights) {
    if (std::ranges::count(loaded.variants->first().weights, name, &runtime::Weight::name) > 0)
      continue;
    return Invalid(model, ": --replaceable ", name, ": the model has no such weight to replace");
  }
  return loaded;
}

}  // namespace heddle
