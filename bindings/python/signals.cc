#include "bindings/python/signals.h"

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>
#include <ctime>

#include "heddle/heddle.h"

namespace heddle::python {
namespace {

// Too short for a person to notice, yet long beside the 5 ms that a wait for the GIL may take.
constexpr std::chrono::milliseconds kInterval(100);

thread_local std::chrono::nanoseconds next_check;

// This clock is good to a few milliseconds, and several times as quick as std::chrono's.
std::chrono::nanoseconds Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// No other thread runs handlers, and one that asks for the GIL while Python exits is killed.
bool IsMainThread() { return gettid() == getpid(); }

}  // namespace

void RestartSignalTimer() { next_check = Now() + kInterval; }

void PollSignals(void* context) noexcept {
  if (Now() < next_check) return;
  if (IsMainThread()) {
    const nanobind::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) heddle_context_cancel(static_cast<HeddleContext*>(context));
  }
  RestartSignalTimer();
}

bool ReportProgress(const char* step, int64_t done, int64_t total, void* function) noexcept {
  if (function == nullptr && !IsMainThread()) return true;
  const nanobind::gil_scoped_acquire locked;
  try {
    if (function != nullptr) nanobind::handle(static_cast<PyObject*>(function))(step, done, total);
  } catch (nanobind::python_error& error) {
    error.restore();
    return false;
  }
  return PyErr_CheckSignals() == 0;
}

}  // namespace heddle::python
