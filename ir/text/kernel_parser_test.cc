#include "ir/text/kernel_parser.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/text/kernel_printer.h"

namespace heddle::loop {
namespace {

using ::testing::HasSubstr;

std::string Reprinted(std::string_view text) {
  const absl::StatusOr<Function> function = Parse(text);
  return function.ok() ? ToString(*function) : std::string(function.status().message());
}

// The outcome for the body of a kernel of 32 threads.
std::string WithBody(std::string_view body) {
  return Reprinted(
      absl::StrCat("kernel k(x: f32, w: i16; n) task in n, thread in 32 {", body, "}"));
}

TEST(KernelTextTest, EveryStatementComesBackAsItWasWritten) {
  constexpr std::string_view kText =
      R"(kernel all(x: f32, w: i16, y: i32; n) task in n, thread in 32 {
  scratch panel: f32[64 * n]
  let lanes = ramp(task, 1, 4)
  set sums, total = load(y, lanes, lanes < n), x[0]
  for i in 0, n {
    view row = w[i * 8] where i < 3 else 8
    prefetch w[i + 64]
    prefetch_for_store y[i]
    mma pmaddwd (sums) (row[ramp(0, 1, 2)]) (row[ramp(0, 1, 8)])
  }
  copy_async(panel[thread * 4], x[thread * 4], thread < n)
  commit_copies()
  await_copies(0)
  shuffle theirs = total, 16
  barrier
  if any(lanes < n) {
    store y[lanes] = zip(sums, sums, 2) where lanes < n
  } else {
    store panel[thread] = theirs + f32(lanes(sums, 1, 1))
  }
}
)";
  EXPECT_EQ(Reprinted(kText), kText);
}

TEST(KernelTextTest, BadSyntaxIsRefusedWithItsPlace) {
  EXPECT_THAT(Reprinted("kernel k() task in 1 {\n  jump\n}"),
              HasSubstr("2:3: expected a statement"));
  EXPECT_THAT(WithBody("mma abacus (a) (b) (c)"), HasSubstr("no matrix unit `abacus`"));
  EXPECT_THAT(WithBody("set a, b = 1"), HasSubstr("each variable needs one value"));
}

TEST(VerifyKernelTest, NamesAreBoundOnceAndUsedInTheirScope) {
  EXPECT_THAT(WithBody("for i in 0, n {} store x[i] = x[0]"), HasSubstr("no value here: i"));
  EXPECT_THAT(WithBody("store x[m] = x[0]"), HasSubstr("no value here: m"));
  EXPECT_THAT(WithBody("let a = 1 let a = 2"), HasSubstr("bound twice"));
  EXPECT_THAT(WithBody("set task = 1"), HasSubstr("only a local variable can be set"));
  EXPECT_THAT(WithBody("store task[0] = 1"), HasSubstr("no buffer: task"));
}

TEST(VerifyKernelTest, TypesAndLanesAgree) {
  EXPECT_THAT(WithBody("store x[0] = w[0]"), HasSubstr("its buffer's type"));
  EXPECT_THAT(WithBody("store x[ramp(0, 1, 4)] = x[0]"), HasSubstr("its index's lanes"));
  EXPECT_THAT(WithBody("await_copies(n)"), HasSubstr("await_copies has the wrong operands"));
  EXPECT_THAT(WithBody("set a = x[0] set a = w[0]"), HasSubstr("differ in type"));
  EXPECT_THAT(WithBody("if ramp(0, 1, 4) < n {}"), HasSubstr("must be one bool"));
  EXPECT_THAT(WithBody("set s = i32(w[ramp(0, 1, 4)]) mma pmaddwd (s) (w[0]) (w[ramp(0, 1, 8)])"),
              HasSubstr("pmaddwd needs a fragment of 2 i16"));
}

TEST(VerifyKernelTest, AllThreadsReachABarrier) {
  EXPECT_THAT(WithBody("if task < 2 { barrier }"), HasSubstr("    barrier\n"));
  for (const char* body : {"if thread < 2 { barrier }", "for i in thread, n { barrier }",
                           "set a = 0 if thread < 2 { set a = 1 } if a < 1 { barrier }"}) {
    EXPECT_THAT(WithBody(body), HasSubstr("some threads may not reach a barrier")) << body;
  }
  EXPECT_THAT(Reprinted("kernel k() task in 1 { barrier }"), HasSubstr("a block of threads"));
}

}  // namespace
}  // namespace heddle::loop
