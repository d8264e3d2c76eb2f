#include "runtime/device/batcher.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {
namespace {

// Control flow can make any number of different batches. Further ones are not captured.
constexpr size_t kMostKnown = 256;

bool IsSame(const HeddleDeviceAddress& a, const HeddleDeviceAddress& b) {
  return a.memory == b.memory && a.offset == b.offset;
}

}  // namespace

void Batcher::AddLaunch(const Launch& launch, const HeddleLaunch& arguments) {
  next_.steps.push_back({&launch, arguments.kernel, arguments.buffer_count});
  for (size_t i = 0; i < arguments.buffer_count; ++i) next_.buffers.push_back(arguments.buffers[i]);
  for (const int64_t number : {arguments.blocks, arguments.shared_bytes})
    next_.numbers.push_back(number);
  for (size_t i = 0; i < arguments.size_count; ++i) next_.numbers.push_back(arguments.sizes[i]);
}

void Batcher::AddCopy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes) {
  next_.steps.push_back({nullptr, nullptr, 2});
  for (const HeddleDeviceAddress& address : {to, from}) next_.buffers.push_back(address);
  next_.numbers.push_back(bytes);
}

absl::Status Batcher::Issue(Queue& queue) const {
  const HeddleDeviceAddress* buffers = next_.buffers.data();
  const int64_t* numbers = next_.numbers.data();
  for (const auto& [launch, handle, buffer_count] : next_.steps) {
    if (launch == nullptr) {
      ABSL_RETURN_IF_ERROR(queue.Copy(buffers[0], buffers[1], *numbers++));
    } else {
      const Kernel& kernel = program_.kernels[launch->kernel];
      ABSL_RETURN_IF_ERROR(queue.Launch({.size = sizeof(HeddleLaunch),
                                         .kernel = handle,
                                         .blocks = numbers[0],
                                         .threads = kernel.threads,
                                         .buffers = buffers,
                                         .buffer_count = buffer_count,
                                         .sizes = numbers + 2,
                                         .size_count = launch->sizes.size(),
                                         .shared_bytes = numbers[1]}))
              .SetPrepend()
          << "kernel \"" << kernel.symbol << "\" (" << launch->label << "): ";
      numbers += 2 + launch->sizes.size();
    }
    buffers += buffer_count;
  }
  return absl::OkStatus();
}

absl::Status Batcher::Submit(Queue& queue) {
  // Copies alone are those of the caller's tensors, which move.
  if (!device_.can_capture() || next_.steps.size() < 2 ||
      std::ranges::none_of(next_.steps, &Step::launch))
    return Issue(queue);
  const auto known =
      std::ranges::find_if(known_, [&](const Known& k) { return k.last.steps == next_.steps; });
  if (known == known_.end()) {
    ABSL_RETURN_IF_ERROR(Issue(queue));
    if (known_.size() < kMostKnown) known_.push_back({next_, device_.releases()});
    return absl::OkStatus();
  }
  // Memory that has been released may come back at the same address, and be other to a graph.
  const int64_t releases = device_.releases();
  const bool repeats = std::exchange(known->releases, releases) == releases &&
                       known->last.numbers == next_.numbers &&
                       std::ranges::equal(known->last.buffers, next_.buffers, IsSame);
  if (repeats && known->graph) return queue.Replay(known->graph);

  known->last = next_;
  if (!known->is_hopeless && (repeats || device_.can_update())) {
    const bool had_graph = known->graph != nullptr;
    if (queue.Capture([&] { return Issue(queue); }, known->graph).ok())
      return queue.Replay(known->graph);
    // An update may fail where a fresh capture would not, as when a library picks other kernels.
    known->is_hopeless = !had_graph;
  }
  // Work that cannot be captured may still run. If it cannot, running it says why.
  known->graph = nullptr;
  return Issue(queue);
}

absl::Status Batcher::Flush(Queue& queue) {
  absl::Status status = Submit(queue);
  next_.steps.clear();
  next_.buffers.clear();
  next_.numbers.clear();
  return status;
}

}  // namespace heddle::runtime
