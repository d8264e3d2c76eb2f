// The forms of an explanation (docs/command-line.md). A name may hold any bytes, and is only text
// in each of them.

#pragma once

#include <string>
#include <string_view>

#include "compiler/explain/explanation.h"

namespace heddle::explain {

std::string ToText(const Explanation& explanation);
std::string ToJson(const Explanation& explanation);
// A page that needs no other file and no network.
std::string ToHtml(const Explanation& explanation, std::string_view title);

}  // namespace heddle::explain
