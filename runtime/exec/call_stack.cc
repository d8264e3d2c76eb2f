#include "runtime/exec/call_stack.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace heddle::runtime {
namespace {

template <typename T>
T Pop(std::vector<T>& stack) {
  const T top = stack.back();
  stack.pop_back();
  return top;
}

void Read(std::span<const int64_t> sizes, std::span<const SizeId> ids, std::vector<int64_t>& to) {
  to.clear();
  for (const SizeId id : ids) to.push_back(sizes[id]);
}

void Write(std::span<int64_t> sizes, std::span<const SizeId> ids, std::span<const int64_t> from) {
  for (size_t i = 0; i < ids.size(); ++i) sizes[ids[i]] = from[i];
}

}  // namespace

void CallStack::Clear() {
  frames_.clear();
  saved_sizes_.clear();
  saved_buffers_.clear();
}

absl::StatusOr<int32_t> CallStack::Enter(const Call& call, int32_t next, std::span<int64_t> sizes) {
  if (std::ssize(frames_) >= max_depth_) {
    return absl::ResourceExhaustedError(
        absl::StrCat(call.node, ": calls nest more than ", max_depth_,
                     " deep, which is the limit. Check that the recursion ends."));
  }
  Read(sizes, call.dimensions, dimensions_);
  passed_.clear();
  for (const BufferId id : call.arguments) passed_.push_back({buffers_.place(id)});

  const Function& callee = program_.functions[call.function];
  frames_.push_back({&call, next});
  for (SizeId id = callee.sizes.begin; id < callee.sizes.end; ++id) {
    saved_sizes_.push_back(sizes[id]);
  }
  for (BufferId id = callee.buffers.begin; id < callee.buffers.end; ++id) {
    saved_buffers_.push_back(buffers_.Take(id));
  }

  Write(sizes, callee.variables, dimensions_);
  for (size_t i = 0; i < passed_.size(); ++i) buffers_.Put(callee.parameters[i], passed_[i]);
  return callee.instructions.begin;
}

absl::StatusOr<int32_t> CallStack::Leave(const Return& leave, std::span<int64_t> sizes) {
  if (frames_.empty()) {
    return absl::InvalidArgumentError("the program is malformed: it returns with no call");
  }
  Read(sizes, leave.dimensions, dimensions_);
  passed_.clear();
  for (const BufferId id : leave.results) passed_.push_back(buffers_.Take(id));

  const auto [call, next] = Pop(frames_);
  const Function& callee = program_.functions[call->function];
  for (SizeId id = callee.sizes.end; id-- > callee.sizes.begin;) sizes[id] = Pop(saved_sizes_);
  for (BufferId id = callee.buffers.end; id-- > callee.buffers.begin;) {
    buffers_.Put(id, Pop(saved_buffers_));
  }

  Write(sizes, call->variables, dimensions_);
  for (size_t i = 0; i < passed_.size(); ++i) buffers_.Put(call->results[i], passed_[i]);
  return next;
}

}  // namespace heddle::runtime
