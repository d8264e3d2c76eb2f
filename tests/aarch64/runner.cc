// Runs the compiled file that it is given, on the tensors of its standard input. It prints the
// outputs, or else the error, with the exit status 1.

#include <iostream>

#include "absl/status/status_macros.h"
#include "runtime/exec/context.h"
#include "runtime/format/program_file.h"
#include "runtime/functions/call.h"
#include "tests/aarch64/exchange.h"

namespace heddle::aarch64 {
namespace {

const HeddleHostFunction* FindFunction(std::string_view name) {
  for (const HeddlePluginEntry& entry : host::AllFunctions()) {
    if (name == entry.name) return static_cast<const HeddleHostFunction*>(entry.definition);
  }
  return nullptr;
}

absl::Status Run(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(runtime::Programs programs, runtime::LoadPrograms(path));
  ABSL_ASSIGN_OR_RETURN(const auto executable,
                        runtime::Executable::Load(std::move(programs[0]), nullptr, FindFunction));
  runtime::Context context(executable, {.threads = 3, .guard_bytes = 256});
  const std::vector<Tensor> inputs = ReadTensors(std::cin);
  ABSL_ASSIGN_OR_RETURN(const std::span<const Tensor> outputs, context.Run(inputs));
  WriteTensors(outputs, std::cout);
  return absl::OkStatus();
}

}  // namespace
}  // namespace heddle::aarch64

int main(int argc, char** argv) {
  const absl::Status status = heddle::aarch64::Run(argv[argc - 1]);
  std::cout << status.message();
  return status.ok() ? 0 : 1;
}
