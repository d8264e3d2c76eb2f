// Lets Python's signal handlers run while the main thread is in a long call, so that Ctrl-C ends
// it.

#pragma once

namespace heddle::python {

// Call this as a run starts. It then takes the GIL only once it has lasted a while.
void RestartSignalTimer();

// For heddle_context_set_poll, with the HeddleContext as its data. If a handler raises an
// exception, this cancels the run and leaves the exception set.
void PollSignals(void* context) noexcept;

}  // namespace heddle::python
