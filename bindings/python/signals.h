// Lets Python's signal handlers run while the main thread is in a long call, so that Ctrl-C ends
// it.

#pragma once

#include <cstdint>

namespace heddle::python {

// Call this as a run starts. It then takes the GIL only once it has lasted a while.
void RestartSignalTimer();

// For heddle_context_set_poll, with the HeddleContext as its data. If a handler raises an
// exception, this cancels the run and leaves the exception set.
void PollSignals(void* context) noexcept;

// For heddle_set_progress. Its data is a Python function to tell, or null. An exception of that or
// of a signal handler cancels the compilation, and is left set.
bool ReportProgress(const char* step, int64_t done, int64_t total, void* function) noexcept;

}  // namespace heddle::python
