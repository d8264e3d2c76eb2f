#include "base/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/test_files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

using ::testing::HasSubstr;

absl::Status Write(const std::string& path, const std::vector<std::string_view>& pieces) {
  return WriteFileAtomically(path, pieces);
}

TEST(FileTest, AMappingOutlivesTheFilesReplacement) {
  const std::string path = WriteTestFile("file", "old");
  const MappedFile old = MapFile(path).value();
  ASSERT_TRUE(Write(path, {"n", "", "ew"}).ok());
  EXPECT_EQ(old.view(), "old");
  EXPECT_EQ(MapFile(path)->view(), "new");
}

TEST(FileTest, WritesMorePiecesThanOneCallTakes) {
  std::vector<std::string_view> pieces;
  std::string expected;
  for (int i = 0; i < 3 * IOV_MAX; ++i) {
    expected += pieces.emplace_back(std::string_view("abcdef").substr(i % 7));
  }
  ASSERT_TRUE(Write(TestPath("file"), pieces).ok());
  EXPECT_EQ(ReadTestFile(TestPath("file")), expected);
}

std::string Megabytes(int count) {
  std::string bytes(count << 20, 0);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  return bytes;
}

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

TEST(FileTest, AScanReadsEverythingAfterTheOffsetAndChangesNothing) {
  const std::string contents = Megabytes(5);
  const MappedFile in_memory = {AllocateStorage(std::ssize(contents)).value(),
                                std::ssize(contents)};
  std::memcpy(in_memory.storage.get(), contents.data(), contents.size());
  for (const MappedFile& file : {MapFile(WriteTestFile("file", contents)).value(), in_memory}) {
    for (int64_t offset : {0, 64, (2 << 20) + 64, 5 << 20}) {
      std::string seen;
      file.Scan(offset, [&](std::string_view piece) { seen += piece; });
      EXPECT_TRUE(seen == contents.substr(offset)) << offset;
    }
    EXPECT_TRUE(file.view() == contents);
  }
}

TEST(FileTest, AScanLeavesAMappingOutOfMemory) {
  const MappedFile file = MapFile(WriteTestFile("file", Megabytes(32))).value();
  const int64_t before = ResidentBytes();
  file.Scan(0, [](std::string_view piece) { EXPECT_EQ(piece.find('\xff'), piece.npos); });
  EXPECT_LT(ResidentBytes() - before, file.size / 4);
}

TEST(FileTest, SaysWhyAFileCannotBeMapped) {
  EXPECT_EQ(MapFile("absent").status().message(),
            "absent: cannot open the file: No such file or directory");
  EXPECT_EQ(MapFile(".").status().message(), ".: is a directory, not a file");
  EXPECT_THAT(MapFile(WriteTestFile("empty", "")).status().message(),
              HasSubstr("empty: the file is empty"));
}

TEST(FileTest, LeavesAPipeAlone) {
  const std::string pipe = TestPath("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT(MapFile(pipe).status().message(), HasSubstr("not a regular file"));
  EXPECT_THAT(Write(pipe, {"x"}).message(), HasSubstr("not a regular file"));
}

TEST(FileTest, WritesThroughASymbolicLink) {
  const std::string target = WriteTestFile("target", "old");
  std::filesystem::create_symlink(target, TestPath("link"));
  ASSERT_TRUE(Write(TestPath("link"), {"new"}).ok());
  EXPECT_EQ(ReadTestFile(target), "new");
}

TEST(FileTest, ReportsAMissingFolder) {
  EXPECT_EQ(Write("absent/file", {"x"}).message(),
            "absent/file: cannot create the file: No such file or directory");
}

TEST(FileTest, AFailedWriteKeepsTheOldFileAndLeavesNoOther) {
  const std::string path = WriteTestFile("file", "old");
  rlimit original;
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit four_bytes = {4, original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &four_bytes);
  const absl::Status status = Write(path, {"more than four bytes"});
  setrlimit(RLIMIT_FSIZE, &original);

  EXPECT_THAT(status.message(), HasSubstr("cannot write the file: File too large"));
  EXPECT_EQ(ReadTestFile(path), "old");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(TestPath(""))), 1);
}

TEST(FileTest, AKillInMidWriteKeepsTheOldFile) {
  const std::string path = WriteTestFile("file", "old");
  const auto write_until_killed = [&] {
    const rlimit four_bytes = {4, 4};
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    setrlimit(RLIMIT_FSIZE, &four_bytes);
    Write(path, {"more than four bytes"}).IgnoreError();
  };
  EXPECT_EXIT(write_until_killed(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(ReadTestFile(path), "old");

  const int unnamed = open(TestPath("").c_str(), O_WRONLY | O_TMPFILE, 0600);
  if (unnamed < 0) return;  // This file system can only leave the temporary file behind.
  close(unnamed);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(TestPath(""))), 1);
}

}  // namespace
}  // namespace heddle
