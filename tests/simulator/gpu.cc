// The simulator, as the GPU of the drivers' test double.

#include "tests/vendor/gpu.h"

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tests/simulator/block.h"
#include "tests/simulator/kernel.h"
#include "tests/simulator/simulator.h"

namespace heddle::vendor::testing {
namespace {

using namespace simulator;  // NOLINT(google-build-using-namespace)

absl::Status Launch(const simulator::Kernel& kernel, const Grid& grid,
                    std::span<const uint64_t> arguments) {
  simulator::Kernel layout = {.shared = kernel.shared};
  if (grid.shared_bytes > 0) AddShared(layout, grid.shared_bytes);
  for (const auto& [start, bytes] : layout.shared) AddRegion(start, bytes);
  StartLaunch();
  absl::Status status;
  for (int64_t block = grid.blocks; block-- > 0 && status.ok();) {
    for (const auto& [start, bytes] : layout.shared)
      NoteWritten(std::memset(start, 0xff, bytes), bytes, false);
    StartBlock();
    status = RunBlock(block, grid.threads, [&] { kernel.run(arguments); });
  }
  for (const auto& [start, bytes] : layout.shared) RemoveRegion(start);
  return status;
}

// Whether this is what a context paints around its buffers (runtime/exec/guard_bytes.h).
bool IsGuard(const void* start, size_t bytes) {
  const std::span words(static_cast<const uint16_t*>(start), bytes / 2);
  return bytes == kGuardBytes && words[0] >= 0xfff0 && words[0] != 0xffff &&
         std::ranges::count(words, words[0]) == std::ssize(words);
}

}  // namespace

absl::StatusOr<Kernels> LoadKernels(const void* image) {
  const auto& header = *static_cast<const ImageHeader*>(image);
  if (header.magic != ImageHeader().magic)
    return absl::InvalidArgumentError("the simulator runs only what was compiled under it");
  const std::string_view code(static_cast<const char*>(image) + sizeof(header), header.bytes);
  ABSL_ASSIGN_OR_RETURN(Module module, header.is_ptx ? LoadPtx(code) : LoadAmdgpuBitcode(code));
  Kernels kernels;
  for (auto& [name, kernel] : module.kernels) {
    kernels[name] = {
        kernel.argument_count,
        [name, kernel, code = module.code](const Grid& grid, auto arguments) -> absl::Status {
          ABSL_RETURN_IF_ERROR(Launch(kernel, grid, arguments)).SetPrepend() << name << ", ";
          return absl::OkStatus();
        }};
  }
  return kernels;
}

void NoteAllocation(void* start, size_t bytes) { AddRegion(start, bytes); }
void NoteRelease(void* start) { RemoveRegion(start); }
void NoteWrite(const void* start, size_t bytes) {
  NoteWritten(start, bytes, !IsGuard(start, bytes));
}

}  // namespace heddle::vendor::testing
