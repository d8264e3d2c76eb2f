#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <set>
#include <string>

#include "bindings/c/test_util.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

std::string Multiplier(const std::string& factor) {
  std::string text = kScale;
  return text.replace(text.find("10,"), 2, factor);
}

// An ONNX model of y = x * w, where all are f32[1,2], and the file "w" beside it holds w.
std::string ModelWithExternalData() {
  // Protobuf's wire format, for values under 128.
  const auto number = [](int field, char value) { return std::string{char(field << 3), value}; };
  const auto bytes = [](int field, const std::string& value) {
    return std::string{char(field << 3 | 2), char(value.size())} + value;
  };
  const std::string shape = bytes(1, number(1, 1)) + bytes(1, number(1, 2));
  const std::string type = bytes(2, bytes(1, number(1, 1) + bytes(2, shape)));
  const std::string node = bytes(1, "x") + bytes(1, "w") + bytes(2, "y") + bytes(4, "Mul");
  const std::string weight = number(1, 1) + number(1, 2) + number(2, 1) + bytes(8, "w") +
                             bytes(13, bytes(1, "location") + bytes(2, "w")) + number(14, 1);
  const std::string graph = bytes(1, node) + bytes(5, weight) + bytes(11, bytes(1, "x") + type) +
                            bytes(12, bytes(1, "y") + type);
  return number(1, 8) + bytes(7, graph) + bytes(8, number(2, 17));
}

class CacheTest : public testing::Test {
 protected:
  Model Compile(const std::string& text = kScale, Options options = {}) const {
    options.emplace_back("cache", cache_);
    return Model::CompileMemory(text, "model.hir", options);
  }

  std::set<fs::path> Entries() const {
    std::set<fs::path> entries;
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(cache_, absent)) {
      if (file.extension() == ".heddle") entries.insert(file);
    }
    return entries;
  }

  // A later result that starts with 7 then shows that the cache was used.
  void ReplaceEntries() const {
    for (const fs::path& entry : Entries()) CompileText(Multiplier("7")).Save(entry);
  }

  const fs::path folder_ = TestFolder();
  const fs::path cache_ = folder_ / "cache";
};

TEST_F(CacheTest, TheKeyHasTheModelTheOptionsAndThePlugins) {
  const Options options = {{"dim", "batch=1"}, {"target", "llvm"}};
  EXPECT_EQ(RunOnRow(Compile(kScale, options))[0], 10);
  EXPECT_EQ(fs::status(cache_).permissions(), fs::perms::owner_all);
  ReplaceEntries();
  EXPECT_EQ(RunOnRow(Compile(kScale, {options[1], {"threads", "1"}, options[0]}))[0], 7);
  EXPECT_EQ(RunOnRow(Compile(Multiplier("20"), options))[0], 20);
  EXPECT_EQ(RunOnRow(Compile(kScale, {options[1]}))[0], 10);

  fs::copy("tests/libexp_to_abs.so", folder_);
  EXPECT_EQ(RunOnRow(Compile(kScale, {options[0], options[1], {"plugin-path", folder_}}))[0], 10);
}

TEST_F(CacheTest, TheKeyHasExternalData) {
  WriteFile(folder_ / "model.onnx", ModelWithExternalData());
  const auto run_with = [&](float weight) {
    const float weights[] = {weight, 1};
    WriteFile(folder_ / "w", {reinterpret_cast<const char*>(weights), sizeof(weights)});
    return RunOnRow(Model::Compile(folder_ / "model.onnx", {{"cache", cache_}}))[0];
  };
  EXPECT_EQ(run_with(2), 2);
  EXPECT_EQ(run_with(3), 3);
  ReplaceEntries();
  EXPECT_EQ(run_with(2), 7);
  EXPECT_EQ(run_with(3), 7);
  fs::remove(folder_ / "w");
  EXPECT_FAILS(Model::Compile(folder_ / "model.onnx", {{"cache", cache_}}), kHeddleNotFound,
               "external data");
}

TEST_F(CacheTest, ADamagedEntryIsRebuilt) {
  Compile();
  ASSERT_THAT(Entries(), SizeIs(1));
  const fs::path entry = *Entries().begin();
  const std::string whole = ReadFile(entry);
  std::string flipped = whole;
  flipped[whole.size() - 64] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, 100), flipped}) {
    WriteFile(entry, damaged);
    EXPECT_THAT(RunOnRow(Compile()), ElementsAre(10, 200));
    EXPECT_EQ(ReadFile(entry), whole);
  }
}

TEST_F(CacheTest, DropsTheLeastRecentlyUsedOfItsOwnFiles) {
  Compile(Multiplier("1"));
  const fs::path used_again = *Entries().begin();
  Compile(Multiplier("2"));
  WriteFile(cache_ / "notes.txt", "the user's");
  for (const fs::path& file : fs::directory_iterator(cache_)) {
    const std::chrono::hours age(file == used_again ? 2 : 1);
    fs::last_write_time(file, fs::last_write_time(file) - age);
  }
  Compile(Multiplier("1"));
  Compile(Multiplier("3"), {{"cache-limit", std::to_string(fs::file_size(used_again) * 5 / 2)}});
  EXPECT_THAT(Entries(), testing::AllOf(SizeIs(2), testing::Contains(used_again)));
  Compile(Multiplier("4"), {{"cache-limit", "1"}});
  EXPECT_THAT(Entries(), IsEmpty());
  EXPECT_TRUE(fs::exists(cache_ / "notes.txt"));
}

TEST_F(CacheTest, TheEnvironmentMovesItOrTurnsItOff) {
  setenv("XDG_CACHE_HOME", folder_.c_str(), /*overwrite=*/1);
  WriteFile(folder_ / "model.hir", kScale);
  for (const char* setting : {"off", cache_.c_str(), ""}) {
    EXPECT_FALSE(fs::exists(folder_ / "heddle"));
    setenv("HEDDLE_CACHE", setting, /*overwrite=*/1);
    Model::Compile(folder_ / "model.hir");
  }
  EXPECT_FALSE(fs::exists("off"));
  EXPECT_THAT(Entries(), SizeIs(1));
  EXPECT_FALSE(fs::is_empty(folder_ / "heddle/models"));
}

TEST_F(CacheTest, WhatCannotBeStoredStillCompiles) {
  EXPECT_THAT(RunOnRow(Compile(kScale, {{"target", "interpreter"}})), ElementsAre(10, 200));
  EXPECT_THAT(Entries(), IsEmpty());
  WriteFile(cache_, "not a folder");
  EXPECT_THAT(RunOnRow(Compile()), ElementsAre(10, 200));
}

TEST_F(CacheTest, ProcessesShareItWhileTheyEvictEachOther) {
  const std::string limit = std::to_string(CompileText(kScale).SaveMemory().size() * 5 / 2);
  std::vector<pid_t> children;
  for (int i = 0; i < 4; ++i) {
    if (children.emplace_back(fork()) != 0) continue;
    for (int step = i; step < i + 6; ++step) {
      const int factor = 2 + step % 3;
      const Model model = Compile(Multiplier(std::to_string(factor)), {{"cache-limit", limit}});
      if (RunOnRow(model)[0] != static_cast<float>(factor)) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_LE(Entries().size(), 2);
}

}  // namespace
}  // namespace heddle
