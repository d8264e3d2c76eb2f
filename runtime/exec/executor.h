#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/exec/call_stack.h"
#include "runtime/exec/context.h"
#include "runtime/exec/machine.h"
#include "runtime/host/host_caller.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// Steps through a program's instructions for one context.
class Executor {
 public:
  Executor(const Executable& executable, Buffers& buffers, Machine& machine, StringTable& strings,
           Traffic& traffic, const ContextOptions& options);

  // `sizes` holds the values of the program's sizes, which this updates. Work may still be queued
  // when it returns.
  absl::Status Run(std::span<int64_t> sizes);
  // The guard that ended the last run, if one did.
  const std::optional<Miss>& miss() const { return miss_; }

  void StartProfiling();
  std::vector<LaunchProfile> StopProfiling();

 private:
  bool has_guards() const { return buffers_.margin() > 0; }

  absl::Status CheckCancelled() const;
  // Adds the time that `work` takes to the current instruction's profile.
  absl::Status Time(absl::FunctionRef<absl::Status()> work, int64_t flops);

  absl::Status Execute(const Launch& launch);
  absl::Status Execute(const Allocate& allocate);
  absl::Status Execute(const Release& release);
  absl::Status Execute(const Move& move);
  absl::Status Execute(const Append& append);
  absl::Status Execute(const Copy& copy);
  absl::Status Execute(const Await& await);
  absl::Status Execute(const ComputeSize& compute);
  absl::Status Execute(const SetSize& set);
  absl::Status Execute(const LoadSize& load);
  absl::Status Execute(const Check& check);
  absl::Status Execute(const Guard& guard);
  absl::Status Execute(const JumpUnless& jump);
  absl::Status Execute(const HostCall& call);
  absl::Status Execute(const Call& call);
  absl::Status Execute(const Return& leave);

  const Program& program_;
  Buffers& buffers_;
  Machine& machine_;
  Traffic& traffic_;
  const std::function<bool()> is_cancelled_;
  HostCaller host_caller_;
  CallStack calls_;
  std::vector<LaunchProfile> profile_;  // By instruction. Empty unless profiling.

  int32_t next_ = 0;  // The instruction after the one being executed.
  std::span<int64_t> sizes_;
  std::optional<Miss> miss_;
};

}  // namespace heddle::runtime
