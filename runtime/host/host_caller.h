#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/strings.h"
#include "plugins/host_function.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/streams.h"
#include "runtime/host/workers.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// The runtime's side of plugins/host_function.h.
class HostCaller {
 public:
  HostCaller(const Executable& executable, Buffers& buffers, StringTable& strings, Workers& workers,
             std::shared_ptr<Streams> streams)
      : executable_(executable),
        buffers_(buffers),
        strings_(strings),
        workers_(workers),
        streams_(std::move(streams)) {}

  // `sizes` holds the values of the program's sizes, and receives the call's variables.
  absl::Status Run(const HostCall& call, std::span<int64_t> sizes);

 private:
  HeddleHostCall Describe(const HostCall& call);
  absl::StatusOr<void*> AllocateOutput(size_t index, int32_t dtype, std::span<const int64_t> shape);
  // The value of `result`. If it has none, this fails the call and returns `otherwise`.
  template <typename T>
  T OrFail(absl::StatusOr<T> result, T otherwise);
  // A complaint about the function itself.
  absl::Status Misbehaved(std::string_view how) const;

  const Executable& executable_;
  Buffers& buffers_;
  StringTable& strings_;
  Workers& workers_;
  const std::shared_ptr<Streams> streams_;

  // Of the call in progress.
  const HostCall* call_ = nullptr;
  std::span<int64_t> sizes_;
  absl::Status status_;
  std::vector<bool> is_allocated_;  // By output.
  std::vector<int64_t> dimensions_;
  std::vector<HeddleHostTensor> inputs_;
};

}  // namespace heddle::runtime
