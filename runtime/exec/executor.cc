#include "runtime/exec/executor.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/exec/guard_bytes.h"
#include "runtime/format/sizes.h"
#include "runtime/memory/blame.h"

namespace heddle::runtime {
namespace {

// Every long run is made of these. The rest are so quick that asking after each would slow a loop.
bool IsCancellationPoint(const Instruction& instruction) {
  return std::holds_alternative<Launch>(instruction) || std::holds_alternative<Copy>(instruction) ||
         std::holds_alternative<HostCall>(instruction) ||
         std::holds_alternative<Call>(instruction) ||
         std::holds_alternative<JumpUnless>(instruction);
}

// As std::visit, but by conditional branches. Indirect ones are often mispredicted, and then take
// most of the time of a loop with a small body.
template <size_t kIndex = 0>
[[gnu::always_inline]] inline absl::Status Dispatch(const Instruction& instruction, auto execute) {
  if constexpr (kIndex + 1 < std::variant_size_v<Instruction>) {
    size_t index = instruction.index();
    asm volatile("" : "+r"(index));  // Or the compiler would make a jump table of the tests.
    if (index != kIndex) return Dispatch<kIndex + 1>(instruction, execute);
  }
  return execute(*std::get_if<kIndex>(&instruction));
}

}  // namespace

Executor::Executor(const Executable& executable, Buffers& buffers, Machine& machine,
                   StringTable& strings, Traffic& traffic, const ContextOptions& options)
    : program_(executable.program()),
      buffers_(buffers),
      machine_(machine),
      traffic_(traffic),
      is_cancelled_(options.is_cancelled),
      host_caller_(executable, buffers, strings, machine.workers(),
                   options.streams ? options.streams : std::make_shared<Streams>()),
      calls_(program_, buffers, options.max_call_depth) {}

absl::Status Executor::Run(std::span<int64_t> sizes) {
  sizes_ = sizes;
  miss_.reset();
  calls_.Clear();
  ABSL_RETURN_IF_ERROR(CheckCancelled());
  for (next_ = 0; next_ < std::ssize(program_.instructions);) {
    const Instruction& instruction = program_.instructions[next_++];
    ABSL_RETURN_IF_ERROR(Dispatch(instruction, [this](const auto& step) { return Execute(step); }));
    if (IsCancellationPoint(instruction)) ABSL_RETURN_IF_ERROR(CheckCancelled());
  }
  return absl::OkStatus();
}

void Executor::StartProfiling() { profile_.assign(program_.instructions.size(), {}); }

std::vector<LaunchProfile> Executor::StopProfiling() {
  std::vector<LaunchProfile> profile = std::exchange(profile_, {});
  for (int32_t i = 0; LaunchProfile& entry : profile) {
    entry.instruction = i;
    const Instruction& instruction = program_.instructions[i++];
    if (const auto* launch = std::get_if<Launch>(&instruction)) {
      entry.label = launch->label;
      entry.kernel = program_.kernels[launch->kernel].symbol;
    } else if (const auto* call = std::get_if<HostCall>(&instruction)) {
      entry.label = call->label;
      entry.kernel = program_.host_functions[call->function];
    }
  }
  std::erase_if(profile, [](const LaunchProfile& entry) { return entry.calls == 0; });
  return profile;
}

absl::Status Executor::CheckCancelled() const {
  if (is_cancelled_ && is_cancelled_()) return absl::CancelledError("the run was cancelled");
  return absl::OkStatus();
}

absl::Status Executor::Time(absl::FunctionRef<absl::Status()> work, int64_t flops) {
  ABSL_RETURN_IF_ERROR(machine_.WaitForAll());
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  absl::Status status = work();
  status.Update(machine_.WaitForAll());
  LaunchProfile& entry = profile_[next_ - 1];
  entry.seconds += std::chrono::duration<double>(Clock::now() - start).count();
  entry.flops += static_cast<double>(flops);
  ++entry.calls;
  return status;
}

absl::Status Executor::Execute(const Launch& launch) {
  if (sizes_[launch.tasks] <= 0) return absl::OkStatus();
  if (has_guards()) ABSL_RETURN_IF_ERROR(PaintGuards(program_, launch, buffers_, machine_));
  const auto run = [&] { return machine_.Run(launch, buffers_, sizes_); };
  ABSL_RETURN_IF_ERROR(profile_.empty() ? run() : Time(run, sizes_[launch.flops]));
  return has_guards() ? CheckGuards(program_, launch, buffers_, machine_) : absl::OkStatus();
}

absl::Status Executor::Execute(const Allocate& allocate) {
  const int64_t bytes = sizes_[program_.buffers[allocate.buffer].bytes];
  const absl::Status status = buffers_.Allocate(allocate.buffer, bytes);
  return status.ok() ? status : BlameProducer(status, program_, allocate.buffer, bytes, next_);
}

absl::Status Executor::Execute(const Release& release) {
  buffers_.Release(release.buffer);
  return absl::OkStatus();
}

absl::Status Executor::Execute(const Move& move) {
  buffers_.Put(move.to, buffers_.Take(move.from));
  return absl::OkStatus();
}

absl::Status Executor::Execute(const Append& append) {
  const int64_t added = std::max<int64_t>(sizes_[append.bytes], 0);
  const int64_t kept = buffers_.bytes(append.to);
  const Place old = buffers_.place(append.to);
  ABSL_RETURN_IF_ERROR(buffers_.Extend(append.to, added));
  const Place& to = buffers_.place(append.to);
  traffic_.appended.Add(to == old ? added : kept + added);
  if (to != old) ABSL_RETURN_IF_ERROR(machine_.Copy(to, old, kept));
  return machine_.Copy(to + kept, buffers_.place(append.from), added);
}

absl::Status Executor::Execute(const Copy& copy) {
  if (copy.to == copy.from) return absl::OkStatus();
  const Place& to = buffers_.place(copy.to);
  const Place& from = buffers_.place(copy.from);
  if (copy.between_nodes || to.device != from.device) {
    (copy.between_nodes ? traffic_.between_nodes : traffic_.boundary).Add(sizes_[copy.bytes]);
  }
  return machine_.Copy(to, from, sizes_[copy.bytes]);
}

absl::Status Executor::Execute(const Await& await) {
  return machine_.Await(buffers_.place(await.buffer));
}

absl::Status Executor::Execute(const ComputeSize& compute) {
  EvaluateSize(program_.sizes, compute.size, sizes_);
  return absl::OkStatus();
}

absl::Status Executor::Execute(const SetSize& set) {
  sizes_[set.variable] = sizes_[set.value];
  return absl::OkStatus();
}

absl::Status Executor::Execute(const LoadSize& load) {
  sizes_[load.variable] = LoadInt(load.dtype, buffers_.place(load.buffer).data(), load.element);
  return absl::OkStatus();
}

absl::Status Executor::Execute(const Check& check) {
  if (sizes_[check.condition] != 0) return absl::OkStatus();
  if (check.shown.empty()) return absl::InvalidArgumentError(check.message);
  const auto show = [this](std::string* out, const NamedSize& named) {
    absl::StrAppend(out, named.name, " is ", sizes_[named.size]);
  };
  return absl::InvalidArgumentError(
      absl::StrCat(check.message, " (", absl::StrJoin(check.shown, ", ", show), ")"));
}

absl::Status Executor::Execute(const Guard& guard) {
  if (sizes_[guard.value] == guard.assumed) return absl::OkStatus();
  miss_ = {next_ - 1, sizes_[guard.value]};
  return absl::AbortedError(absl::StrCat("the program assumes that ", guard.choice, " is ",
                                         guard.assumed, ", but it is ", miss_->value));
}

absl::Status Executor::Execute(const JumpUnless& jump) {
  if (sizes_[jump.condition] == 0) next_ = jump.target;
  return absl::OkStatus();
}

absl::Status Executor::Execute(const HostCall& call) {
  ABSL_RETURN_IF_ERROR(machine_.Flush());
  const auto run = [&] { return host_caller_.Run(call, sizes_); };
  return profile_.empty() ? run() : Time(run, /*flops=*/0);
}

absl::Status Executor::Execute(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(next_, calls_.Enter(call, next_, sizes_));
  return absl::OkStatus();
}

absl::Status Executor::Execute(const Return& leave) {
  ABSL_ASSIGN_OR_RETURN(next_, calls_.Leave(leave, sizes_));
  return absl::OkStatus();
}

}  // namespace heddle::runtime
