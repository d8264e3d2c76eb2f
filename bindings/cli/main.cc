// Parses the command line, and turns the command's status into a message and an exit status.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <initializer_list>
#include <iostream>
#include <limits>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/input_file.h"
#include "compiler/options.h"
#include "glog/logging.h"
#include "heddle/heddle.h"

namespace heddle::cli {
namespace {

using enum OptionDef::Affects;

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

struct Args {
  std::vector<Option> options;
  bool verbose = false;
  CompileArgs compile;
  RunArgs run;
  CheckArgs check;
  BenchArgs bench;
  ExplainArgs explain;
  OptArgs opt;
};

// An option that may repeat, and calls `take` on the one value that it has each time.
template <typename Take>
CLI::Option* AddRepeatable(CLI::App& command, const std::string& name, const std::string& help,
                           Take take) {
  const auto take_all = [take](const std::vector<std::string>& values) {
    for (const std::string& value : values) take(value);
  };
  return command.add_option_function<std::vector<std::string>>(name, take_all, help)
      ->allow_extra_args(false);
}

void AddModel(CLI::App& command, std::string& model) {
  command.add_option("MODEL", model, "An .onnx, .hir or .heddle file, or a test folder")
      ->required()
      ->type_name("");
}

void AddInputs(CLI::App& command, std::vector<InputFile>& inputs) {
  const auto take = [&inputs](const std::string& text) {
    const absl::StatusOr<InputFile> file = InputFile::Parse(text);
    if (!file.ok()) {
      throw CLI::ValidationError("--input " + text, std::string(file.status().message()));
    }
    inputs.push_back(*file);
  };
  AddRepeatable(command, "--input", "Reads an input from a .npy or .pb file, or several from .npz",
                take)
      ->type_name("[NAME=]FILE");
}

// Adds those of OptionDefs() that affect these things.
void AddOptions(CLI::App& command, Args& args, std::initializer_list<OptionDef::Affects> affects) {
  for (const OptionDef& def : OptionDefs()) {
    if (std::ranges::count(affects, def.affects) == 0) continue;
    const auto take = [&](const std::string& value) {
      args.options.push_back({std::string(def.name), value});
    };
    AddRepeatable(command, absl::StrCat("--", def.name), std::string(def.help), take)
        ->type_name(std::string(def.value_name));
  }
  command.add_flag("--verbose", args.verbose, "Logs the compiler's choices");
}

void AddTolerance(CLI::App& command, const std::string& name, double& value,
                  const std::string& help) {
  const auto take = [name, &value](double given) {
    if (std::isnan(given) || given < 0) throw CLI::ValidationError(name, "it must be 0 or more");
    value = given;
  };
  command.add_option_function<double>(name, take, help)->type_name("X");
}

void DefineCommands(CLI::App& app, Args& args) {
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "heddle " HEDDLE_VERSION, "Prints the version");

  CLI::App& compile = *app.add_subcommand("compile", "Writes a compiled .heddle file");
  AddModel(compile, args.compile.model);
  compile.add_option("-o,--output", args.compile.output, "The file to write")
      ->required()
      ->type_name("FILE");
  AddOptions(compile, args, {kProgram, kPlugins, kThreads});

  CLI::App& run = *app.add_subcommand("run", "Runs a model once and summarises its outputs");
  AddModel(run, args.run.model);
  AddInputs(run, args.run.inputs);
  run.add_option("--output-dir", args.run.output_dir, "Saves output_0.npy and so on here")
      ->type_name("DIR");
  AddOptions(run, args, {kProgram, kPlugins, kThreads, kCache});

  CLI::App& check = *app.add_subcommand("check", "Runs folders in ONNX's test layout");
  check.add_option("DIR", args.check.folders, "Holds model.onnx and test_data_set_N")
      ->required()
      ->type_name("");
  AddTolerance(check, "--rtol", args.check.tolerance.relative, "Relative tolerance (1e-3)");
  AddTolerance(check, "--atol", args.check.tolerance.absolute, "Absolute tolerance (1e-5)");
  AddTolerance(check, "--deviation", args.check.most_deviation,
               "The most relative error, with --precision int8 (0.1)");
  AddOptions(check, args, {kProgram, kPlugins, kThreads});

  CLI::App& bench = *app.add_subcommand("bench", "Times warm runs of a model");
  AddModel(bench, args.bench.model);
  AddInputs(bench, args.bench.inputs);
  bench.add_option("--runs", args.bench.runs, "How many runs to time")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->type_name("N")
      ->capture_default_str();
  bench.add_flag("--json", args.bench.json, "Prints JSON");
  bench.add_flag("--profile", args.bench.profile, "Adds the time and GFLOP/s of each kernel");
  AddOptions(bench, args, {kProgram, kPlugins, kThreads});

  CLI::App& explain = *app.add_subcommand("explain", "Shows where each node runs, and why");
  AddModel(explain, args.explain.model);
  AddInputs(explain, args.explain.inputs);
  explain.add_flag("--json", args.explain.json, "Prints JSON");
  explain.add_option("--html", args.explain.html, "Writes a page that draws the graph")
      ->type_name("FILE");
  explain.add_flag("--profile", args.explain.profile,
                   "Runs the model, and adds each kernel's time");
  AddOptions(explain, args, {kProgram, kPlugins, kThreads});

  // The Python package's `heddle` does this itself, before it would start this program.
  app.add_subcommand("compare", "Runs ONNX Runtime beside Heddle")->prefix_command();

  CLI::App& opt = *app.add_subcommand("opt", "Runs passes and prints the text IR");
  opt.add_option("FILE", args.opt.model, "An .onnx or .hir file, or a test folder")
      ->required()
      ->type_name("");
  CLI::Option* passes =
      opt.add_option("--pass", args.opt.passes, "Passes to run, in order")->type_name("NAME");
  opt.add_flag("--kernels", args.opt.kernels, "Runs all passes, and prints the kernels' loops")
      ->excludes(passes);
  AddOptions(opt, args, {kProgram, kPlugins});

  AddOptions(*app.add_subcommand("plugins", "Lists the plugins and their entries"), args,
             {kPlugins});
}

absl::Status Dispatch(const CLI::App& app, const Args& args, ModelOptions options) {
  options.compile.keep_record = app.got_subcommand("explain");
  // The other commands are there to make, test or time a compilation.
  if (!app.got_subcommand("run")) options.cache.folder.clear();
  Session session(std::move(options));
  if (app.got_subcommand("compile")) return CompileCommand(session, args.compile);
  if (app.got_subcommand("run")) return RunCommand(session, args.run);
  if (app.got_subcommand("check")) return CheckCommand(session, args.check);
  if (app.got_subcommand("bench")) return BenchCommand(session, args.bench);
  if (app.got_subcommand("explain")) return ExplainCommand(session, args.explain);
  if (app.got_subcommand("opt")) return OptCommand(session, args.opt);
  if (app.got_subcommand("compare")) {
    return absl::UnimplementedError(
        "compare needs Heddle's Python package and onnxruntime. Install both, and run "
        "`python -m heddle compare`.");
  }
  return PluginsCommand(session);
}

int Fail(std::string_view message, int exit_status = kExitFailure) {
  if (!message.empty()) std::cerr << "heddle: " << message << "\n";
  return exit_status;
}

// Throwing std::bad_alloc instead would unwind through LLVM, or off the top of a worker's stack.
// Tensors and arenas do not come from `new`, and have errors of their own.
[[noreturn]] void ExitOutOfMemory() {
  static std::mutex first;  // Other threads may run out too.
  first.lock();
  std::fputs("heddle: out of memory\n", stderr);
  std::_Exit(kExitFailure);
}

int Main(int argc, char** argv) {
  std::set_new_handler(ExitOutOfMemory);
  CLI::App app("Heddle compiles tensor programs to native code, and runs them.", "heddle");
  Args args;
  DefineCommands(app, args);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kExitUsage;
  }
  // CLI11 could demand a command, but would then say no more about a misspelt one.
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kExitUsage;
  }
  absl::StatusOr<ModelOptions> options = ParseOptions(args.options);
  if (!options.ok()) return Fail(options.status().message(), kExitUsage);

  FLAGS_logtostderr = true;
  if (args.verbose) FLAGS_v = 1;
  google::InitGoogleLogging(argv[0]);

  // `bazel run` starts in a folder of its own, but paths are relative to the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }

  const absl::Status status = Dispatch(app, args, *std::move(options));
  if (!std::cout.flush()) return Fail("cannot write to standard output");
  return status.ok() ? EXIT_SUCCESS : Fail(status.message());
}

}  // namespace
}  // namespace heddle::cli

int main(int argc, char** argv) {
  try {
    return heddle::cli::Main(argc, argv);
  } catch (const std::exception& error) {  // From the standard library or a plugin.
    return heddle::cli::Fail(error.what());
  }
}
