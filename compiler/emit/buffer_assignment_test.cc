// Which values are copied, and which share a buffer. The conformance suite checks the results.

#include <algorithm>
#include <span>
#include <variant>

#include "absl/strings/substitute.h"
#include "compiler/emit/emit_test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

using runtime::Copy;
using runtime::Launch;

template <typename T>
int64_t Count(std::span<const runtime::Instruction> instructions) {
  return std::ranges::count_if(instructions, [](auto& i) { return std::holds_alternative<T>(i); });
}

// The launches and the copies.
std::pair<int64_t, int64_t> Work(std::string_view text) {
  const runtime::Program program = ProgramOf(text, "llvm");
  return {Count<Launch>(program.instructions), Count<Copy>(program.instructions)};
}

using ::testing::Pair;

TEST(BufferAssignmentTest, AReshapeIsItsOperand) {
  EXPECT_THAT(Work(R"(func @main(%x: f32[n,6]) {
    %e = exp(%x)
    %y = reshape(%e, shape = [3 * n, 2])
    return %y
  })"),
              Pair(1, 0));
}

TEST(BufferAssignmentTest, ProducersWriteIntoAConcatenationIfTheirRowsAreLong) {
  const auto joining = [](std::string_view shape, int axis) {
    return Work(absl::Substitute(R"(func @main(%x: f32[$0]) {
      %a = exp(%x)
      %b = tanh(%a)
      %first = concat(%a, %b, axis = $1)
      %c = neg(%first)
      %y = concat(%a, %b, %c, axis = $1)
      return %y
    })",
                                 shape, axis));
  };
  EXPECT_THAT(joining("n,8,7,7", 1), Pair(3, 0));
  EXPECT_THAT(joining("2,n,64", 1), Pair(3, 0));
  EXPECT_THAT(joining("n,1", 1), Pair(5, 0));
}

TEST(BufferAssignmentTest, AScatterOverwritesWhatIsNotNeededAgain) {
  const auto returning = [](std::string_view results) {
    return Work(absl::Substitute(R"(func @main(%x: f32[n,4], %k: i64[1], %u: f32[1,4]) {
      %e = exp(%x)
      %y = scatter(%e, %k, %u, combiner = "replace")
      return $0
    })",
                                 results));
  };
  EXPECT_THAT(returning("%y"), Pair(2, 0));
  EXPECT_THAT(returning("%y, %e"), Pair(2, 1));
}

TEST(BufferAssignmentTest, ALoopCopiesItsInputOnceAndThenUpdatesItInPlace) {
  const runtime::Program program = ProgramOf(R"(
    func @main(%x: f32[n,4], %k: i64[1], %u: f32[1,4], %go: bool[]) {
      %y = loop(%go, %x, symbols = []) (%a: f32[n,4]) {
        %b = scatter(%a, %k, %u, combiner = "add")
        %stop = not(%go)
        yield %stop, %b
      }
      return %y
    })",
                                             "llvm");
  const auto top = std::ranges::find_if(
      program.instructions, [](auto& i) { return std::holds_alternative<runtime::JumpUnless>(i); });
  EXPECT_EQ(Count<Copy>({program.instructions.begin(), top}), 1);
  EXPECT_EQ(Count<Copy>({top, program.instructions.end()}), 0);
}

}  // namespace
}  // namespace heddle
