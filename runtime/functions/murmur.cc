// Austin Appleby's MurmurHash3 for 32 bits, by which scikit-learn hashes features.

#include <bit>
#include <cstring>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

uint32_t Murmur3(std::string_view bytes, uint32_t hash) {
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const std::string_view block = bytes.substr(at, 4);
    uint32_t word = 0;
    std::memcpy(&word, block.data(), block.size());
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    if (block.size() == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

template <typename Key>
absl::Status HashEach(Call& call, absl::FunctionRef<std::string_view(const Key&)> bytes_of) {
  ABSL_ASSIGN_OR_RETURN(const auto keys, call.Input<Key>(0));
  ABSL_ASSIGN_OR_RETURN(const int64_t seed, call.Scalar<int64_t>(2));
  ABSL_ASSIGN_OR_RETURN(const auto hashes, call.Output<int64_t>(0, keys.shape));
  for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = Murmur3(bytes_of(keys.elements[i]), seed);
  return absl::OkStatus();
}

// (strings or i64s, how many of an i64's low bytes count, seed) -> i64s that hold 32 bits
absl::Status Hash(Call& call) {
  if (call.Holds<String>(0))
    return HashEach<String>(call, [&](String key) { return call.TextOf(key); });
  ABSL_ASSIGN_OR_RETURN(const int64_t width, call.Scalar<int64_t>(1));
  if (width < 0 || width > 8) return Invalid("an i64 has no ", width, " bytes");
  return HashEach<int64_t>(call, [&](const int64_t& key) {
    return std::string_view(reinterpret_cast<const char*>(&key), width);
  });
}

constexpr HeddlePluginEntry kFunctions[] = {Function<Hash, 3, 1>("murmur3")};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
