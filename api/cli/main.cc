// Parses the command line, and turns the command's status into a message and an exit status.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "api/cli/commands.h"
#include "glog/logging.h"
#include "runtime/thread_pool.h"

namespace heddle::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kMaxThreads = 4096;

struct Args {
  SessionOptions session{.compile = {.threads = runtime::AvailableCpus()}};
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
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals + 1 == text.size()) {
      throw CLI::ValidationError("--input " + text, "write NAME=FILE");
    }
    inputs.push_back({text.substr(0, equals), text.substr(equals + 1)});
  };
  AddRepeatable(command, "--input", "Reads an input from a .npy or .pb file", take)
      ->type_name("NAME=FILE");
}

void AddPluginOptions(CLI::App& command, Args& args) {
  const auto take = [&args](const std::string& path) { args.session.plugin_path.push_back(path); };
  AddRepeatable(command, "--plugin-path", "Looks for plugins here first", take)->type_name("DIR");
  command.add_flag("--verbose", args.verbose, "Logs the compiler's choices");
}

ir::Target ParseTarget(const std::string& option, const std::string& text) {
  absl::StatusOr<ir::Target> target = ir::Target::Parse(text);
  if (!target.ok()) throw CLI::ValidationError(option, std::string(target.status().message()));
  return *std::move(target);
}

Pin ParsePin(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::string device = equals == std::string::npos ? "" : text.substr(equals + 1);
  const size_t colon = device.find(':');
  Pin pin = {text.substr(0, equals), {.type = device.substr(0, colon)}};
  if (pin.glob.empty() || pin.device.type->empty() ||
      (colon != std::string::npos &&
       (!absl::SimpleAtoi(device.substr(colon + 1), &pin.device.ordinal.emplace()) ||
        pin.device.ordinal < 0))) {
    throw CLI::ValidationError("--place " + text, "write GLOB=TYPE or GLOB=TYPE:ORDINAL");
  }
  return pin;
}

void AddPlacementOptions(CLI::App& command, CompileOptions& options) {
  AddRepeatable(command, "--target", "One per type of device. The default is llvm for this CPU",
                [&options](const std::string& text) {
                  options.targets.push_back(ParseTarget("--target", text));
                })
      ->type_name("KIND[:KEY=VALUE,...]");
  command
      .add_option_function<std::string>(
          "--host",
          [&options](const std::string& text) { options.host = ParseTarget("--host", text); },
          "The target of the code that steers the devices")
      ->type_name("TARGET");
  command.add_option("--default-device", options.default_device, "Where unpinned nodes run")
      ->type_name("TYPE");
  AddRepeatable(command, "--place", "Runs the nodes whose names match on this device",
                [&options](const std::string& text) { options.pins.push_back(ParsePin(text)); })
      ->type_name("GLOB=TYPE[:ORDINAL]");
  const auto take_mode = [&options](const std::string& mode) {
    options.placement = mode == "auto" ? Placement::kAuto : Placement::kDefaultDevice;
  };
  command
      .add_option_function<std::string>("--placement", take_mode,
                                        "auto places the unpinned nodes by cost")
      ->check(CLI::IsMember({"auto", "default"}))
      ->type_name("");
}

void AddGradientOptions(CLI::App& command, GradientRequest& request) {
  CLI::Option* wrt =
      AddRepeatable(command, "--wrt", "Also computes the gradient by this input or initializer",
                    [&request](const std::string& name) { request.wrt.push_back(name); })
          ->type_name("NAME");
  AddRepeatable(command, "--of", "Differentiates this output. The default is every float output",
                [&request](const std::string& name) { request.of.push_back(name); })
      ->type_name("NAME")
      ->needs(wrt);
}

// The options that say what to make of a model.
void AddModelOptions(CLI::App& command, Args& args) {
  AddPlacementOptions(command, args.session.compile);
  AddGradientOptions(command, args.session.compile.gradients);
  const auto take = [&args](const std::string& text) {
    const size_t equals = text.rfind('=');
    int64_t value = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &value) ||
        value < 0) {
      throw CLI::ValidationError("--dim " + text, "write NAME=N, where N is a whole number");
    }
    if (!args.session.fixed_dims.emplace(text.substr(0, equals), value).second) {
      throw CLI::ValidationError("--dim " + text, "this dimension is already fixed");
    }
  };
  AddRepeatable(command, "--dim", "Fixes a symbolic dimension", take)->type_name("NAME=N");
  AddPluginOptions(command, args);
}

void AddCompileOptions(CLI::App& command, Args& args) {
  command
      .add_option("--threads", args.session.compile.threads,
                  "The default is the CPUs that the process may use")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
  AddModelOptions(command, args);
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

  CLI::App& compile = *app.add_subcommand("compile", "Writes a compiled .heddle file");
  AddModel(compile, args.compile.model);
  compile.add_option("-o,--output", args.compile.output, "The file to write")
      ->required()
      ->type_name("FILE");
  AddCompileOptions(compile, args);

  CLI::App& run = *app.add_subcommand("run", "Runs a model once and summarises its outputs");
  AddModel(run, args.run.model);
  AddInputs(run, args.run.inputs);
  run.add_option("--output-dir", args.run.output_dir, "Saves output_0.npy and so on here")
      ->type_name("DIR");
  AddCompileOptions(run, args);

  CLI::App& check = *app.add_subcommand("check", "Runs folders in ONNX's test layout");
  check.add_option("DIR", args.check.folders, "Holds model.onnx and test_data_set_N")
      ->required()
      ->type_name("");
  AddTolerance(check, "--rtol", args.check.tolerance.relative, "Relative tolerance (1e-3)");
  AddTolerance(check, "--atol", args.check.tolerance.absolute, "Absolute tolerance (1e-5)");
  AddCompileOptions(check, args);

  CLI::App& bench = *app.add_subcommand("bench", "Times warm runs of a model");
  AddModel(bench, args.bench.model);
  AddInputs(bench, args.bench.inputs);
  bench.add_option("--runs", args.bench.runs, "How many runs to time")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->type_name("N")
      ->capture_default_str();
  bench.add_flag("--json", args.bench.json, "Prints JSON");
  bench.add_flag("--profile", args.bench.profile, "Adds the time and GFLOP/s of each kernel");
  AddCompileOptions(bench, args);

  CLI::App& explain = *app.add_subcommand("explain", "Shows where each node runs, and why");
  AddModel(explain, args.explain.model);
  AddInputs(explain, args.explain.inputs);
  explain.add_flag("--json", args.explain.json, "Prints JSON");
  explain.add_option("--html", args.explain.html, "Writes a page that draws the graph")
      ->type_name("FILE");
  explain.add_flag("--profile", args.explain.profile,
                   "Runs the model, and adds each kernel's time");
  AddCompileOptions(explain, args);
  explain.callback([&args] { args.session.compile.keep_record = true; });

  CLI::App& opt = *app.add_subcommand("opt", "Runs passes and prints the text IR");
  opt.add_option("FILE", args.opt.model, "An .onnx or .hir file, or a test folder")
      ->required()
      ->type_name("");
  opt.add_option("--pass", args.opt.passes, "Passes to run, in order")->type_name("NAME");
  AddModelOptions(opt, args);

  AddPluginOptions(*app.add_subcommand("plugins", "Lists the plugins and their entries"), args);
}

absl::Status Dispatch(const CLI::App& app, const Args& args) {
  Session session(args.session);
  if (app.got_subcommand("compile")) return CompileCommand(session, args.compile);
  if (app.got_subcommand("run")) return RunCommand(session, args.run);
  if (app.got_subcommand("check")) return CheckCommand(session, args.check);
  if (app.got_subcommand("bench")) return BenchCommand(session, args.bench);
  if (app.got_subcommand("explain")) return ExplainCommand(session, args.explain);
  if (app.got_subcommand("opt")) return OptCommand(session, args.opt);
  return PluginsCommand(session);
}

int Fail(std::string_view message) {
  if (!message.empty()) std::cerr << "heddle: " << message << "\n";
  return kExitFailure;
}

int Main(int argc, char** argv) {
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

  FLAGS_logtostderr = true;
  if (args.verbose) FLAGS_v = 1;
  google::InitGoogleLogging(argv[0]);

  // `bazel run` starts in a folder of its own, but paths are relative to the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }

  const absl::Status status = Dispatch(app, args);
  if (!std::cout.flush()) return Fail("cannot write to standard output");
  return status.ok() ? EXIT_SUCCESS : Fail(status.message());
}

}  // namespace
}  // namespace heddle::cli

int main(int argc, char** argv) {
  try {
    return heddle::cli::Main(argc, argv);
  } catch (const std::exception& error) {  // From the standard library: out of memory, say.
    return heddle::cli::Fail(error.what());
  }
}
