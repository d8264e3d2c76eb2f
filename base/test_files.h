#pragma once

#include <string>
#include <string_view>

namespace heddle {

// Returns a path in a folder that is the running test's own.
std::string TestPath(std::string_view name);
// Writes TestPath(name) and returns that path.
std::string WriteTestFile(std::string_view name, std::string_view contents);
std::string ReadTestFile(const std::string& path);

}  // namespace heddle
