// The order of a kernel's work. The conformance suite checks what it computes.

#include "targets/llvm/schedule/schedule.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/kernel/lower.h"
#include "ir/test_util.h"
#include "ir/text/kernel_printer.h"

namespace heddle::cpu {
namespace {

// A group's results may be only a part of a cache line, which two threads should not share.
TEST(ScheduleTest, NeighbouringTasksTakeTheGroupsOfTheSameRows) {
  const ir::Module module = ir::ParseModule(R"(
    func @f(%x: f32[999,7,16], %w: f32[7,16,16]) {
      %y = compute(%x, %w, te = te(x: f32[999,7,16], w: f32[7,16,16]) {
        y[row: 999, group: 7, j: 16] = sum over [k: 16] of x[row, group, k] * w[group, k, j]
        yield y
      })
      return %y
    })");
  const KernelRequest request = {
      .program = ir::Lower(module.functions[0].body.nodes.back()).value(),
      .constant = {false, true}};
  EXPECT_THAT(ToString(ScheduleKernel(request, {.vector_bytes = 32}, "k").functions.at(0)),
              testing::HasSubstr("let group = task % 7"));
}

}  // namespace
}  // namespace heddle::cpu
