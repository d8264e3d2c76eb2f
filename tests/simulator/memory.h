// Remembers who last read and wrote each byte of device and shared memory. An access faults if it
// is misaligned or out of range, reads what nothing has written, or races with another. A race is
// any two accesses, one of them a write, that no barrier orders. So it shows in any order of
// threads.

#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::simulator {

// Makes memory accessible. It counts as unwritten.
void AddRegion(void* start, size_t bytes);
void RemoveRegion(void* start);
// Says that something other than a kernel has written here, or else has made it unwritten again.
void NoteWritten(const void* start, size_t bytes, bool is_written = true);

void StartLaunch();
void StartBlock();
void PassBarrier();

struct Span {
  void* start;
  size_t bytes;
};

// These are for a block's threads.

void CheckLoad(Span span, size_t alignment);
void CheckStore(Span span, size_t alignment);
// A load through the read-only cache, which must not be of anything that the launch writes.
void CheckReadOnlyLoad(Span span, size_t alignment);
// A volatile store may race.
void CheckVolatileStore(Span span, size_t alignment);

// Nothing may touch the destination of an asynchronous copy until it has landed. It then counts as
// written by this thread.
void StartCopy(Span to, size_t alignment);
void LandCopy(Span to);
// A bulk copy is visible at once to the threads that have waited for its `signal`, a small number.
void LandBulkCopy(Span to, int signal);
void NoteAwaited(int signal);
void ForgetAwaited(int signal);

// What a matrix unit reads by itself must have been fenced by its writers, and stay as it is until
// the unit is done with it.
void Fence();
void Pin(Span span);
void Unpin(Span span);

}  // namespace heddle::simulator
