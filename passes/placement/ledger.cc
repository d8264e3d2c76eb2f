#include "passes/placement/ledger.h"

#include <algorithm>
#include <bit>

namespace heddle::placement {

Ledger::Occupancy::Occupancy(size_t steps) : spans_(2 * std::bit_ceil(steps + 1)) {}

void Ledger::Occupancy::Add(Lifetime lifetime, int64_t bytes) {
  Change(lifetime.first, bytes);
  Change(lifetime.last + 1, -bytes);
}

void Ledger::Occupancy::Change(size_t step, int64_t bytes) {
  size_t i = spans_.size() / 2 + step;
  spans_[i].peak = spans_[i].sum += bytes;
  while ((i /= 2) > 0) {
    const Span& left = spans_[2 * i];
    const Span& right = spans_[2 * i + 1];
    spans_[i] = {left.sum + right.sum, std::max(left.peak, left.sum + right.peak)};
  }
}

Ledger::Ledger(const Problem& problem)
    : problem_(problem),
      assignment_(problem.tasks.size(), kNowhere),
      users_(problem.tensors.size() * problem.device_count()),
      copy_times_(problem.tensors.size()),
      occupancies_(problem.device_count()) {
  const int steps = static_cast<int>(problem.tasks.size());
  int64_t all_bytes = 0;
  for (const Problem::Tensor& tensor : problem.tensors) {
    lifetimes_.push_back({tensor.producer.value_or(0), tensor.producer.value_or(steps - 1)});
    all_bytes += tensor.bytes;
  }
  for (int step = 0; step < steps; ++step) {
    for (const int tensor : problem.tasks[step].tensors) {
      auto& [first, last] = lifetimes_[tensor];
      first = std::min(first, step);
      last = std::max(last, step);
    }
  }
  for (int device = 0; device < problem.device_count(); ++device) {
    if (problem.capacity[device] < all_bytes) occupancies_[device].emplace(steps);
  }
}

Cost Ledger::cost() const {
  Cost cost = {.time = time_};
  for (int device = 0; device < problem_.device_count(); ++device) {
    cost.excess_bytes +=
        std::max<int64_t>(peak_bytes(device).value_or(0) - problem_.capacity[device], 0);
  }
  return cost;
}

std::optional<int64_t> Ledger::peak_bytes(int device) const {
  if (!occupancies_[device]) return std::nullopt;
  return occupancies_[device]->peak();
}

void Ledger::Move(int task, int device) {
  const int old = assignment_[task];
  if (old == device) return;
  assignment_[task] = device;
  const auto& [times, tensors] = problem_.tasks[task];
  if (old != kNowhere) time_ -= *times[old];
  if (device != kNowhere) time_ += *times[device];
  for (const int tensor : tensors) {
    const int64_t bytes = problem_.tensors[tensor].bytes;
    if (old != kNowhere && --users(tensor, old) == 0 && occupancies_[old]) {
      occupancies_[old]->Add(lifetimes_[tensor], -bytes);
    }
    if (device != kNowhere && users(tensor, device)++ == 0 && occupancies_[device]) {
      occupancies_[device]->Add(lifetimes_[tensor], bytes);
    }
    time_ -= copy_times_[tensor];
    time_ += copy_times_[tensor] = CopyTime(tensor);
  }
}

void Ledger::MoveAll(const Assignment& assignment) {
  for (int task = 0; const int device : assignment) Move(task++, device);
}

Nanoseconds Ledger::CopyTime(int tensor) {
  const auto& [bytes, producer, transfer] = problem_.tensors[tensor];
  const int home = producer ? assignment_[*producer] : kNowhere;
  if (home == kNowhere) return 0;
  Nanoseconds time = 0;
  for (int device = 0; device < problem_.device_count(); ++device) {
    if (device != home && users(tensor, device) > 0) time += transfer[home] + transfer[device];
  }
  return time;
}

}  // namespace heddle::placement
