#include "tests/conformance/fences.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <variant>
#include <vector>

#include "glog/logging.h"

namespace heddle::conformance {
namespace {

enum class Side : uint8_t { kStart, kEnd };

// Room for some bytes, between two stretches of addresses that cannot be touched.
class Enclosure {
 public:
  explicit Enclosure(int64_t bytes) : bytes_(bytes), room_((bytes + kFence - 1) / kFence * kFence) {
    void* mapping =
        mmap(nullptr, room_ + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PCHECK(mapping != MAP_FAILED);
    start_ = static_cast<std::byte*>(mapping) + kFence;
    PCHECK(mprotect(start_, room_, PROT_READ | PROT_WRITE) == 0);
  }
  Enclosure(const Enclosure&) = delete;
  ~Enclosure() { munmap(start_ - kFence, room_ + 2 * kFence); }

  std::byte* At(Side side) const { return side == Side::kStart ? start_ : start_ + room_ - bytes_; }

 private:
  static constexpr int64_t kFence = 256 << 10;  // A multiple of any page size.

  int64_t bytes_;
  int64_t room_;
  std::byte* start_;
};

// `sizes` holds the launch's tasks, the bytes of its scratch, the number of its buffers and the
// bytes of each, and then the kernel's own sizes.
int32_t RunFenced(const runtime::Executable& executable, int32_t kernel, void* const* buffers,
                  const int64_t* sizes, void* scratch) {
  const int64_t tasks = sizes[0];
  if (tasks <= 0) return 0;
  const Enclosure scratch_copy(sizes[1]);
  const std::span bytes(sizes + 3, sizes[2]);
  const int64_t* own_sizes = bytes.data() + bytes.size();
  const std::deque<Enclosure> enclosures(bytes.begin(), bytes.end());
  for (const Side side : {Side::kStart, Side::kEnd}) {
    std::vector<void*> copies;
    for (size_t i = 0; i < bytes.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(buffers[i]), bytes[i], enclosures[i].At(side));
      copies.push_back(enclosures[i].At(side));
    }
    executable.CallKernel(kernel, copies.data(), own_sizes, 0, tasks, scratch_copy.At(side));
  }
  return executable.CallKernel(kernel, buffers, own_sizes, 0, tasks, scratch);
}

bool IsControlFlow(const runtime::Instruction& instruction) {
  return std::holds_alternative<runtime::JumpUnless>(instruction) ||
         std::holds_alternative<runtime::Call>(instruction) ||
         std::holds_alternative<runtime::Append>(instruction);
}

}  // namespace

std::optional<runtime::Program> Fenced(std::shared_ptr<const runtime::Executable> executable) {
  runtime::Program program = executable->program();
  if (!program.devices.empty() || std::ranges::any_of(program.instructions, IsControlFlow)) {
    return std::nullopt;
  }
  const auto constant = [&](int64_t value) {
    program.sizes.push_back({.value = value});
    return static_cast<runtime::SizeId>(program.sizes.size() - 1);
  };
  for (runtime::Instruction& instruction : program.instructions) {
    auto* launch = std::get_if<runtime::Launch>(&instruction);
    if (launch == nullptr) continue;
    std::vector<runtime::SizeId> sizes = {launch->tasks, launch->scratch_bytes,
                                          constant(std::ssize(launch->buffers))};
    for (const runtime::BufferId id : launch->buffers) {
      const runtime::Buffer& buffer = program.buffers[id];
      sizes.push_back(buffer.kind == runtime::Buffer::Kind::kConstant
                          ? constant(program.constants[buffer.index].bytes)
                          : buffer.bytes);
    }
    launch->sizes.insert(launch->sizes.begin(), sizes.begin(), sizes.end());
    launch->tasks = constant(1);
  }
  for (int32_t i = 0; i < std::ssize(program.kernels); ++i) {
    program.kernels[i].interpreted = [executable, i](void* const* buffers, const int64_t* sizes,
                                                     int64_t, int64_t, void* scratch) {
      return RunFenced(*executable, i, buffers, sizes, scratch);
    };
  }
  return program;
}

}  // namespace heddle::conformance
