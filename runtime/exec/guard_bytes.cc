#include "runtime/exec/guard_bytes.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace heddle::runtime {
namespace {

struct Margin {
  int argument;
  std::string_view side;
  Place place;
  std::vector<uint16_t> pattern;
};

// Arithmetic keeps a NaN's bits. If all buffers had one pattern, a kernel that runs off the end of
// both its input and its output would write just what was there.
std::vector<uint16_t> Pattern(int argument, int64_t bytes) {
  return std::vector<uint16_t>(bytes / sizeof(uint16_t), 0xfff0 + argument % 16);
}

std::vector<Margin> MarginsOf(const Program& program, const Launch& launch,
                              const Buffers& buffers) {
  std::vector<Margin> guards;
  for (int i = 0; i < std::ssize(launch.buffers); ++i) {
    const BufferId id = launch.buffers[i];
    const Buffer::Kind kind = program.buffers[id].kind;
    if (kind != Buffer::Kind::kArena && kind != Buffer::Kind::kDynamic) continue;
    if (std::ranges::find(launch.buffers, id) - launch.buffers.begin() < i) continue;
    const std::vector<uint16_t> pattern = Pattern(i, buffers.margin());
    guards.push_back({i, "before the start", buffers.place(id) + -buffers.margin(), pattern});
    guards.push_back({i, "past the end", buffers.place(id) + buffers.bytes(id), pattern});
  }
  return guards;
}

}  // namespace

absl::Status PaintGuards(const Program& program, const Launch& launch, const Buffers& buffers,
                         Machine& machine) {
  for (Margin& guard : MarginsOf(program, launch, buffers)) {
    ABSL_RETURN_IF_ERROR(
        machine.Copy(guard.place, Place::OnHost(guard.pattern.data()), buffers.margin()));
  }
  return absl::OkStatus();
}

absl::Status CheckGuards(const Program& program, const Launch& launch, const Buffers& buffers,
                         Machine& machine) {
  for (const Margin& guard : MarginsOf(program, launch, buffers)) {
    std::vector<uint16_t> found(guard.pattern.size());
    absl::Status status = machine.Copy(Place::OnHost(found.data()), guard.place, buffers.margin());
    status.Update(machine.WaitForAll());  // Even after a failure, since `found` is about to go.
    ABSL_RETURN_IF_ERROR(status);
    if (found == guard.pattern) continue;
    return absl::InternalError(absl::StrCat("kernel \"", program.kernels[launch.kernel].symbol,
                                            "\" (", launch.label, ") wrote ", guard.side,
                                            " of its buffer ", guard.argument));
  }
  return absl::OkStatus();
}

}  // namespace heddle::runtime
