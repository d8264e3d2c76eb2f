#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "heddle/heddle.hpp"

namespace heddle {

inline constexpr char kScale[] = R"(
  func @main(%x: f32[batch,2], %w: f32[2] = f32[2] {10, 100}) {
    %y = mul(%x, %w) from "scale"
    return %y as "y"
  })";

inline Model CompileText(std::string_view text, Options options = {}) {
  options.emplace_back("cache", "off");
  return Model::CompileMemory(text, "model.hir", options);
}

template <typename T = float>
std::vector<T> Elements(const Output& output) {
  return {output.data<T>(), output.data<T>() + output.size()};
}

// Runs a model like kScale on {1, 2}.
inline std::vector<float> RunOnRow(Context& context) {
  const float row[] = {1, 2};
  return Elements(context.Run({{row, {1, 2}}})[0]);
}

inline std::vector<float> RunOnRow(const Model& model) {
  Context context(model);
  return RunOnRow(context);
}

inline auto Fails(HeddleErrorCode code, const std::string& message) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(message))));
}

// An empty folder that is the current test's own.
inline std::filesystem::path TestFolder() {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) /
      testing::UnitTest::GetInstance()->current_test_info()->name();
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

inline void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  std::filesystem::remove(path);  // A model may have it mapped.
  std::ofstream(path, std::ios::binary) << contents;
}

inline std::string ReadFile(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

}  // namespace heddle

#define EXPECT_FAILS(statement, code, message) \
  EXPECT_THAT(([&] { statement; }), Fails(code, message))
