#include "tests/simulator/memory.h"

#include <array>
#include <bitset>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "absl/strings/str_cat.h"
#include "tests/simulator/block.h"

namespace heddle::simulator {
namespace {

// Time counts the stretches between barriers, through all blocks and launches. Zero is never.
using Time = uint32_t;
constexpr Time kBeforeAnyLaunch = 1;

// A thread's number, or one of these.
using Agent = uint16_t;
constexpr Agent kSeveral = kMostThreads;
constexpr Agent kReadOnlyCache = kSeveral + 1;
constexpr Agent kInFlight = kSeveral + 2;
constexpr Agent kFirstSignal = kSeveral + 3;

struct Cell {
  Time written;
  Time read;
  Agent writer;
  Agent reader;
  uint16_t pins;
};

struct Region {
  size_t bytes;
  // calloc leaves the pages of a large region untouched.
  std::unique_ptr<Cell, decltype(&std::free)> cells{
      static_cast<Cell*>(std::calloc(bytes + 1, sizeof(Cell))), &std::free};
};

std::map<const std::byte*, Region, std::greater<>> regions;
Time now = kBeforeAnyLaunch;
Time launch_start = 0;
Time block_start = 0;
std::map<int, std::bitset<kMostThreads>> awaited;  // By signal.
std::array<Time, kMostThreads> first_unfenced;     // Each thread's oldest such store.

std::span<Cell> Find(const void* address, size_t bytes) {
  const auto* start = static_cast<const std::byte*>(address);
  const auto region = regions.lower_bound(start);
  if (region == regions.end() || start - region->first + bytes > region->second.bytes) return {};
  return {region->second.cells.get() + (start - region->first), bytes};
}

std::span<Cell> CellsOf(Span span, size_t alignment = 1) {
  if (reinterpret_cast<uintptr_t>(span.start) % alignment != 0)
    Fault(absl::StrCat("misaligned access of ", span.bytes, " bytes"));
  const std::span<Cell> cells = Find(span.start, span.bytes);
  if (cells.size() != span.bytes)
    Fault(absl::StrCat("out-of-range access of ", span.bytes, " bytes"));
  return cells;
}

bool IsOfAnotherBlock(Time time) { return launch_start <= time && time < block_start; }

void CheckAgainst(Time time, Agent other, Agent self, const char* what) {
  if (IsOfAnotherBlock(time)) Fault(absl::StrCat("race with another block's ", what));
  if (time != now || (other == self && self != kSeveral)) return;
  if (other >= kFirstSignal && awaited[other - kFirstSignal][ThreadIndex()]) return;
  Fault(absl::StrCat("race with another thread's ", what));
}

void CheckAgainstWriter(const Cell& cell, Agent self) {
  if (cell.writer == kInFlight) Fault("access to a copy that was not awaited");
  CheckAgainst(cell.written, cell.writer, self, "store");
}

void Read(Cell& cell, Agent self) {
  if (cell.written == 0) Fault("load of what nothing has written, or of guard bytes");
  CheckAgainstWriter(cell, self);
  if (IsOfAnotherBlock(cell.read) || (cell.read >= launch_start && cell.reader == kReadOnlyCache))
    return;
  cell.reader = cell.read == now && cell.reader != self ? kSeveral : self;
  cell.read = now;
}

void Write(Cell& cell, Agent writer) {
  cell.written = now;
  cell.writer = writer;
  if (writer < kMostThreads && first_unfenced[writer] == 0) first_unfenced[writer] = now;
}

}  // namespace

void AddRegion(void* start, size_t bytes) {
  regions.try_emplace(static_cast<std::byte*>(start), Region{bytes});
}
void RemoveRegion(void* start) { regions.erase(static_cast<std::byte*>(start)); }

void NoteWritten(const void* start, size_t bytes, bool is_written) {
  for (Cell& cell : Find(start, bytes)) cell = {.written = is_written ? kBeforeAnyLaunch : 0};
}

void StartLaunch() { launch_start = ++now; }
void PassBarrier() { ++now; }

void StartBlock() {
  block_start = ++now;
  awaited.clear();
  first_unfenced = {};
}

void CheckLoad(Span span, size_t alignment) {
  for (const Agent self = ThreadIndex(); Cell& cell : CellsOf(span, alignment)) Read(cell, self);
}

void CheckReadOnlyLoad(Span span, size_t alignment) {
  for (Cell& cell : CellsOf(span, alignment)) {
    if (cell.written >= launch_start) Fault("race: a read-only load of what this launch stores");
    Read(cell, kSeveral);
    cell.reader = kReadOnlyCache;
  }
}

void CheckStore(Span span, size_t alignment) {
  for (const Agent self = ThreadIndex(); Cell& cell : CellsOf(span, alignment)) {
    if (cell.pins > 0) Fault("store to an operand of a product that was not awaited");
    if (cell.read >= launch_start && cell.reader == kReadOnlyCache)
      Fault("race: a store to what this launch loads as read-only");
    CheckAgainstWriter(cell, self);
    CheckAgainst(cell.read, cell.reader, self, "load");
    Write(cell, self);
  }
}

void CheckVolatileStore(Span span, size_t alignment) {
  for (Cell& cell : CellsOf(span, alignment)) cell = {.written = kBeforeAnyLaunch};
}

void StartCopy(Span to, size_t alignment) {
  const Time unfenced = first_unfenced[ThreadIndex()];
  CheckStore(to, alignment);
  first_unfenced[ThreadIndex()] = unfenced;
  for (Cell& cell : CellsOf(to)) cell.writer = kInFlight;
}

void LandCopy(Span to) {
  for (Cell& cell : CellsOf(to)) Write(cell, ThreadIndex());
}

void LandBulkCopy(Span to, int signal) {
  for (Cell& cell : CellsOf(to)) Write(cell, kFirstSignal + signal);
}

void NoteAwaited(int signal) { awaited[signal].set(ThreadIndex()); }
void ForgetAwaited(int signal) { awaited.erase(signal); }

void Fence() { first_unfenced[ThreadIndex()] = 0; }

void Pin(Span span) {
  for (Cell& cell : CellsOf(span)) {
    Read(cell, kSeveral);
    const Time unfenced = cell.writer < kMostThreads ? first_unfenced[cell.writer] : 0;
    if (unfenced != 0 && cell.written >= unfenced)
      Fault("a product's operand was stored with no fence");
    ++cell.pins;
  }
}

void Unpin(Span span) {
  for (Cell& cell : CellsOf(span)) --cell.pins;
}

}  // namespace heddle::simulator
