#include "runtime/format/checksum.h"

#include <random>
#include <string>

#include "absl/crc/crc32c.h"
#include "gtest/gtest.h"

namespace heddle::runtime {
namespace {

TEST(ChecksumTest, GivesTheStandardCheckValue) { EXPECT_EQ(Crc32c("123456789"), 0xe3069283); }

TEST(ChecksumTest, AgreesWithAbseilHoweverTheInputIsSplit) {
  std::mt19937 random(1);
  std::string bytes(50'021, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  const auto expected = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  for (size_t cut = 0; cut < bytes.size(); cut += 997) {
    EXPECT_EQ(Crc32c(bytes.substr(cut), Crc32c(bytes.substr(0, cut))), expected) << cut;
  }
}

}  // namespace
}  // namespace heddle::runtime
