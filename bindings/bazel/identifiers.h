// Turns the names in a model, which may hold any characters, into C++ identifiers.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::bazel {

//   "/fc/out:0"  =>  fc_out_0      "0"  =>  value_0      "class"  =>  class_
std::string Identifier(std::string_view name);

// Returns a different identifier for each name, in lower case, which few macros are. A name that
// needs no change keeps it, and the others give way: "a.b", "a_b"  =>  a_b_2, a_b.
std::vector<std::string> FieldNames(std::span<const std::string> names);

}  // namespace heddle::bazel
