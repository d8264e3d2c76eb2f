// The instructions that move data or control.

#include <algorithm>

#include "tests/simulator/block.h"
#include "tests/simulator/kernel.h"
#include "tests/simulator/ptx.h"

namespace heddle::simulator::ptx {
namespace {

std::string TakeSpace(Instruction& in) {
  return in.TakeOneOf({"global", "shared", "local", "param", "const"});
}

struct Element {
  explicit Element(Instruction& in)
      : name(in.TakeOneOf({"pred", "b8", "b16", "b32", "b64", "u8", "u16", "u32", "u64", "s8",
                           "s16", "s32", "s64", "f32", "f64"})) {}

  std::string name;
  int bits = name == "pred" ? 8 : std::stoi(name.substr(1));
};

// Packs a vector into a register, or unpacks one, if either is a vector.
Step Move(Instruction& in) {
  const Element element(in);
  const std::vector<Slot>& to = in.operands[0].slots;
  const std::vector<Slot>& from = in.operands[1].slots;
  if (to.size() == from.size())
    return [to = to[0], from = from[0]](Frame& frame) { frame.slots[to] = frame.slots[from]; };
  const size_t bits = element.bits / std::max(to.size(), from.size());
  return [=](Frame& frame) {
    uint64_t whole = from.size() == 1 ? frame.slots[from[0]] : 0;
    for (size_t i = 0; from.size() > 1 && i < from.size(); ++i)
      whole |= frame.slots[from[i]] << (64 - bits) >> (64 - bits) << i * bits;
    for (size_t i = 0; i < to.size(); ++i) frame.slots[to[i]] = whole >> i * bits;
  };
}

Step LoadOrStore(Instruction& in) {
  const bool loads = in.opcode == "ld";
  const std::string space = TakeSpace(in);
  const bool is_private = space == "local" || space == "param";
  const auto check = loads ? (in.Take("nc") ? CheckReadOnlyLoad : CheckLoad)
                           : (in.Take("volatile") ? CheckVolatileStore : CheckStore);
  in.TakeOneOf({"v2", "v4"});
  const Element element(in);
  const int spare = element.name[0] == 's' ? 64 - element.bits : 0;
  const size_t bytes = element.bits / 8;
  return [=, slots = in.operands[loads ? 0 : 1].slots,
          address = AddressOf(in.operands[loads ? 1 : 0], space),
          is_global = space == "global"](Frame& frame) {
    std::byte* at = address(frame);
    if (!is_private && !IsOnOwnStack(at)) check({at, bytes * slots.size()}, bytes * slots.size());
    if (!loads && is_global && frame.pending.is_multiplying) Fault("a product was not awaited");
    for (const Slot slot : slots) {
      int64_t value = 0;
      std::memcpy(loads ? static_cast<void*>(&value) : at,
                  loads ? static_cast<void*>(at) : &frame.slots[slot], bytes);
      if (loads) frame.slots[slot] = value << spare >> spare;
      at += bytes;
    }
  };
}

// Only a shared address differs from its generic one.
Step ConvertAddress(Instruction& in) {
  const uint64_t sign = in.Take("to") ? -1 : 1;
  const uint64_t base = TakeSpace(in) == "shared" ? reinterpret_cast<uintptr_t>(shared_window) : 0;
  in.Take("u64");
  return [=, to = in.slot(0), from = in.slot(1)](Frame& frame) {
    frame.slots[to] = frame.slots[from] + sign * base;
  };
}

Step Call(Instruction& in) {
  std::vector<Slot> parameters;
  const Function* callee = nullptr;
  for (const Operand& operand : in.operands) {
    if (!operand.name.empty()) callee = &in.functions->at(operand.name);
    parameters.insert(parameters.end(), operand.slots.begin(), operand.slots.end());
  }
  return [=](Frame& frame) {
    std::vector<void*> addresses;
    for (const Slot slot : parameters) addresses.push_back(frame.Get<void*>(slot));
    callee->Call(addresses, frame.pending);
  };
}

Step Butterfly(Instruction& in) {
  return [site = in.site, to = in.operands[0].slots, value = in.slot(1), distance = in.slot(2),
          limit = in.slot(3), mask = in.slot(4)](Frame& frame) {
    if (frame.Get<int32_t>(limit) != 31 || frame.Get<int32_t>(mask) != -1)
      Fault("a shuffle is not of a whole warp");
    struct Lane {
      uint32_t given, source, taken;
    } own = {frame.Get<uint32_t>(value), (ThreadIndex() ^ frame.Get<uint32_t>(distance)) % 32};
    Together(32, site, own, [](auto lane) {
      for (int i = 0; i < 32; ++i) lane(i).taken = lane(lane(i).source).given;
    });
    frame.slots[to[0]] = own.taken;
    if (to.size() > 1) frame.slots[to[1]] = 1;
  };
}

}  // namespace

std::function<std::byte*(const Frame&)> AddressOf(const Operand& operand, std::string_view space) {
  const Slot slot = operand.slots.at(0);
  const int64_t offset = operand.offset;
  if (space != "shared")
    return [=](const Frame& frame) { return frame.Get<std::byte*>(slot) + offset; };
  return [=](const Frame& frame) {
    return &shared_window[0] + static_cast<uint32_t>(frame.slots[slot] + offset);
  };
}

Step DecodeMovement(Instruction& in) {
  const std::string& op = in.opcode;
  in.Take("uni");
  if (op == "mov") return Move(in);
  if (op == "ld" || op == "st") return LoadOrStore(in);
  if (op == "cvta") return ConvertAddress(in);
  if (op == "call") return Call(in);
  if (op == "ret") return [](Frame& frame) { frame.next = SIZE_MAX; };
  if (op == "bar" && in.Take("sync")) return [site = in.site](Frame&) { Barrier(site); };
  if (op == "shfl" && in.Take("sync") && in.Take("bfly") && in.Take("b32")) return Butterfly(in);
  if (op != "bra") return {};
  return [function = in.function, label = in.operands.at(0).name,
          place = SIZE_MAX](Frame& frame) mutable {
    if (place == SIZE_MAX) place = function->labels.at(label);
    frame.next = place;
  };
}

}  // namespace heddle::simulator::ptx
