// Asynchronous copies. Each lands as late as it may: when it is waited for.

#include <cstring>
#include <utility>

#include "tests/simulator/block.h"
#include "tests/simulator/ptx.h"

namespace heddle::simulator::ptx {
namespace {

void Perform(const Pending::Copy& copy) {
  std::memset(copy.to.start, 0, copy.to.bytes);
  if (copy.from.bytes > 0) std::memcpy(copy.to.start, copy.from.start, copy.from.bytes);
}

Step Copy(const Instruction& in) {
  return [to = AddressOf(in.operands[0], "shared"), from = AddressOf(in.operands[1], "global"),
          bytes = in.slot(2), given = in.operands.back().slots[0]](Frame& frame) {
    const Pending::Copy copy = {{to(frame), frame.Get<uint32_t>(bytes)},
                                {from(frame), frame.Get<uint32_t>(given)}};
    if (copy.from.bytes > 0) CheckLoad(copy.from, copy.to.bytes);
    StartCopy(copy.to, copy.to.bytes);
    frame.pending.copies.back().push_back(copy);
  };
}

void AwaitCopies(Pending& pending, size_t groups_left) {
  for (; pending.copies.size() > groups_left + 1; pending.copies.pop_front()) {
    for (const Pending::Copy& copy : pending.copies.front()) {
      LandCopy(copy.to);
      Perform(copy);
    }
  }
}

// An mbarrier. Its phase ends when all have arrived, and all the bytes that they expect have come.
struct Signal {
  bool CanEnd() const { return arrivals == count && bytes == 0; }

  int number = 0;
  uint32_t count = 0;
  uint32_t arrivals = 0;
  int64_t bytes = 0;
  uint32_t phase = 0;
  std::vector<Pending::Copy> copies;
};

std::map<const std::byte*, Signal> signals;

Signal& SignalAt(std::byte* address) {
  CheckLoad({address, 8}, 8);
  return signals.at(address);
}

Step CopyInBulk(const Instruction& in) {
  return [to = AddressOf(in.operands[0], "shared"), from = AddressOf(in.operands[1], "global"),
          count = in.slot(2), at = AddressOf(in.operands[3], "shared")](Frame& frame) {
    const uint32_t bytes = frame.Get<uint32_t>(count);
    if (bytes % 16 != 0) Fault("misaligned size of a bulk copy");
    Signal& signal = SignalAt(at(frame));
    const Pending::Copy& copy =
        signal.copies.emplace_back(Span{to(frame), bytes}, Span{from(frame), bytes});
    CheckLoad(copy.from, 16);
    StartCopy(copy.to, 16);
    signal.bytes -= bytes;
  };
}

void AwaitPhase(Signal& signal, uint32_t parity) {
  WaitUntil([&] { return signal.phase % 2 != parity || signal.CanEnd(); });
  if (signal.phase % 2 == parity) {
    ForgetAwaited(signal.number);
    for (const Pending::Copy& copy : std::exchange(signal.copies, {})) {
      LandBulkCopy(copy.to, signal.number);
      Perform(copy);
    }
    signal.arrivals = 0;
    ++signal.phase;
  }
  NoteAwaited(signal.number);
}

Step UseSignal(Instruction& in) {
  if (!in.Take("shared::cta") || !in.Take("b64")) return {};
  if (in.Take("init")) {
    return [at = AddressOf(in.operands[0], "shared"), count = in.slot(1)](Frame& frame) {
      CheckStore({at(frame), 8}, 8);
      Signal& signal = signals[at(frame)];
      signal = {.number = signal.count > 0 ? signal.number : static_cast<int>(signals.size()),
                .count = frame.Get<uint32_t>(count)};
    };
  }
  const auto at = AddressOf(in.operands.at(1), "shared");
  if (in.Take("arrive") && in.Take("expect_tx")) {
    return [at, bytes = in.slot(2)](Frame& frame) {
      Signal& signal = SignalAt(at(frame));
      if (signal.arrivals++ == signal.count) Fault("a phase of a signal was not awaited");
      signal.bytes += frame.Get<uint32_t>(bytes);
    };
  }
  if (!in.Take("try_wait") || !in.Take("parity")) return {};
  return [at, done = in.slot(0), parity = in.slot(2)](Frame& frame) {
    AwaitPhase(SignalAt(at(frame)), frame.Get<uint32_t>(parity));
    frame.slots[done] = 1;
  };
}

}  // namespace

Step DecodeAsynchronous(Instruction& in) {
  if (in.opcode == "mbarrier") return UseSignal(in);
  if (in.opcode == "fence" && in.Take("proxy") && in.Take("async") && in.Take("shared::cta"))
    return [](Frame&) { Fence(); };
  if (in.opcode != "cp" || !in.Take("async")) return {};
  if (in.Take("commit_group")) return [](Frame& frame) { frame.pending.copies.emplace_back(); };
  if (in.Take("wait_group"))
    return [left = in.slot(0)](Frame& frame) { AwaitCopies(frame.pending, frame.slots[left]); };
  if (!in.Take("global")) return {};
  if (in.Take("cg") && in.Take("shared")) return Copy(in);
  if (in.Take("bulk") && in.Take("shared::cluster") && in.Take("mbarrier::complete_tx::bytes"))
    return CopyInBulk(in);
  return {};
}

}  // namespace heddle::simulator::ptx
