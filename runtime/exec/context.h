// Runs one program. runtime/exec/dispatcher.h runs a model, which may take several.
//
//   ABSL_ASSIGN_OR_RETURN(auto executable, Executable::Load(std::move(program)));
//   Context context(executable, AvailableCpus());
//   ABSL_ASSIGN_OR_RETURN(std::span<const Tensor> outputs, context.Run(inputs));

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/strings.h"
#include "base/tensor.h"
#include "runtime/exec/executable.h"
#include "runtime/host/workers.h"

namespace heddle::runtime {

// The totals of one launch or host call over the profiled runs.
struct LaunchProfile {
  std::string label;
  std::string kernel;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // Operations, not a rate.
  int32_t instruction = 0;
};

// The data that one run moved.
struct Traffic {
  struct Total {
    int64_t copies = 0;
    int64_t bytes = 0;

    void Add(int64_t copied_bytes) {
      ++copies;
      bytes += copied_bytes;
    }
  };
  Total between_nodes;  // The plan's `device_copy` nodes, each as often as it ran.
  Total boundary;       // Inputs and outputs whose device is not the caller's.
  Total appended;       // The rows that `append` added, and those that it moved to make room.
};

// Says which of a run's tensors are on a device. Their storage is then that driver's handle.
struct Residence {
  DeviceSpec device;
  void* stream = nullptr;  // The caller's, whose work so far comes ahead of the run's.
  std::vector<bool> inputs;
  std::vector<bool> outputs;  // Those that are given there, whether into a buffer or not.
};

// A guard that a run did not pass.
struct Miss {
  int32_t instruction = 0;
  int64_t value = 0;  // What it found.
};

class Streams;

struct ContextOptions {
  int threads = 1;  // Or kSharedThreads.
  // For debugging kernels: surrounds every arena and dynamic buffer with at least this many bytes
  // that read as NaN, and fails a run in which a launch changes one. This is slow.
  int64_t guard_bytes = 0;
  // A run fails if more calls than this are unfinished. Their frames are on the heap.
  int64_t max_call_depth = 100'000;
  // If set, a run asks this as it starts and after each kernel, copy, call and branch, on the
  // caller's thread. True ends the run with the status kCancelled.
  std::function<bool()> is_cancelled;

  // If these are set, the context shares them, and `threads` does not count.
  std::shared_ptr<Workers> workers;
  std::shared_ptr<Streams> streams;
};

// The memory, threads and device queues with which one caller at a time runs an executable.
class Context {
 public:
  Context(std::shared_ptr<const Executable> executable, const ContextOptions& options);
  Context(std::shared_ptr<const Executable> executable, int threads);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  const Program& program() const;

  // Runs the program on `inputs`, which are in the order of program().inputs. The span is valid
  // until the next run, but a Tensor copied out of it keeps its elements for good.
  //
  // A run allocates nothing if the shapes are those of the last run and no copy of its outputs is
  // still held, except that a device's launches are captured the second time that they run. A
  // failure leaves the context ready for another run, and its state as it was.
  //
  // `into` is empty, or has an entry for each output. One that has storage receives its output, and
  // must have its type and shape and overlap no other tensor. `texts` has the inputs' strings.
  // Without a `residence`, all are on the host. What is given or taken on the device that the plan
  // has for it never passes through the host.
  absl::StatusOr<std::span<const Tensor>> Run(std::span<const Tensor> inputs,
                                              std::span<const Tensor> into = {},
                                              const StringTable& texts = {},
                                              const Residence* residence = nullptr);

  // If the last run ended with the status kAborted, the guard that ended it.
  const Miss& miss() const;

  // Whether `inputs` have the types and shapes that the last run's had.
  bool HasSeen(std::span<const Tensor> inputs) const;

  // Replaces one of program().weights in this context's later runs. The type and shape must stay.
  // The context holds `value`, so call this again after changing its elements.
  absl::Status SetWeight(std::string_view name, const Tensor& value, const StringTable& texts = {});

  // Puts program().states back to how they started.
  void Reset();

  // Makes the state a copy of that of `other`, whose program has the same states.
  absl::Status CopyStateOf(Context& other);
  // The type and shape of each state, as its ports have it. There are none at the start.
  std::span<const Tensor> state_types() const;
  // These two copy the elements, which are on the host. The states must fit their ports.
  absl::StatusOr<std::vector<Tensor>> ReadState();
  absl::Status WriteState(std::span<const Tensor> states);
  // Drops the last entries of each state, which must grow and have that many.
  void Rewind(int64_t count);

  // The texts of the last run's outputs. They last until the next run, or until they are forgotten.
  const StringTable& strings() const;
  void ForgetStrings();

  // Of the last run.
  const Traffic& traffic() const;

  // Times every launch from now on, which makes the host wait for each on a device.
  void StartProfiling();
  // Stops timing, and returns the launches that ran, in program order.
  std::vector<LaunchProfile> StopProfiling();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace heddle::runtime
