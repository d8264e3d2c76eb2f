#pragma once

#include <cstdint>
#include <string_view>

namespace heddle::runtime {

// Returns the CRC-32C of `bytes`, continuing from the checksum `before` of whatever precedes them.
uint32_t Crc32c(std::string_view bytes, uint32_t before = 0);

}  // namespace heddle::runtime
