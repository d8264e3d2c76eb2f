// Shows whether a long-lived process grows: prints its memory around a million runs, and around a
// thousand loads and unloads.
//
//   ./bazelw run //benchmarks:endurance

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "heddle/heddle.hpp"

namespace {

// It has a dynamic shape, a weight, a host function, a kernel that can fail, and strings.
constexpr char kModel[] = R"(
  func @main(%x: f32[n], %keys: i64[n], %index: i64[], %text: string[1]) {
    %count = constant(value = i64[] {2})
    %scale = constant(value = f32[] {3})
    %order, %starts = host_call(%keys, %count, function = "bucket", results = [i64[n], i64[3]])
    %sorted = gather(%x, %order, axis = 0)
    %scaled = mul(%sorted, %scale)
    %picked = gather(%scaled, %index, axis = 0)
    return %scaled, %picked, %text
  })";

constexpr int64_t kLengths = 100;

// Each step has another shape and a new string. Every tenth fails, and every tenth is cancelled.
void Run(heddle::Context& context, int64_t step) {
  static const std::vector<float> kX(kLengths, 1);
  static const std::vector<int64_t> kKeys(kLengths, 0);
  const int64_t length = 1 + step % kLengths;
  const int64_t index = step % 10 == 3 ? length : 0;
  const std::string text = std::to_string(step);
  const HeddleString string = {text.data(), text.size()};
  if (step % 10 == 7) context.Cancel();
  try {
    context.Run({{kX.data(), {length}}, {kKeys.data(), {length}}, {&index, {}}, {&string, {1}}});
  } catch (const heddle::Error&) {
    if (step % 10 != 3 && step % 10 != 7) throw;
  }
}

void PrintUsage(const char* when) {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const int64_t page_kib = getpagesize() / 1024;
  const auto files = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  std::printf("%-22s %12ld %12ld %12zu %6td\n", when, resident_pages * page_kib,
              mapped_pages * page_kib, mallinfo2().uordblks / 1024, files);
}

// Some steps come first, to fill the pools and the allocator's caches.
void Measure(const std::string& what, int64_t count, const auto& step) {
  for (int64_t i = 0; i < kLengths; ++i) step(i);
  PrintUsage("before");
  for (int64_t i = 0; i < count; ++i) step(i);
  PrintUsage(("after " + std::to_string(count) + " " + what).c_str());
}

}  // namespace

int main() try {
  const heddle::Model model = heddle::Model::CompileMemory(kModel, "model.hir", {{"cache", "off"}});
  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("endurance." + std::to_string(getpid()) + ".heddle");
  model.Save(path);

  std::printf("%-22s %12s %12s %12s %6s\n", "", "resident KiB", "mapped KiB", "heap KiB", "files");
  heddle::Context context(model);
  Measure("runs", 1'000'000, [&](int64_t step) { Run(context, step); });
  Measure("loads", 1'000, [&](int64_t step) {
    heddle::Context fresh(heddle::Model::Load(path));
    Run(fresh, step);
  });
  std::filesystem::remove(path);
} catch (const std::exception& error) {
  std::fprintf(stderr, "endurance: %s\n", error.what());
  return 1;
}
