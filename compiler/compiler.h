#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/plugin_set.h"
#include "ir/device.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"
#include "runtime/format/program.h"

namespace heddle {

// Runs the source nodes whose names match `glob` on `device`, which has a type and perhaps an
// ordinal.
struct Pin {
  std::string glob;
  ir::VirtualDevice device;
};

struct CompileOptions {
  // One per type of device. The default is LLVM for this CPU, or the interpreter if that plugin is
  // absent.
  std::vector<ir::Target> targets;
  std::optional<ir::Target> host;
  std::optional<std::string> default_device;  // A type of device.
  std::vector<Pin> pins;                      // The last that matches a node counts.
  Placement placement = Placement::kDefaultDevice;
  PassOptions pass_options;  // Each must be one that a loaded pass declares.
  int threads = 1;           // For compiling. A program runs on any number.
  // Runs the verifier after every pass.
  bool verify = false;
  // If false, only the passes run that the result depends on, or that are given an option. Each
  // node is then a kernel of its own, which tests use as a reference.
  bool optimize = true;
  bool keep_record = false;  // Fills in Compiled::record and Compiled::kernel_text.
};

struct CompilationRecord;

struct Compiled {
  runtime::Program program;
  std::vector<std::string> warnings;  // For the user: what was missing, and what that costs.
  std::shared_ptr<const CompilationRecord> record;
  std::function<std::string()> kernel_text;  // The kernel IR of the targets that have one.
};

// Runs the pipeline: each phase's passes, then code generation. `source_nodes` are what the
// importer reported (ImportOptions). If there are none, they are the sources of the module's nodes.
absl::StatusOr<Compiled> Compile(ir::Module module, const PluginSet& plugins,
                                 const CompileOptions& options,
                                 std::span<const std::string> source_nodes = {});

}  // namespace heddle
