// The commands of `heddle` (docs/command-line.md). Each prints its results on standard output, and
// returns an error for main to report.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "bindings/cli/input_file.h"
#include "bindings/cli/session.h"
#include "bindings/cli/tensor_report.h"

namespace heddle::cli {

struct CompileArgs {
  std::string model;
  std::string output;
};
absl::Status CompileCommand(Session& session, const CompileArgs& args);

struct RunArgs {
  std::string model;
  std::vector<InputFile> inputs;
  std::string output_dir;  // Empty to save nothing.
};
absl::Status RunCommand(Session& session, const RunArgs& args);

struct CheckArgs {
  std::vector<std::string> folders;
  Tolerance tolerance;
  double most_deviation = 0.1;  // In its place, for int8.
};
absl::Status CheckCommand(Session& session, const CheckArgs& args);

struct BenchArgs {
  std::string model;
  std::vector<InputFile> inputs;
  int runs = 20;
  bool json = false;
  bool profile = false;
};
absl::Status BenchCommand(Session& session, const BenchArgs& args);

struct ExplainArgs {
  std::string model;
  std::vector<InputFile> inputs;
  bool json = false;
  std::string html;  // Empty to write no page.
  bool profile = false;
};
absl::Status ExplainCommand(Session& session, const ExplainArgs& args);

struct OptArgs {
  std::string model;
  std::vector<std::string> passes;
  bool kernels = false;
};
absl::Status OptCommand(Session& session, const OptArgs& args);

absl::Status PluginsCommand(Session& session);

}  // namespace heddle::cli
