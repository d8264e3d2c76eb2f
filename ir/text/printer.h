#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace heddle::ir {

// Returns the text form (docs/text-ir.md), from which Parse rebuilds the same module. Values other
// than inputs are numbered in order, so two modules are equal if they print alike.
std::string Print(const Module& module);

namespace text {

// That of a text that states none. A release raises it only to change what a text means, and goes
// on reading the earlier ones.
inline constexpr int kVersion = 1;

// `name` as it is if it is an identifier, and otherwise in quotes.
std::string FormatName(std::string_view name);

// Indexed by Role.
inline constexpr auto kRoleNames = std::to_array<std::string_view>(
    {"tensor", "presence", "elements", "shapes", "head", "keys", "values"});

// The name of an output that the text gives none.
std::string DefaultOutputName(size_t index);

}  // namespace text
}  // namespace heddle::ir
