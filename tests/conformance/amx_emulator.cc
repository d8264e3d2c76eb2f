// Linking this in lets a process on any x86-64 CPU run the AMX instructions that Heddle emits. Each
// raises SIGILL, whose handler decodes it and does as Intel's manual says.

#ifdef __x86_64__

#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace heddle::conformance {
namespace {

constexpr int kRows = 16;
constexpr int kWords = 16;
using Tile = std::array<std::array<uint32_t, kWords>, kRows>;

[[gnu::tls_model("initial-exec")]] thread_local std::array<Tile, 8> tiles;
[[gnu::tls_model("initial-exec")]] thread_local bool is_configured = false;

// A three-byte VEX prefix, an opcode of map 0F38, and a ModR/M byte with what follows that.
struct Instruction {
  enum Prefix : uint8_t { kNone, k66, kF3, kF2 };

  explicit Instruction(const greg_t* registers) {
    static constexpr int kByNumber[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                        REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
    const auto* bytes = std::bit_cast<const uint8_t*>(registers[REG_RIP]);
    if (bytes[0] != 0xc4 || (bytes[1] & 0x1f) != 2) std::abort();
    prefix = static_cast<Prefix>(bytes[2] & 3);
    third = ~bytes[2] >> 3 & 15;
    opcode = bytes[3];
    const int mod = bytes[4] >> 6;
    first = bytes[4] >> 3 & 7;
    second = bytes[4] & 7;
    has_memory = mod != 3;
    if (!has_memory) return;

    int base = second;
    if (second == 4) {
      const uint8_t sib = bytes[length++];
      const int index = (sib >> 3 & 7) + (bytes[1] & 0x40 ? 0 : 8);
      if (index != 4) stride = registers[kByNumber[index]] << (sib >> 6);
      base = sib & 7;
    }
    const bool has_base = mod != 0 || base != 5;
    int32_t displacement = 0;
    if (mod == 1) {
      displacement = int32_t{static_cast<int8_t>(bytes[length++])};
    } else if (mod == 2 || !has_base) {
      std::memcpy(&displacement, bytes + length, sizeof(displacement));
      length += sizeof(displacement);
    }
    const greg_t origin = has_base      ? registers[kByNumber[base + (bytes[1] & 0x20 ? 0 : 8)]]
                          : second == 5 ? registers[REG_RIP] + length
                                        : 0;
    address = std::bit_cast<uint8_t*>(origin + displacement);
  }

  Prefix prefix;
  int opcode;
  int first;  // The tiles that it names.
  int second;
  int third;
  bool has_memory;
  uint8_t* address = nullptr;
  int64_t stride = 0;
  int length = 5;
};

// Only whole tiles are emulated.
void Configure(const uint8_t* layout) {
  for (int i = 0; i < 64; ++i) {
    const bool is_width = 16 <= i && i < 32 && i % 2 == 0;
    const bool is_height = 48 <= i && i < 56;
    if (layout[i] != (i == 0 ? 1 : is_width ? 4 * kWords : is_height ? kRows : 0)) std::abort();
  }
  tiles = {};
  is_configured = true;
}

uint32_t DotOfBytes(uint32_t sum, uint32_t a, uint32_t b, bool a_is_signed, bool b_is_signed) {
  const auto byte = [](uint32_t word, bool is_signed) {
    return is_signed ? int{static_cast<int8_t>(word)} : int{static_cast<uint8_t>(word)};
  };
  for (int shift = 0; shift < 32; shift += 8)
    sum += byte(a >> shift, a_is_signed) * byte(b >> shift, b_is_signed);
  return sum;
}

uint32_t DotOfBfloats(uint32_t sum, uint32_t a, uint32_t b) {
  const auto flushed = [](uint32_t bits) {
    return std::bit_cast<float>(bits & 0x7f800000 ? bits : bits & 0x80000000);
  };
  const float low = std::fma(flushed(a << 16), flushed(b << 16), flushed(sum));
  return std::bit_cast<uint32_t>(std::fma(flushed(a & 0xffff0000), flushed(b & 0xffff0000), low));
}

void Multiply(const Instruction& x) {
  using enum Instruction::Prefix;
  for (int row = 0; row < kRows; ++row) {
    for (int k = 0; k < kWords; ++k) {
      for (int column = 0; column < kWords; ++column) {
        uint32_t& sum = tiles[x.first][row][column];
        const uint32_t a = tiles[x.second][row][k];
        const uint32_t b = tiles[x.third][k][column];
        sum = x.opcode == 0x5c ? DotOfBfloats(sum, a, b)
                               : DotOfBytes(sum, a, b, x.prefix == kF2 || x.prefix == kF3,
                                            x.prefix == kF2 || x.prefix == k66);
      }
    }
  }
}

void Execute(const Instruction& x) {
  using enum Instruction::Prefix;
  if (x.opcode == 0x49 && x.prefix == kNone && x.has_memory) return Configure(x.address);
  if (!is_configured) std::abort();
  if (x.opcode == 0x49 && x.prefix == kNone) {
    is_configured = false;
  } else if (x.opcode == 0x49 && x.prefix == kF2) {
    tiles[x.first] = {};
  } else if (x.opcode == 0x4b) {
    for (uint8_t* place = x.address; auto& row : tiles[x.first]) {
      x.prefix == kF3 ? std::memcpy(place, &row, sizeof(row))
                      : std::memcpy(&row, place, sizeof(row));
      place += x.stride;
    }
  } else if (x.opcode == 0x5e || (x.opcode == 0x5c && x.prefix == kF3)) {
    Multiply(x);
  } else {
    std::abort();
  }
}

[[gnu::constructor]] void Install() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const Instruction instruction(registers);
    Execute(instruction);
    registers[REG_RIP] += instruction.length;
  };
  sigaction(SIGILL, &action, nullptr);
}

}  // namespace
}  // namespace heddle::conformance

#endif
