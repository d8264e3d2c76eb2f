#include "runtime/format/program_codec.h"

#include <string>

#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

TEST(ProgramCodecTest, RejectsEveryProperPrefix) {
  const std::string bytes = EncodePrograms(std::vector(2, ApplyTwice({"apply"})), {64});
  const auto [programs, offsets] = DecodePrograms(bytes, kFormatVersion).value();
  EXPECT_EQ(EncodePrograms(programs, offsets), bytes);
  for (size_t length = 0; length < bytes.size(); ++length) {
    ASSERT_FALSE(DecodePrograms(bytes.substr(0, length), kFormatVersion).has_value()) << length;
  }
}

TEST(ProgramCodecTest, RejectsALengthBeyondTheInput) {
  EXPECT_FALSE(DecodePrograms(std::string(100, '\x7f'), kFormatVersion).has_value());
}

}  // namespace
}  // namespace heddle::runtime
