#include "tests/aarch64/emulator.h"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/format/program_file.h"
#include "tests/aarch64/exchange.h"

namespace heddle::aarch64 {

bool HasEmulator() { return std::getenv("HEDDLE_EMULATED_RUNNER") != nullptr; }

absl::StatusOr<std::vector<Tensor>> RunEmulated(const runtime::Program& program,
                                                std::span<const Tensor> inputs) {
  const std::string stem = absl::StrCat(std::getenv("TEST_TMPDIR"), "/emulated");
  ABSL_RETURN_IF_ERROR(runtime::SavePrograms({&program, 1}, stem));
  if (std::ofstream file(stem + ".in"); file) WriteTensors(inputs, file);
  const int status = std::system(
      R"(f="$TEST_TMPDIR/emulated"; "$HEDDLE_EMULATED_RUNNER" "$f" <"$f.in" >"$f.out")");
  std::ifstream printed(stem + ".out");
  if (status == 0) return ReadTensors(printed);
  if (WEXITSTATUS(status) != 1) return absl::InternalError("the emulated runtime crashed");
  return absl::InvalidArgumentError((std::ostringstream() << printed.rdbuf()).str());
}

}  // namespace heddle::aarch64
