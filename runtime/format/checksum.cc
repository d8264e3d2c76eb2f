// Loading a model is mostly checksumming its weights. Abseil uses the CPU's CRC instruction only if
// it was built for a CPU that is sure to have it, which a packaged abseil is not, and is then
// several times slower than memory.

#include "runtime/format/checksum.h"

#include <array>
#include <cstring>

#include "absl/crc/crc32c.h"

namespace heddle::runtime {
namespace {

#if defined(__x86_64__)

// Takes a long prefix off `bytes`, and extends `crc` by it. The instruction has a latency of three
// cycles, so the prefix is checksummed as that many independent streams.
__attribute__((target("crc32"))) absl::crc32c_t ConsumeWithHardware(std::string_view& bytes,
                                                                    absl::crc32c_t crc) {
  constexpr size_t kStreams = 3;
  const size_t length = bytes.size() / (kStreams * sizeof(uint64_t)) * sizeof(uint64_t);
  std::array<uint64_t, kStreams> states;
  states.fill(UINT32_MAX);
  for (size_t offset = 0; offset < length; offset += sizeof(uint64_t)) {
    for (size_t stream = 0; stream < kStreams; ++stream) {
      uint64_t word;
      std::memcpy(&word, bytes.data() + stream * length + offset, sizeof(word));
      states[stream] = __builtin_ia32_crc32di(states[stream], word);
    }
  }
  for (uint64_t state : states) {
    crc = absl::ConcatCrc32c(crc, absl::crc32c_t{~static_cast<uint32_t>(state)}, length);
  }
  bytes.remove_prefix(kStreams * length);
  return crc;
}

#endif

}  // namespace

uint32_t Crc32c(std::string_view bytes, uint32_t before) {
  absl::crc32c_t crc{before};
#if defined(__x86_64__)
  constexpr size_t kWorthJoiningStreams = 4096;
  if (bytes.size() >= kWorthJoiningStreams && __builtin_cpu_supports("sse4.2")) {
    crc = ConsumeWithHardware(bytes, crc);
  }
#endif
  return static_cast<uint32_t>(absl::ExtendCrc32c(crc, bytes));
}

}  // namespace heddle::runtime
