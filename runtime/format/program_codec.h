// The binary form of a model's programs, apart from the contents of their constants.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/program.h"

namespace heddle::runtime {

// The one that is written. All from 1 to this are read.
inline constexpr uint32_t kFormatVersion = 2;

struct DecodedPrograms {
  std::vector<Program> programs;  // Not yet verified. Their constants have sizes but no storage.
  // Where each of their constants, in order, starts among the weights. Version 1 has none: its
  // constants lie end to end.
  std::vector<int64_t> offsets;
};

std::string EncodePrograms(std::span<const Program> programs, const std::vector<int64_t>& offsets);

// Returns nothing if `bytes` does not start with encoded programs.
std::optional<DecodedPrograms> DecodePrograms(std::string_view bytes, uint32_t version);

}  // namespace heddle::runtime
