#include "compiler/source.h"

#include <filesystem>
#include <fstream>
#include <string>

#include "compiler/fingerprint.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

class SourceTest : public testing::Test {
 protected:
  Source Open(const std::string& weights) const {
    std::ofstream(folder_ / "model") << "a model";
    Rewrite(weights);
    return Source::Open(folder_ / "model").value();
  }
  void Rewrite(const std::string& weights) const { std::ofstream(folder_ / "weights") << weights; }

  const fs::path folder_ = testing::TempDir();
};

// Or else the cache would hold one model under the key of another.
TEST_F(SourceTest, TheDigestIsOfTheBytesThatWereCompiled) {
  Source source = Open("first");
  const MappedFile compiled = source.ReadSideFile("weights").value();
  Rewrite("other");
  EXPECT_EQ(compiled.view(), "first");
  EXPECT_EQ(source.DigestOf("weights").value(), Digest("first"));
  EXPECT_EQ(source.ReadSideFile("./weights")->view(), "first");
}

TEST_F(SourceTest, ALargeFileIsReadAgainOnlyIfItIsTheSame) {
  const std::string large(40 << 20, 'w');
  Source source = Open(large);
  ASSERT_TRUE(source.ReadSideFile("weights").ok());
  ASSERT_TRUE(source.Release().ok());
  Rewrite("other");
  EXPECT_THAT(source.ReadSideFile("weights").status().message(), testing::HasSubstr("has changed"));
  Rewrite(large);
  EXPECT_TRUE(source.ReadSideFile("weights")->view() == large);
}

}  // namespace
}  // namespace heddle
