// Numbers of bytes as users read and write them.

#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace heddle {

inline constexpr auto kByteUnits =
    std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB"});

// As "48 B" or "1.5 MiB".
inline std::string FormatBytes(int64_t bytes) {
  auto count = static_cast<double>(bytes);
  size_t unit = 0;
  for (; count >= 1024 && unit + 1 < kByteUnits.size(); ++unit) count /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, count, kByteUnits[unit]);
}

// Reads "48" or "1.5GiB".
inline std::optional<int64_t> ParseBytes(std::string_view text) {
  size_t unit = kByteUnits.size() - 1;
  while (!absl::ConsumeSuffix(&text, kByteUnits[unit]) && unit > 0) --unit;
  double count = 0;
  if (!absl::SimpleAtod(text, &count)) return std::nullopt;
  count = std::ldexp(count, 10 * static_cast<int>(unit));
  if (count >= 0 && count < 0x1p63) return static_cast<int64_t>(count);
  return std::nullopt;
}

}  // namespace heddle
