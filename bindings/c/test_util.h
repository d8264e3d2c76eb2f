#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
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

inline constexpr char kCountdown[] = R"(
  func @main(%count: i64[]) {
    %zero = constant(value = i64[] {0})
    %one = constant(value = i64[] {1})
    %start = lt(%zero, %count)
    %left, %passes = loop(%start, %count, %zero, symbols = []) (%i: i64[], %done: i64[]) {
      %fewer = sub(%i, %one)
      %more = add(%done, %one)
      %again = lt(%zero, %fewer)
      yield %again, %fewer, %more
    }
    return %passes
  })";
inline constexpr int64_t kForever = INT64_MAX;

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

// Runs kScale on enough rows to want many threads.
inline bool ScalesManyRows(Context& context, float value) {
  constexpr int64_t kRows = 1 << 17;
  const std::vector<float> x(2 * kRows, value);
  const std::vector<float> y = Elements(context.Run({{x.data(), {kRows, 2}}})[0]);
  return std::ranges::count(y, 10 * value) == kRows && std::ranges::count(y, 100 * value) == kRows;
}

// Runs kCountdown, and returns how many passes its loop made.
inline int64_t CountDown(Context& context, int64_t count) {
  return *context.Run({{&count, {}}})[0].data<int64_t>();
}

inline void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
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
