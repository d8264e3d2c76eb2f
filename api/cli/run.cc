#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <span>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "api/cli/commands.h"
#include "api/cli/inputs.h"
#include "api/cli/progress.h"
#include "runtime/npy.h"
#include "runtime/value_ports.h"

namespace heddle::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(path.string(), ": cannot write: ", cause));
}

// Files are named by position, since an output's own name need not be a valid file name. All are
// written aside first, so that a failure does not leave one run's outputs mixed with another's.
absl::Status SaveOutputs(std::span<const runtime::Value> outputs, const fs::path& folder,
                         LazyPlugins& plugins) {
  const auto is_tensor = [&](size_t i) { return outputs[i].kind == runtime::ValueKind(); };
  const auto name = [&](size_t i) {
    return absl::StrCat("output_", i, is_tensor(i) ? ".npy" : ".pb");
  };
  const fs::path staging = folder / absl::StrCat(".heddle-", getpid());
  std::error_code error;
  fs::create_directories(staging, error);
  if (error) return CannotWrite(folder, error.message());
  const absl::Cleanup remove_staging = [&] { fs::remove_all(staging, error); };

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (fs::is_directory(folder / name(i), error)) {
      return CannotWrite(folder / name(i), "it is a folder");
    }
    ABSL_RETURN_IF_ERROR(SaveValue(outputs[i], staging / name(i), plugins));
    if (!is_tensor(i)) continue;
    if (const DType dtype = outputs[i].tensors[0].dtype(); runtime::NpyType(dtype) != dtype) {
      std::cerr << "heddle: note: NumPy has no " << Name(dtype) << ", so " << name(i) << " holds "
                << Name(runtime::NpyType(dtype)) << ".\n";
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    fs::rename(staging / name(i), folder / name(i), error);
    if (error) return CannotWrite(folder / name(i), error.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCommand(Session& session, const RunArgs& args) {
  ABSL_ASSIGN_OR_RETURN(runtime::Context context, PrepareFor(args.inputs, session, args.model));
  ABSL_ASSIGN_OR_RETURN(const std::string data_set, FirstDataSet(args.model));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                        GatherInputs({args.inputs, data_set}, session.plugins(), context));
  ABSL_ASSIGN_OR_RETURN(const std::span<const Tensor> tensors,
                        WithProgress("Running " + args.model, [&] { return context.Run(inputs); }));

  ABSL_ASSIGN_OR_RETURN(const auto ports, GroupPorts(context.program().outputs));
  std::vector<runtime::Value> outputs;
  for (const runtime::ValuePorts& output : ports) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), FromTensors(tensors, output, context.strings()));
  }
  if (!args.output_dir.empty()) {
    ABSL_RETURN_IF_ERROR(SaveOutputs(outputs, args.output_dir, session.plugins()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::cout << ports[i].name() << ": " << Describe(outputs[i]) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace heddle::cli
